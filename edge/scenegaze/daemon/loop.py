"""The daemon's one loop. Other threads only read it, or hand it work through `call`."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, TimeoutError
from queue import SimpleQueue
from typing import TypeVar

from scenegaze import places
from scenegaze.attention.audience import Audience
from scenegaze.clock import Clock, utc_text
from scenegaze.config import Config
from scenegaze.daemon import systemd
from scenegaze.daemon.keeper import Keeper
from scenegaze.errors import ScenegazeError
from scenegaze.forest import CROP_SIDE
from scenegaze.kit import Kit
from scenegaze.moment import Moment
from scenegaze.pipeline import Pipeline
from scenegaze.recording import PATCH_SIDE
from scenegaze.records import Condition, Event, Record, State
from scenegaze.secrets import expand_source
from scenegaze.sinks.fanout import Sinks
from scenegaze.sources.choice import Source, open_source
from scenegaze.sources.live import LiveSource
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
    """`viewers` are given every moment, with its picture up to `pictures_until`."""

    def __init__(self, kit: Kit, source: Source, clock: Clock, new_view: bool) -> None:
        self.config, self.source, self.clock = kit.config, source, clock
        self.live = isinstance(source, LiveSource)
        self._opened = self.live and _camera_settings(self.config)
        self.pipeline = Pipeline(kit, live=self.live, new_view=new_view)
        self.audience = Audience(self.config, clock)
        self.sinks = Sinks(self.config, self.live)
        self.keeper: Keeper | None = None
        self.viewers: list[Callable[[Moment], None]] = []
        self.pictures_until = -math.inf  # on the monotonic clock
        self.run_id, self._seq, self._revision = os.urandom(6).hex(), 0, self.config.revision
        self.state: Condition | None = None if self.live else "ok"
        self.detail, self.people, self._t = "", 0, 0.0
        self.frames, self.fps = 0, 0.0
        self.started_at = self.frame_at = self._rated_at = time.monotonic()
        self._rated_frames, self._flushed, self._unread = 0, True, False
        self._work: SimpleQueue[tuple[Callable[[], object], Future]] = SimpleQueue()
        self._keep()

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
                    self.pipeline.observer.keep_frames = now < self.pictures_until
                    self._take(self.pipeline.see(*frame))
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
            self._send(self.audience.close())

    def close(self) -> None:
        self.sinks.close()
        if self.keeper:
            self.keeper.close()
        self.source.close()

    def confirm(self) -> None:
        """Once this returns, no record says "moved" of the old view."""
        self._take(self.pipeline.flush())
        self.pipeline.confirm()
        if self.state in ("moved", "geometry"):
            self._enter(self._t, "ok", "")

    def _take(self, moments: Iterable[Moment]) -> None:
        stage_s = self.pipeline.stage_s
        for moment in moments:
            started = time.perf_counter()
            events = self.audience.see(moment)
            judged = time.perf_counter()
            self._enter(moment.record.t, moment.condition, moment.detail)
            self._send((moment.record, *events))
            stage_s["attention"] += judged - started
            stage_s["send"] += time.perf_counter() - judged
            self.people, self._t = len(moment.id), moment.record.t
            for viewer in self.viewers:
                viewer(moment)

    def _idle(self, silent_s: float) -> None:
        assert isinstance(self.source, LiveSource)
        if silent_s >= _SILENT_S:
            if not self._flushed:
                self._take(self.pipeline.flush())
                self._flushed, self.people = True, 0
            t = self.source.now()
            self._send(self.audience.idle(t))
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
                record.bundle, record.config_revision = self.pipeline.kit.bundle_id, self._revision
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

    def swap(self, kit: Kit) -> None:
        """All that can be refused is refused before anything changes. Secrets are read anew."""
        old, new = self.config, kit.config
        wanted = self.live and _camera_settings(new)
        self.pipeline.require_fit(kit)
        self.sinks.configure(new)
        detector = self.pipeline.kit.detector.name
        if records_anew := new.differs(old, "record", "camera") or detector != kit.detector.name:
            self._take(self.pipeline.flush())  # these heads were found and cut the old way
        if (new, kit.bundle_id) != (old, self.pipeline.kit.bundle_id):
            self._take(self.pipeline.swap(kit))
            log.info("running config %s, bundle %s", new.revision, kit.bundle_id)
        if new != old:
            self._send(self.audience.configure(new))
        self.config, self._revision = new, new.revision
        if records_anew:
            self._keep()
        if isinstance(self.source, LiveSource) and wanted != self._opened:
            self.source.close()
            self.source, self._opened = open_source(new, self.source.origin), wanted

    def _keep(self) -> None:
        if self.keeper:
            self.keeper.close()
        record, folder = self.config.record, places.in_state_dir(self.config, "recording")
        self.keeper = None
        if folder and (record.enabled or record.keep_days):
            self.keeper = Keeper(folder, self.config, self.pipeline.kit.detector.name, self.live)
        self.pipeline.tap = self.keeper.add if self.keeper and record.enabled else None
        self.pipeline.observer.crop_side = PATCH_SIDE if record.enabled else CROP_SIDE
