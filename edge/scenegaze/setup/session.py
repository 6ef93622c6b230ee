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
from scenegaze.local_page.server import Page
from scenegaze.setup.config_file import KINDS, ConfigFile, Drawing
from scenegaze.setup.floor_grid import floor_grid
from scenegaze.setup.preview import Preview
from scenegaze.sinks.overlay import cone

Reply = dict[str, Any]


def _same_source(a: str, b: str | None) -> bool:
    return b is not None and Path(a).resolve() == Path(b).resolve()


class Session:
    """`source` and `bundle`, if given, stand in for the config's in a preview. A camera is let go
    once the page has not asked for a picture in `unwatched_s`."""

    def __init__(
        self, file: ConfigFile, source: str | None, bundle: str | None, unwatched_s: float = 10.0
    ) -> None:
        self._file, self._config, self._unwatched_s = file, file.load(), unwatched_s
        self._flags = {k: v for k, v in (("source", source), ("bundle", bundle)) if v}
        # Another source than the daemon's is the user's wish to see that one.
        self._apart = bool(source and not _same_source(source, self._config.source))
        self._preview: Preview | None = None
        self._latest: Picture | None = None
        self._lock, self._asked_at = threading.Lock(), time.monotonic()
        if bundle:
            Path(bundle).stat()
        if not self._has_daemon():
            self._previewed()

    def page(self) -> Page:
        return Page(
            "setup",
            get={"drawing": self.drawing, "picture": self.picture, "grid": self.grid},
            post={
                "drawing": lambda body: self.save(msgspec.json.decode(body, type=Drawing)),
                "confirm": lambda _: {"state": self._control.confirm().state},
            },
            idle=self.rest,
        )

    @property
    def _control(self) -> Control:
        return Control(paths.control_path(self._config, self._file.path))

    def _adopt(self, config: Config) -> None:
        """A preview takes new shapes as it runs, and starts again for any other setting."""
        old, self._config = self._config, config
        if msgspec.structs.replace(old, **{k: getattr(config, k) for k in KINDS}) != config:
            self._end_preview()
        elif self._preview:
            self._preview.configure(self._shown())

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
        unwatched = time.monotonic() - self._asked_at > self._unwatched_s
        if unwatched and is_live(self._shown().source or ""):
            self.close()

    def close(self) -> None:
        with self._lock:
            self._end_preview()

    def drawing(self) -> Reply:
        config = self._file.load()
        with self._lock, suppress(ScenegazeError, OSError):  # shapes need no bundle to be edited
            self._adopt(config)
        return {
            "drawing": Drawing.of(config),
            "file": str(self._file.path.absolute()),
            "camera": config.camera.name or self._file.path.stem,
        }

    def picture(self) -> Reply:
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

    def grid(self) -> Reply:
        latest = self._latest
        step_m, lines = floor_grid(latest.camera, latest.size) if latest else (1, [])
        return {"step_m": step_m, "lines": lines}

    def save(self, drawing: Drawing) -> Reply:
        """Once the file is written, whatever else goes wrong is a warning."""
        config, applied, warnings = self._file.save(drawing), False, []
        with self._lock:
            latest = self._latest
            try:
                self._adopt(config)
                applied = bool(self._control.reload())
            except NotRunningError:
                pass
            except (ScenegazeError, OSError) as error:
                warnings.append(describe_error(error))
        if latest:
            warnings += Targets(config.target, latest.camera, latest.size).problems.values()
        return {"drawing": Drawing.of(config), "applied": applied, "warnings": warnings}
