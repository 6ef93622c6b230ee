"""Wall time. It only labels events: every duration comes from the frames' own, steady `t`."""

import ctypes
import sys
import time
from datetime import datetime, timezone

_DRIFT_S, _ASK_S = 0.1, 10.0
_TIME_ERROR = 5  # adjtimex's answer while nothing disciplines the clock


def is_synced() -> bool:
    """Whether NTP or the like has set the system's clock. Only Linux is asked."""
    if sys.platform != "linux":
        return False
    return 0 <= ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) < _TIME_ERROR


def utc_text(unix_s: float) -> str:
    text = datetime.fromtimestamp(unix_s, timezone.utc).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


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
