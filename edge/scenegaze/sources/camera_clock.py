"""Ties a camera's time stamps to our own clock."""

import math
from collections import deque

_REMEMBERED_S = 2.0  # longer than a network bunches frames for
_DRIFT = 0.01  # how much slower than ours a clock may run while no frame is waited for
_WAITED_SHARE, _WAITED_S = 0.25, 0.008  # of a frame's step; a shorter wait may be our own doing


class CameraClock:
    """The frame that came most quickly of late sets the offset between the two clocks. So a
    network's unevenness is removed, while a clock that runs fast or slow is followed.

    Only a frame that had to be waited for can raise the offset. One that was already there may be
    late because we are, and then `t` falls behind the time of arrival.
    """

    def __init__(self) -> None:
        self._offsets: deque[tuple[float, float]] = deque()  # arrival and offset, both rising
        self._stamp = -math.inf
        self.step_s = math.inf  # between the last two stamps

    def time_of(self, stamp: float, arrival: float, waited_s: float) -> float:
        offsets, offset = self._offsets, arrival - stamp
        self.step_s, self._stamp = stamp - self._stamp, stamp
        if self.step_s <= 0:  # it has stopped or gone back, as RTSP's does at the start
            offsets.clear()
        if offsets and waited_s < max(_WAITED_S, _WAITED_SHARE * self.step_s):
            offset = min(offset, offsets[-1][1] + _DRIFT * (arrival - offsets[-1][0]))
        while offsets and offsets[-1][1] >= offset:
            offsets.pop()
        offsets.append((arrival, offset))
        while arrival - offsets[0][0] > _REMEMBERED_S:
            offsets.popleft()
        return stamp + offsets[0][1]
