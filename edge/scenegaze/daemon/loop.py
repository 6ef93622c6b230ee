"""The daemon's one loop. Other threads only read it, or hand it work through `call`."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, TimeoutError
from queue import SimpleQueue
from typing import TypeVar

from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock, utc_text
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.secrets import expand_source
from scenegaze.config import paths
from scenegaze.config.schema import Config
from scenegaze.daemon import systemd
from scenegaze.daemon.recorder import BoardRecorder
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import LoadedModels
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.records import Condition, Event, Record, State
from scenegaze.sinks.fanout import Sinks
from scenegaze.sources.live import LiveSource
from scenegaze.sources.opening import Source, open_source
from scenegaze.sources.reading import frames_until

log = logging.getLogger(__name__)

T = TypeVar("T")

_SILENT_S = 3.0  # without a frame, after which the camera counts as gone
_CALL_S = 30.0
_RATE_S = 2.0


def _camera_settings(config: Config) -> object:
    """What a camera is opened with."""
    source = expand_source(config.source or "", config.secrets)
    return source, config.fps, config.threads, config.capture


class Loop:
    """`viewers` are given every result, with its picture up to `pictures_until`."""

    def __init__(self, loaded: LoadedModels, source: Source, clock: Clock, new_view: bool) -> None:
        self.config, self.source, self.clock = loaded.config, source, clock
        self.live = isinstance(source, LiveSource)
        self._opened = self.live and _camera_settings(self.config)
        self.pipeline = Pipeline(loaded, live=self.live, new_view=new_view)
        self.counter = AttentionCounter(self.config, clock)
        self.sinks = Sinks(self.config, self.live)
        self.recorder: BoardRecorder | None = None
        self.viewers: list[Callable[[FrameResult], None]] = []
        self.pictures_until = -math.inf  # on the monotonic clock
        self.run_id, self._seq, self._revision = os.urandom(6).hex(), 0, self.config.revision
        self.state: Condition | None = None if self.live else "ok"
        self.detail, self.people, self._t = "", 0, 0.0
        self.frames, self.fps = 0, 0.0
        self.started_at = self.frame_at = self._rated_at = time.monotonic()
        self._rated_frames, self._flushed, self._unread = 0, True, False
        self._work: SimpleQueue[tuple[Callable[[], object], Future]] = SimpleQueue()
        self._keep()

    def add_consumer(self, take: Callable[[FrameResult], None], pictures: bool = False) -> None:
        """`take` gets each result, in order, on the loop's thread. With `pictures`, each result
        holds its frame."""
        self.viewers.append(take)
        if pictures:
            self.pictures_until = math.inf

    def run(self, stopped: Callable[[], bool]) -> None:
        """Until the source ends or `stopped()`; then sends all that is pending."""
        stage_s, watchdog = self.pipeline.stage_s, systemd.Watchdog()
        systemd.notify("READY=1")
        try:
            for frame in frames_until(lambda: self.source, stopped, stage_s):
                now = time.monotonic()
                if isinstance(self.source, LiveSource):
                    self.clock.follow_system(self.source.now())
                if frame:
                    self.frames, self.frame_at, self._flushed = self.frames + 1, now, False
                    self._take(self.pipeline.push(*frame, now < self.pictures_until))
                else:
                    self._idle(now - self.frame_at)
                if now - self._rated_at >= _RATE_S:
                    self.fps = (self.frames - self._rated_frames) / (now - self._rated_at)
                    self._rated_at, self._rated_frames = now, self.frames
                while not self._work.empty():
                    self._do(*self._work.get())
                watchdog.feed()
                if self._unread:
                    break
            systemd.notify("STOPPING=1")
            self._take(self.pipeline.flush())
        finally:
            self._send(self.counter.close())

    def close(self) -> None:
        self.sinks.close()
        if self.recorder:
            self.recorder.close()
        self.source.close()

    def confirm(self) -> None:
        """Once this returns, no record says "moved" of the old view."""
        self._take(self.pipeline.flush())
        self.pipeline.camera_state.confirm()
        if self.state in ("moved", "geometry"):
            self._enter(self._t, "ok", "")

    def _take(self, results: Iterable[FrameResult]) -> None:
        stage_s = self.pipeline.stage_s
        for result in results:
            started = time.perf_counter()
            events = self.counter.update(result)
            judged = time.perf_counter()
            self._enter(result.record.t, result.condition, result.detail)
            self._send((result.record, *events))
            stage_s["attention"] += judged - started
            stage_s["send"] += time.perf_counter() - judged
            self.people, self._t = len(result.id), result.record.t
            if self.recorder and result.to_record:
                self.recorder.add(result.to_record)
            for viewer in self.viewers:
                viewer(result)

    def _idle(self, silent_s: float) -> None:
        assert isinstance(self.source, LiveSource)
        if silent_s >= _SILENT_S:
            if not self._flushed:
                self._take(self.pipeline.flush())
                self._flushed, self.people = True, 0
            t = self.source.now()
            self._send(self.counter.idle(t))
            self._enter(t, "no_camera", self.source.problem)

    def _enter(self, t: float, state: Condition, detail: str) -> None:
        self.detail = detail
        if state != self.state:
            if state != "no_camera" and (detail or self.state):  # a source says its own reasons
                log.warning("%s", detail or "the camera is well")
            self.state, stamp = state, utc_text(self.clock.unix(t))
            systemd.notify(f"STATUS={state}")
            event = State(state, detail, t=round(t, 3), time=stamp, clock_synced=self.clock.synced)
            self._send([event])

    def _send(self, records: Iterable[Record]) -> None:
        for record in records:
            record.run, record.seq, self._seq = self.run_id, self._seq, self._seq + 1
            if isinstance(record, Event):
                record.site, record.camera = self.config.site, self.config.camera_name
                record.bundle, record.config_revision = (
                    self.pipeline.loaded.bundle_id,
                    self._revision,
                )
            try:
                self.sinks.send(record)
            except BrokenPipeError:  # stdout's reader has left; the other sinks still get the rest
                self._unread = True

    def call(self, work: Callable[[], T]) -> T:
        """From another thread: has the loop do `work` between two frames."""
        future: Future[T] = Future()
        self._work.put((work, future))
        try:
            return future.result(_CALL_S)
        except TimeoutError:
            future.cancel()
            raise ScenegazeError("the daemon is held up; is its output being read?") from None

    @staticmethod
    def _do(work: Callable[[], object], future: Future) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except (ScenegazeError, OSError) as error:
                future.set_exception(error)

    def swap(self, loaded: LoadedModels) -> None:
        """All that can be refused is refused before anything changes. Secrets are read anew."""
        old, new = self.config, loaded.config
        wanted = self.live and _camera_settings(new)
        self.pipeline.camera_state.require_fit(loaded)
        self.sinks.configure(new)
        detector = self.pipeline.loaded.detector.name
        if records_anew := new.differs(old, "record", "camera") or detector != loaded.detector.name:
            self._take(self.pipeline.flush())  # these heads were found and cut the old way
        if (new, loaded.bundle_id) != (old, self.pipeline.loaded.bundle_id):
            self._take(self.pipeline.swap(loaded))
            log.info("running config %s, bundle %s", new.revision, loaded.bundle_id)
        if new != old:
            self._send(self.counter.configure(new))
        self.config, self._revision = new, new.revision
        if records_anew:
            self._keep()
        if isinstance(self.source, LiveSource) and wanted != self._opened:
            self.source.close()
            self.source, self._opened = open_source(new, self.source.origin), wanted

    def _keep(self) -> None:
        if self.recorder:
            self.recorder.close()
        record, folder = self.config.record, paths.in_state_dir(self.config, "recording")
        self.recorder = None
        if folder and (record.enabled or record.keep_days):
            self.recorder = BoardRecorder(
                folder, self.config, self.pipeline.loaded.detector.name, self.live
            )
