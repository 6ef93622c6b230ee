"""Wall time, which only labels events, and the steady time that every duration comes from."""

import ctypes
import sys
import threading
import time
from datetime import datetime, timezone

_DRIFT_S, _ASK_S = 0.1, 10.0
_UNSYNCED_US = 16_000_000  # the kernel's bound on its error while nothing has set the clock


class _Timex(ctypes.Structure):
    """The start of `struct timex` in adjtimex(2), and room for the rest."""

    _fields_ = (
        ("modes", ctypes.c_uint),
        ("offset", ctypes.c_long),
        ("freq", ctypes.c_long),
        ("maxerror", ctypes.c_long),
        ("rest", ctypes.c_char * 512),
    )


def is_synced() -> bool:
    """Whether NTP or the like has set the system's clock. Only Linux is asked.

    This is `timedatectl`'s test. It ignores the flag STA_UNSYNC, which may be left set so that
    the kernel does not write to the hardware clock.
    """
    if sys.platform != "linux":
        return False
    state = _Timex()
    return ctypes.CDLL(None).adjtimex(ctypes.byref(state)) >= 0 and state.maxerror < _UNSYNCED_US


def utc_text(unix_s: float) -> str:
    text = datetime.fromtimestamp(unix_s, timezone.utc).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


class SteadyClock:
    """Time that is never set or stepped. A test gives a scripted one in its place."""

    def now(self) -> float:
        return time.monotonic()

    def wait(self, event: threading.Event, seconds: float) -> None:
        event.wait(seconds)


STEADY = SteadyClock()


class Clock:
    """`origin` is the Unix time at which `t` was 0. A file's never changes."""

    def __init__(self, origin: float, synced: bool) -> None:
        self.origin, self.synced = origin, synced
        self._asked_t = -_ASK_S

    def unix(self, t: float) -> float:
        return self.origin + t

    def follow_system(self, t: float) -> None:
        """`t` is now. Takes up any step or drift of the system's clock."""
        origin = time.time() - t
        if abs(origin - self.origin) > _DRIFT_S or t - self._asked_t > _ASK_S:
            self.origin, self.synced, self._asked_t = origin, is_synced(), t
