"""Applies a changed config, secrets file or bundle to the running loop."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, describe_error, require
from scenegaze.config import paths
from scenegaze.config.address import is_live
from scenegaze.config.schema import Config
from scenegaze.daemon import last_good
from scenegaze.daemon.loop import Loop
from scenegaze.pipeline.loading import DETECTOR_KEYS, load_models
from scenegaze.sources.opening import connector

log = logging.getLogger(__name__)

_POLL_S = 0.5
_MODEL_KEYS = "bundle", "camera_name", *DETECTOR_KEYS

Stamps = dict[Path, tuple[int, ...] | None]


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_ctime_ns  # which a chmod changes too
    return None


def stamps_of(*files: Path | None) -> Stamps:
    """Take them before the files are read."""
    return {file: _stamp(file) for file in files if file}


def named_files(config: Config) -> tuple[Path | None, ...]:
    return Path(config.secrets) if config.secrets else None, paths.bundle_path(config)


class Reloader:
    """Whatever is refused changes nothing, and stays in `problems` until it is mended.

    `read` gives the config, which is at `path` if in a file. `applied` are the stamps of the files
    that the loop was started with, and `problems` any that it was started despite.
    """

    def __init__(
        self,
        loop: Loop,
        read: Callable[[], Config],
        path: Path | None,
        applied: Stamps,
        problems: dict[str, str],
    ) -> None:
        self._loop, self._read, self._path, self._applied = loop, read, path, applied
        self._lock = threading.Lock()
        self.problems = problems

    def watch(self, ended: threading.Event) -> None:
        """Waits for a file to lie still, as an editor may write it in parts."""
        before = self._applied
        while not ended.wait(_POLL_S):
            stamps = stamps_of(*self._applied)
            if stamps == before != self._applied:
                with suppress(ScenegazeError):
                    self.reload()
            before = stamps

    def reload(self) -> None:
        """A bad config does not hold back a good bundle, nor the reverse. Either one raises."""
        with self._lock:
            self._applied, loop, problems = stamps_of(*self._applied), self._loop, {}
            last = loop.pipeline.loaded
            try:
                config = self._read()
                # Also if it is refused: what it lacks may be put in one of its files next.
                self._applied = stamps_of(*named_files(config)) | self._applied
                self._require_allowed(config)
            except Exception as error:  # no edit may end the watch
                config, problems["config"] = loop.config, describe_error(error)
            try:
                loaded = load_models(config, loop.new_view, last)
                loop.call(lambda: loop.pipeline.camera_state.require_fit(loaded))
            except Exception as error:
                loaded_alike = not config.differs(last.config, *_MODEL_KEYS)
                loaded = replace(last, config=config) if loaded_alike else last
                problems["bundle" if loaded_alike else "config"] = describe_error(error)
            try:
                if "config" not in problems or loaded.bundle_id != last.bundle_id:
                    loop.call(lambda: loop.swap(loaded))
            except Exception as error:
                problems["config"] = describe_error(error)
            self.problems = problems
            self.keep_if_good()
            for part, problem in problems.items():
                log.warning("%s; the last good %s stays in use", problem, part)
            require(not problems, "; ".join(problems.values()))

    def keep_if_good(self) -> None:
        """Saves a camera's config, if it is the one that is running, for `last_good`."""
        path, config = self._path, self._loop.config
        if path and path.is_file() and self._loop.source.live and "config" not in self.problems:
            last_good.keep(path, config, lambda: _stamp(path) == self._applied[path])

    def _require_allowed(self, new: Config) -> None:
        old = self._loop.config
        for key in ("state_dir", "metrics"):
            require(getattr(old, key) == getattr(new, key), f"a new '{key}' needs a restart")
        if self._loop.source.live:
            require(is_live(new.source or ""), "'source' must stay a camera until a restart")
            connector(new)
        else:
            changed = old.differs(new, "source", "fps", "picture")
            require(not changed, "a new file, 'fps' or [picture] needs a restart")
