"""What the page can ask for. Pictures come from the daemon or, while there is none, a preview."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from scenegaze.attention.targets import Targets
from scenegaze.base.errors import ScenegazeError, describe_error, require
from scenegaze.config import paths
from scenegaze.config.address import is_live
from scenegaze.config.schema import Config
from scenegaze.daemon.control import Control, NotRunningError, Picture
from scenegaze.setup.config_file import ConfigFile, Drawing
from scenegaze.setup.floor_grid import floor_grid
from scenegaze.setup.preview import Preview
from scenegaze.sinks.overlay import cone

Answer = dict[str, Any]

_UNWATCHED_S = 10.0


def _same_source(a: str, b: str | None) -> bool:
    return b is not None and Path(a).resolve() == Path(b).resolve()


class Session:
    """`source` and `bundle`, if given, stand in for the config's in a preview."""

    def __init__(self, file: ConfigFile, source: str | None, bundle: str | None) -> None:
        self._file, self._config = file, file.load()
        self._flags = {k: v for k, v in (("source", source), ("bundle", bundle)) if v}
        self._control = Control(paths.control_path(self._config, file.path))
        # Another source than the daemon's is the user's wish to see that one.
        self._apart = bool(source and not _same_source(source, self._config.source))
        self._preview: Preview | None = None
        self._latest: Picture | None = None
        self._lock, self._asked_at = threading.Lock(), time.monotonic()
        if bundle:
            Path(bundle).stat()
        if not self._has_daemon():
            self._previewed()

    def _shown(self) -> Config:
        return msgspec.structs.replace(self._config, **self._flags)

    def _has_daemon(self) -> bool:
        with suppress(NotRunningError):
            return not self._apart and bool(self._control.status())
        return False

    def _previewed(self) -> Preview:
        path, config = self._file.path, self._shown()
        require(
            config.source,
            f"no daemon is running with {path}, and it names no source; give one: "
            f"scenegaze setup SOURCE --config {path}",
        )
        self._preview = self._preview or Preview(config)
        return self._preview

    def _picture(self) -> Picture:
        if not self._has_daemon():
            return self._previewed().picture()
        self._end_preview()
        return self._control.picture()

    def _end_preview(self) -> None:
        preview, self._preview = self._preview, None
        if preview:
            preview.close()

    def rest(self) -> None:
        """Lets go of a camera that nobody is watching, as a daemon may be waiting for it."""
        if time.monotonic() - self._asked_at > _UNWATCHED_S and is_live(self._shown().source or ""):
            self.close()

    def close(self) -> None:
        with self._lock:
            self._end_preview()

    def drawing(self) -> Answer:
        config = self._file.load()
        return {
            "drawing": Drawing.of(config),
            "file": str(self._file.path),
            "camera": config.camera.name or self._file.path.stem,
        }

    def picture(self) -> Answer:
        with self._lock:
            self._asked_at = time.monotonic()
            picture = self._latest = self._picture()
        people = [
            {
                "box": person.box,
                "cone": cone(person).round(1).tolist(),
                "looking": picture.looking.get(person.id),
            }
            for person in picture.record.people
        ]
        return {
            **{key: getattr(picture, key) for key in ("jpeg", "size", "camera", "state")},
            "people": people,
            "trained": picture.record.bundle is not None,
            "daemon": self._preview is None,
        }

    def grid(self) -> Answer:
        latest = self._latest
        step_m, lines = floor_grid(latest.camera, latest.size) if latest else (1, [])
        return {"step_m": step_m, "lines": lines}

    def save(self, drawing: Drawing) -> Answer:
        """Once the file is written, whatever else goes wrong is a warning."""
        config, applied, warnings = self._file.save(drawing), False, []
        with self._lock:
            self._config, latest = config, self._latest
            try:
                if self._preview:
                    self._preview.configure(self._shown())
                applied = bool(self._control.reload())
            except NotRunningError:
                pass
            except (ScenegazeError, OSError) as error:
                warnings.append(describe_error(error))
        if latest:
            warnings += Targets(config.target, latest.camera, latest.size).problems.values()
        return {"drawing": Drawing.of(config), "applied": applied, "warnings": warnings}

    def confirm(self) -> Answer:
        return {"state": self._control.confirm().state}
