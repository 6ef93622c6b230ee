"""A stand-in for the daemon. It sends and stores nothing, and works only while it is watched."""

import threading
import time
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.base.errors import ScenegazeError
from scenegaze.config import paths
from scenegaze.config.schema import Config
from scenegaze.daemon.control import Picture
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import LoadedModels, load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.sources.live import LiveSource
from scenegaze.sources.opening import open_source

_STEP_S = 0.4  # the most that one request moves a video on, and works for
_WAIT_S = 4.0


def _loaded(config: Config, last: LoadedModels | None) -> LoadedModels:
    """Targets can be drawn before the bundle that the config names has been trained."""
    bundle = paths.bundle_path(config)
    trained = str(bundle) if bundle and bundle.exists() else None
    return load_models(
        replace(config, state_dir=None, record=Config().record, bundle=trained), last=last
    )


class Preview:
    """A file plays at its own speed, over and over."""

    def __init__(self, config: Config) -> None:
        self._config, self._lock = config, threading.Lock()
        self._pipeline = Pipeline(_loaded(config, None), live=True)
        self._counter = AttentionCounter(config, Clock(0, False))
        self._source = open_source(config)
        self._frames = self._looped()
        self._latest: FrameResult | None = None
        self._t, self._due_t, self._asked_at = 0.0, 0.0, time.monotonic()

    def _looped(self) -> Iterator[tuple[float, np.ndarray]]:
        start_t = 0.0
        while not isinstance(source := self._source, LiveSource):
            for t, frame in source:
                yield start_t + t, frame
            start_t, self._source = self._t + 1 / source.fps, open_source(self._config)

    def _see(self, t: float, frame: np.ndarray) -> None:
        self._t = t
        self._take(self._pipeline.push(t, frame, keep_picture=True))

    def _take(self, results: list[FrameResult]) -> None:
        for self._latest in results:
            self._counter.update(self._latest)

    def picture(self) -> Picture:
        with self._lock:
            now = time.monotonic()
            if isinstance(source := self._source, LiveSource):
                wait_s = _WAIT_S
                while wait_s == _WAIT_S or time.monotonic() < now + _STEP_S:
                    if frame := source.read(wait_s):
                        self._see(*frame)
                    elif wait_s:
                        raise ScenegazeError(f"there is no picture: {source.problem}")
                    else:
                        break
                    wait_s = 0 if self._latest else _WAIT_S
            else:
                self._due_t = min(self._due_t + now - self._asked_at, self._t + _STEP_S)
                while not self._latest or (
                    self._t < self._due_t and time.monotonic() < now + _STEP_S
                ):
                    if (frame := next(self._frames, None)) is None:
                        raise ScenegazeError("the video can no longer be read; start setup again")
                    self._see(*frame)
            self._asked_at = now
            assert self._latest
            return Picture.of(self._latest, self._counter.looking)

    def configure(self, config: Config) -> None:
        with self._lock:
            self._take(self._pipeline.swap(_loaded(config, self._pipeline.loaded)))
            self._counter.configure(config)

    def close(self) -> None:
        with self._lock:
            self._source.close()
