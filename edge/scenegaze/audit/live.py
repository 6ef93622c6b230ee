"""A short clip from a camera, held in memory with what the product made of it."""

import logging
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np

from scenegaze.attention.counter import AttentionCounter
from scenegaze.audit.watched import FRAME_GAP_S, Stretch, Watched
from scenegaze.base.clock import Clock
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.config.stateless import without_storage
from scenegaze.daemon.control import Control, Picture
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.records import Event, Frame, Visit
from scenegaze.sources.opening import open_source

log = logging.getLogger(__name__)

MAX_CLIP_BYTES = 128 << 20  # a quarter of the smallest board's memory


class _Clip:
    def __init__(self, seconds: float) -> None:
        self.stretch, self._seconds = Stretch(), seconds
        self._jpegs: dict[int, bytes] = {}
        self._size, self._bytes = (0, 0), 0

    def add(self, picture: Picture) -> None:
        self.stretch.frames.append(picture.record)
        self._jpegs[picture.record.frame] = picture.jpeg
        self._size, self._bytes = picture.size, self._bytes + len(picture.jpeg)

    @property
    def is_complete(self) -> bool:
        frames = self.stretch.frames
        is_long_enough = bool(frames) and frames[-1].t - frames[0].t >= self._seconds
        return is_long_enough or self._bytes > MAX_CLIP_BYTES

    def watched(self, visits: list[Visit]) -> Watched:
        self.stretch.visits = visits
        footage = f"live{secrets.token_hex(6)}"
        watched = Watched(footage, self._size, [self.stretch], self._pictures)
        if self._bytes > MAX_CLIP_BYTES:
            log.warning("the clip ends after %.0f s, to spare the memory", watched.seconds)
        return watched

    def _pictures(self, frames: Sequence[Frame]) -> Iterator[np.ndarray]:
        for record in frames:
            picture = cv2.imdecode(np.frombuffer(self._jpegs[record.frame], np.uint8), 1)
            assert picture is not None
            yield picture


def watch_daemon(control: Control, seconds: float) -> Watched:
    """The daemon's own answers, so that the board runs no second pipeline."""
    clip, run = _Clip(seconds), control.status().run
    while not clip.is_complete:
        due = time.monotonic() + FRAME_GAP_S
        if clip.stretch.wants((picture := control.picture()).record):
            clip.add(picture)
        if control.status().run != run:
            raise ScenegazeError("the daemon restarted during the clip; audit again")
        time.sleep(max(due - time.monotonic(), 0))
    first, last = clip.stretch.frames[0], clip.stretch.frames[-1]
    too_early = {person.id for person in first.people}
    visits = [v for v in control.visits() if v.t <= last.t and v.id not in too_early]
    return clip.watched(visits)


def watch_camera(config: Config, seconds: float, new_view: bool, wait_s: float = 30) -> Watched:
    """For a camera that no daemon holds."""
    config, clip = without_storage(config), _Clip(seconds)
    pipeline = Pipeline(load_models(config, new_view), live=True, new_view=new_view)
    counter = AttentionCounter(config, Clock(0, False))
    events: list[Event] = []
    with closing(open_source(config)) as source:
        while not clip.is_complete:
            if (frame := source.read(wait_s)) is None:
                raise ScenegazeError(f"there is no picture: {source.problem}")
            for result in pipeline.push(*frame, keep_picture=True):
                events += counter.update(result)
                if clip.stretch.wants(result.record):
                    clip.add(Picture.of(result, {}))
    return clip.watched([e for e in events + counter.close() if isinstance(e, Visit)])
