"""Applies a changed config or bundle to the running loop."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from scenegaze import places
from scenegaze.config import Config
from scenegaze.daemon.loop import Loop
from scenegaze.errors import ScenegazeError, describe_error, require
from scenegaze.kit import load_kit
from scenegaze.sources.address import is_live
from scenegaze.sources.choice import connector

log = logging.getLogger(__name__)

_POLL_S = 0.5
_LOADED = ("bundle", "camera_name", "detector", "onnx", "model_dir", "threads")


def _stamp(path: Path | None) -> tuple[int, ...] | None:
    with suppress(OSError):
        if path:
            status = path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
    return None


class Reloader:
    """Whatever is refused changes nothing, and stays in `problems` until it is mended."""

    def __init__(
        self, loop: Loop, path: Path | None, read: Callable[[], Config], new_view: bool
    ) -> None:
        self._loop, self._path, self._read, self._new_view = loop, path, read, new_view
        self._lock = threading.Lock()
        self._applied = self._stamps()
        first = loop.pipeline.kit.problem
        self.problems = {"bundle": first} if first else {}

    def _stamps(self) -> list[tuple[int, ...] | None]:
        return [_stamp(self._path), _stamp(places.bundle_path(self._loop.config))]

    def watch(self, ended: threading.Event) -> None:
        """Waits for a file to lie still, as an editor may write it in parts."""
        before = self._applied
        while not ended.wait(_POLL_S):
            stamps = self._stamps()
            if stamps == before != self._applied:
                with suppress(ScenegazeError):
                    self.reload()
            before = stamps

    def reload(self) -> None:
        """A bad config does not hold back a good bundle, nor the reverse. Either one raises."""
        with self._lock:
            self._applied, loop, problems = self._stamps(), self._loop, {}
            last = loop.pipeline.kit
            try:
                config = self._allowed(self._read())
            except (ScenegazeError, OSError) as error:
                config, problems["config"] = loop.config, describe_error(error)
            try:
                kit = load_kit(config, self._new_view, last)
                loop.call(lambda: loop.pipeline.require_fit(kit))
            except (ScenegazeError, OSError) as error:
                loaded_alike = not config.differs(last.config, *_LOADED)
                kit = replace(last, config=config) if loaded_alike else last
                problems["bundle" if loaded_alike else "config"] = describe_error(error)
            try:
                if (kit.config, kit.bundle_id) != (last.config, last.bundle_id):
                    loop.call(lambda: loop.swap(kit))
                    log.info("running config %s, bundle %s", config.revision, kit.bundle_id)
            except (ScenegazeError, OSError) as error:
                problems["config"] = describe_error(error)
            self.problems = problems
            for part, problem in problems.items():
                log.warning("%s; the last good %s stays in use", problem, part)
            require(not problems, "; ".join(problems.values()))

    def _allowed(self, new: Config) -> Config:
        old = self._loop.config
        for key in ("state_dir", "metrics"):
            require(getattr(old, key) == getattr(new, key), f"a new '{key}' needs a restart")
        if self._loop.live:
            require(is_live(new.source or ""), "'source' must stay a camera until a restart")
            connector(new)
        else:
            require((old.source, old.fps) == (new.source, new.fps), "a new file needs a restart")
        return new
