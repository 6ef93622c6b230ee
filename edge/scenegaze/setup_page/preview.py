"""A stand-in for the daemon. It sends and stores nothing, and works only while it is watched."""

import threading
import time
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from scenegaze import places
from scenegaze.attention.audience import Audience
from scenegaze.clock import Clock
from scenegaze.config import Config
from scenegaze.control import Picture
from scenegaze.errors import ScenegazeError
from scenegaze.kit import Kit, load_kit
from scenegaze.moment import Moment
from scenegaze.pipeline import Pipeline
from scenegaze.sources.choice import open_source
from scenegaze.sources.live import LiveSource

_STEP_S = 0.4  # the most that one request moves a video on, and works for
_WAIT_S = 4.0


def _kit(config: Config, last: Kit | None) -> Kit:
    """Targets can be drawn before the bundle that the config names has been trained."""
    bundle = places.bundle_path(config)
    trained = str(bundle) if bundle and bundle.exists() else None
    return load_kit(
        replace(config, state_dir=None, record=Config().record, bundle=trained), last=last
    )


class Preview:
    """A file plays at its own speed, over and over."""

    def __init__(self, config: Config) -> None:
        self._config, self._lock = config, threading.Lock()
        self._pipeline = Pipeline(_kit(config, None), live=True)
        self._pipeline.observer.keep_frames = True
        self._audience = Audience(config, Clock(0, False))
        self._source = open_source(config)
        self._frames = self._looped()
        self._latest: Moment | None = None
        self._t, self._due_t, self._asked_at = 0.0, 0.0, time.monotonic()

    def _looped(self) -> Iterator[tuple[float, np.ndarray]]:
        start_t = 0.0
        while not isinstance(source := self._source, LiveSource):
            for t, frame in source:
                yield start_t + t, frame
            start_t, self._source = self._t + 1 / source.fps, open_source(self._config)

    def _see(self, t: float, frame: np.ndarray) -> None:
        self._t = t
        self._take(self._pipeline.see(t, frame))

    def _take(self, moments: list[Moment]) -> None:
        for self._latest in moments:
            self._audience.see(self._latest)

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
            return Picture.of(self._latest, self._audience.looking)

    def configure(self, config: Config) -> None:
        with self._lock:
            self._take(self._pipeline.swap(_kit(config, self._pipeline.kit)))
            self._audience.configure(config)

    def close(self) -> None:
        with self._lock:
            self._source.close()
