"""A stand-in for the daemon. It sends and stores nothing, and works only while it is watched."""

import threading
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.config.stateless import without_storage
from scenegaze.daemon.control import Picture
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import LoadedModels, load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.sources.opening import open_source
from scenegaze.sources.source import Frame, Source

_STEP_S = 0.4  # the most that one request moves a video on, and works for
_WAIT_S = 4.0  # for a camera's frame


def _loaded(config: Config, last: LoadedModels | None) -> LoadedModels:
    """Targets can be drawn before the bundle that the config names has been trained."""
    config = without_storage(config)
    is_trained = config.bundle and Path(config.bundle).exists()
    return load_models(config if is_trained else replace(config, bundle=None), last=last)


class Preview:
    """A file plays at its own speed, over and over."""

    def __init__(self, config: Config) -> None:
        self._config, self._lock = config, threading.Lock()
        self._pipeline = Pipeline(_loaded(config, None), live=True)
        self._counter = AttentionCounter(config, Clock(0, False))
        self._source: Source = open_source(config)
        self._latest: FrameResult | None = None
        self._t, self._due_t, self._asked_at = 0.0, 0.0, time.monotonic()
        self._replay_t = 0.0  # when the video last began again

    def picture(self) -> Picture:
        with self._lock:
            now = time.monotonic()
            if self._source.live:
                self._catch_up_with_camera(now + _STEP_S)
            else:
                self._due_t = min(self._due_t + now - self._asked_at, self._t + _STEP_S)
                self._play_video(now + _STEP_S)
            self._asked_at = now
            assert self._latest
            return Picture.of(self._latest, self._counter.looking)

    def _catch_up_with_camera(self, deadline: float) -> None:
        self._push(*self._cameras_next())
        while not self._latest:
            self._push(*self._cameras_next())
        while time.monotonic() < deadline and (frame := self._source.read(0)):
            self._push(*frame)

    def _cameras_next(self) -> Frame:
        if frame := self._source.read(_WAIT_S):
            return frame
        raise ScenegazeError(f"there is no picture: {self._source.problem}")

    def _play_video(self, deadline: float) -> None:
        while not self._latest or (self._t < self._due_t and time.monotonic() < deadline):
            t, picture = self._source.read(0) or self._replay()
            self._push(self._replay_t + t, picture)

    def _replay(self) -> Frame:
        self._source.close()
        self._source = open_source(self._config)
        self._replay_t = self._t + 1 / (self._source.fps or 1)
        if frame := self._source.read(0):
            return frame
        raise ScenegazeError("the video can no longer be read; start setup again")

    def _push(self, t: float, picture: np.ndarray) -> None:
        self._t = t
        self._take(self._pipeline.push(t, picture, keep_picture=True))

    def _take(self, results: list[FrameResult]) -> None:
        for self._latest in results:
            self._counter.update(self._latest)

    def configure(self, config: Config) -> None:
        with self._lock:
            self._take(self._pipeline.swap(_loaded(config, self._pipeline.loaded)))
            self._counter.configure(config)

    def close(self) -> None:
        with self._lock:
            self._source.close()
