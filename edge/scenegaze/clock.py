"""Wall time. It only labels events: every duration comes from the frames' own, steady `t`."""

import ctypes
import sys
import time
from datetime import datetime, timezone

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

    def unix(self, t: float) -> float:
        return self.origin + t

    def follow_system(self, t: float) -> None:
        """`t` is now. On a live camera this is called every second, so the origin can step."""
        self.origin, self.synced = time.time() - t, is_synced()
