"""A camera that is read on its own thread, reconnected for ever, and never far behind."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from scenegaze.base.clock import STEADY, SteadyClock
from scenegaze.base.errors import describe_error, require
from scenegaze.base.redaction import redact
from scenegaze.config.schema import Config
from scenegaze.sources.camera_clock import CameraClock
from scenegaze.sources.feed import Feed
from scenegaze.sources.freeze import FreezeWatch
from scenegaze.sources.source import Frame

log = logging.getLogger(__name__)

_BURST_S = 0.3  # a network bunches frames; a reader who is further behind skips to the newest
_HELD_BYTES = 48 << 20
_BACKLOG_S = 0.05  # frames that come faster than this and their stamps were waiting in a buffer
_RETRY_S = (0.25, 2.0)
# A driver can hang this long past every timeout. Its thread is then abandoned, up to so many.
_STUCK_S, _MOST_STUCK = 20.0, 4
_CLOSE_S = 6.0
_REOPEN_S = 30.0  # a frozen camera is reopened this often, which can cure it
_FROZEN = "gives the same picture over and over"


class LiveSource:
    """`t` is the `steady` clock's time less `origin`. Frames come at the config's `fps` or less.

    problem: why there are no frames. dropped: the frames that the reader was too slow for.
    """

    live, frames, duration_s = True, 0, 0.0

    def __init__(
        self,
        config: Config,
        connect: Callable[[], Feed],
        origin: float,
        steady: SteadyClock = STEADY,
    ) -> None:
        self.name, self.fps, self.origin = redact(config.source or ""), config.fps, origin
        self._connect, self._timeouts, self._steady = connect, config.timeouts, steady
        self.problem = f"{self.name} has not sent a frame yet"
        self.dropped = self.reconnects = 0
        self.decode_s, self.began_unix = 0.0, time.time() - self.now()
        self._held: deque[tuple[float, float, np.ndarray]] = deque()  # arrival, t and frame
        self._arrived, self._closed = threading.Condition(), threading.Event()
        self._t = self._due_t = self.now()
        self._freeze = FreezeWatch()
        self._threads: list[threading.Thread] = []
        self._start()

    def now(self) -> float:
        return self._steady.now() - self.origin

    def _start(self) -> None:
        self._stirred_t = self.now()
        self._threads.append(threading.Thread(target=self._keep_connected, daemon=True))
        self._threads[-1].start()

    def _is_wanted(self) -> bool:
        return not self._closed.is_set() and threading.current_thread() is self._threads[-1]

    def _keep_connected(self) -> None:
        retry_s, said = _RETRY_S[0], ""
        while self._is_wanted():
            before_t = self._t
            try:
                with closing(self._connect()) as feed:
                    self._follow(feed)
            except Exception as error:  # whatever a driver raises, the camera is tried again
                self.problem = f"{self.name} {describe_error(error)}"
                if self._t > before_t:
                    retry_s, said, self.reconnects = _RETRY_S[0], "", self.reconnects + 1
                if self.problem != said and self._is_wanted():
                    log.warning("%s; trying again", said := self.problem)
            self._stirred_t = self.now()
            self._steady.wait(self._closed, retry_s)
            retry_s = min(2 * retry_s, _RETRY_S[1])

    def _follow(self, feed: Feed) -> None:
        clock, was_key, alive_t = CameraClock(), True, self.now()
        problem = f"{self.name} has sent no whole picture yet"
        for sent in feed:
            if not self._is_wanted():
                return
            t = arrival = self.now()
            self._stirred_t, self.problem = arrival, problem  # read only once frames are missed
            if sent is None:
                continue
            if sent.stamp is not None:
                t = clock.time_of(sent.stamp, arrival, sent.waited_s)
                is_fresh = arrival - t < self._timeouts.frame_s  # or it has lain in a buffer
                require(is_fresh, "has fallen behind; use a smaller stream")
                if t - self._t < min(clock.step_s / 2, _BACKLOG_S):
                    continue
            self.decode_s, self._t = time.thread_time(), max(t, self._t + 1e-3)
            is_due, is_rare_key, was_key = self._is_due(), sent.is_key and not was_key, sent.is_key
            if not (is_due or is_rare_key):
                continue
            frame = sent.take()
            if self._freeze.is_frozen(arrival, frame, sent.is_key):
                self.problem = problem = f"{self.name} {_FROZEN}"
                require(arrival - alive_t < _REOPEN_S, _FROZEN)
                continue
            alive_t = arrival
            self.problem = problem = f"{self.name} has stopped sending frames"
            if is_due:
                self._hold(arrival, frame)

    def _is_due(self) -> bool:
        """Thins the frames to `fps`."""
        if self.fps:
            if self._t < self._due_t - 0.25 / self.fps:
                return False
            self._due_t = max(self._due_t, self._t - 0.5 / self.fps) + 1 / self.fps
        return True

    def _hold(self, arrival: float, frame: np.ndarray) -> None:
        with self._arrived:
            self._held.append((arrival, round(self._t, 6), frame))
            self._skip_ahead()
            self._arrived.notify()

    def _skip_ahead(self) -> None:
        held = self._held
        if self.now() - held[0][0] > _BURST_S or len(held) * held[0][2].nbytes > _HELD_BYTES:
            while len(held) > 1:
                held.popleft()
                self.dropped += 1

    def read(self, wait_s: float) -> tuple[float, np.ndarray] | None:
        """The next frame, or None if none comes in time."""
        with self._arrived:
            if self._arrived.wait_for(lambda: self._held, wait_s):
                self._skip_ahead()
                return self._held.popleft()[1:]
        timeouts = self._timeouts
        if self.now() - self._stirred_t > timeouts.connect_s + timeouts.frame_s + _STUCK_S:
            self._threads = [t for t in self._threads[:-1] if t.is_alive()] + self._threads[-1:]
            if len(self._threads) < _MOST_STUCK:
                self._start()
        return None

    def __iter__(self) -> Iterator[Frame]:
        while not self._closed.is_set():
            if frame := self.read(_BURST_S):
                yield frame

    def close(self) -> None:
        self._closed.set()
        self._threads[-1].join(_CLOSE_S)
