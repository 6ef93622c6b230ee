import ctypes
import sys
import time
from types import SimpleNamespace

import pytest

from scenegaze.base.clock import Clock, is_synced

TIME_OK, TIME_ERROR = 0, 5  # adjtimex gives the second while STA_UNSYNC is set


def test_the_clock_follows_a_step_and_durations_do_not(monkeypatch):
    clock, now = Clock(0, False), time.time()
    for t, step in [(1, 0), (2, 3600), (3, -86400)]:
        monkeypatch.setattr(time, "time", lambda t=t, step=step: now + t + step)
        clock.follow_system(t)
        assert clock.unix(t + 5) == pytest.approx(now + t + 5 + step, abs=1e-3)


@pytest.mark.parametrize(
    ("answer", "maxerror_us", "synced"),
    [(TIME_ERROR, 500, True), (TIME_OK, 15_999_999, True), (TIME_OK, 16e6, False), (-1, 0, False)],
)
def test_the_clock_is_synced_when_timedatectl_says_so(monkeypatch, answer, maxerror_us, synced):
    def adjtimex(timex):
        longs = ctypes.cast(timex, ctypes.POINTER(ctypes.c_long))
        assert longs[0] == 0  # `modes`: it only reads
        longs[3] = int(maxerror_us)
        return answer

    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(adjtimex=adjtimex))
    assert is_synced() is synced
