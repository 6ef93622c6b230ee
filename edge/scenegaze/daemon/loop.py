"""The daemon's one loop. Other threads only read it, or hand it work through `call`."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, TimeoutError
from contextlib import suppress
from queue import SimpleQueue
from typing import TypeVar

from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.secrets import expand_source
from scenegaze.config import paths
from scenegaze.config.schema import Config
from scenegaze.daemon import systemd
from scenegaze.daemon.publisher import Publisher
from scenegaze.daemon.recorder import BoardRecorder
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.records import Condition
from scenegaze.sources.opening import open_source
from scenegaze.sources.reading import frames_until
from scenegaze.sources.source import Source

log = logging.getLogger(__name__)

T = TypeVar("T")

_HELD_UP_S = 10.0  # beyond a frame's timeout, after which the loop itself counts as stuck
_RATE_S = 2.0  # over which `fps` is measured


def _camera_settings(config: Config) -> object:
    """What a camera is opened with."""
    source = expand_source(config.source or "", config.secrets)
    return source, config.fps, config.threads, config.capture, config.picture, config.timeouts


class Loop:
    """Takes frames from the source through the pipeline and the counter to the publisher.

    frames: taken so far. frame_at: when the last was, on the monotonic clock. people: in view.
    """

    def __init__(
        self, loaded: LoadedModels, source: Source, publisher: Publisher, new_view: bool = False
    ) -> None:
        self.config, self.source, self.publisher = loaded.config, source, publisher
        self.new_view = new_view
        self._opened_with = _camera_settings(self.config) if source.live else None
        self.pipeline = Pipeline(loaded, live=source.live, new_view=new_view)
        self.counter = AttentionCounter(self.config, publisher.clock)
        self.recorder: BoardRecorder | None = None
        self.frames, self.fps, self.people = 0, 0.0, 0
        self.started_at = self.frame_at = self._rated_at = time.monotonic()
        self._rated_frames, self._t = 0, 0.0
        self._consumers: list[Callable[[FrameResult], None]] = []
        self._pictures_until = -math.inf  # on the monotonic clock
        self._work: SimpleQueue[tuple[Callable[[], object], Future]] = SimpleQueue()
        publisher.label(self.config, loaded.bundle_id)
        self._restart_recorder()

    def add_consumer(self, take: Callable[[FrameResult], None], pictures: bool = False) -> None:
        """`take` gets each result, in order, on the loop's thread, once its records have been
        sent. With `pictures`, each result holds its frame."""
        self._consumers.append(take)
        if pictures:
            self.keep_pictures(math.inf)

    def keep_pictures(self, seconds: float) -> bool:
        """Results hold their frames for at least this long. Returns whether they already did."""
        now, before = time.monotonic(), self._pictures_until
        self._pictures_until = max(before, now + seconds)
        return now < before

    def state(self) -> tuple[Condition, str]:
        """The camera's state as the records have told it, unless that cannot be vouched for."""
        condition, silent_s = self.publisher.condition, time.monotonic() - self.frame_at
        if condition is None:
            return "no_camera", self.source.problem
        is_stuck = silent_s > self.config.timeouts.frame_s + _HELD_UP_S
        if self.source.live and condition != "no_camera" and is_stuck:
            return "no_camera", f"no frame has been taken for {silent_s:.0f} s; restart the daemon"
        return condition, self.publisher.detail

    def run(self, stopped: Callable[[], bool]) -> None:
        """Until the source ends or `stopped()`; then sends all that is pending."""
        systemd.notify("READY=1")  # not before: loading and warming the models can take minutes
        try:
            self._read_frames(stopped)
            systemd.notify("STOPPING=1")
            self._take(self.pipeline.flush())
        except BaseException:
            with suppress(ScenegazeError):  # a sink that failed again would hide the first error
                self.publisher.send(self.counter.close())
            raise
        self.publisher.send(self.counter.close())

    def close(self) -> None:
        if self.recorder:
            self.recorder.close()
        self.source.close()

    def _read_frames(self, stopped: Callable[[], bool]) -> None:
        watchdog = systemd.Watchdog()
        for frame in frames_until(lambda: self.source, stopped, self.pipeline.stage_s):
            now = time.monotonic()
            if self.source.live:
                self.publisher.clock.follow_system(self.source.now())
            if frame:
                self.frames, self.frame_at = self.frames + 1, now
                self._take(self.pipeline.push(*frame, now < self._pictures_until))
            elif now - self.frame_at >= self.config.timeouts.frame_s:
                self._lose_camera()
            if now - self._rated_at >= _RATE_S:
                self.fps = (self.frames - self._rated_frames) / (now - self._rated_at)
                self._rated_at, self._rated_frames = now, self.frames
            while not self._work.empty():
                self._do(*self._work.get())
            watchdog.feed()
            if self.publisher.reader_left:
                return

    def _take(self, results: Iterable[FrameResult]) -> None:
        stage_s = self.pipeline.stage_s
        for result in results:
            started = time.perf_counter()
            events = self.counter.update(result)
            counted = time.perf_counter()
            self.publisher.announce(result.record.t, result.condition, result.detail)
            self.publisher.send((result.record, *events))
            stage_s["attention"] += counted - started
            stage_s["send"] += time.perf_counter() - counted
            self.people, self._t = len(result.id), result.record.t
            if self.recorder and result.to_record:
                self.recorder.add(result.to_record)
            for take in self._consumers:
                take(result)

    def _lose_camera(self) -> None:
        self._take(self.pipeline.flush())
        camera, t, self.people = self.pipeline.camera_state, self.source.now(), 0
        self.publisher.send(self.counter.idle(t))
        camera.lose(self.source.problem)
        # The source has logged the cause already.
        self.publisher.announce(t, camera.condition, camera.detail, logged=False)

    def call(self, work: Callable[[], T], timeout_s: float = 30.0) -> T:
        """From another thread: has the loop do `work` between two frames."""
        future: Future[T] = Future()
        self._work.put((work, future))
        try:
            return future.result(timeout_s)
        except TimeoutError:
            future.cancel()
            raise ScenegazeError("the daemon is held up; is its output being read?") from None

    @staticmethod
    def _do(work: Callable[[], object], future: Future) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:  # it is the caller's, and must not end the loop
                future.set_exception(error)

    def confirm(self) -> None:
        """Once this returns, no record says "moved" of the old view."""
        self._take(self.pipeline.flush())
        camera = self.pipeline.camera_state
        camera.confirm()
        if self.publisher.condition in ("moved", "geometry"):
            self.publisher.announce(self._t, camera.condition, camera.detail)

    def swap(self, loaded: LoadedModels) -> None:
        """All that can be refused is refused before anything changes. Secrets are read anew."""
        old, new, last = self.config, loaded.config, self.pipeline.loaded
        wanted = _camera_settings(new) if self.source.live else None
        self.pipeline.camera_state.require_fit(loaded)
        self.publisher.sinks.configure(new)
        reopens = wanted != self._opened_with
        records_anew = new.differs(old, "record", "camera", "mask")
        records_anew |= last.detector.name != loaded.detector.name
        if records_anew or reopens:
            self._take(self.pipeline.flush())  # these frames were taken and cut the old way
        if (new, loaded.bundle_id) != (old, last.bundle_id):
            self._take(self.pipeline.swap(loaded))
            self.publisher.send(self.counter.configure(new))  # each summary is of one of each
            self.config = new
            self.publisher.label(new, loaded.bundle_id)
            log.info("running config %s, bundle %s", new.revision, loaded.bundle_id)
        if records_anew:
            self._restart_recorder()
        if reopens:
            self.source.close()
            self.source, self._opened_with = open_source(new, self.source.origin), wanted

    def _restart_recorder(self) -> None:
        if self.recorder:
            self.recorder.close()
        record, folder = self.config.record, paths.in_state_dir(self.config, "recording")
        self.recorder = None
        if folder and (record.enabled or record.keep_days):
            detector = self.pipeline.loaded.detector.name
            self.recorder = BoardRecorder(folder, self.config, detector, self.source.live)
