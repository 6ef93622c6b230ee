"""What is known of one tracked person's face."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scenegaze.fine.temporal import Chain

HAND_OVER_S = 0.6
_HOLD_S = 0.25  # a face can be missed for this long before it begins to count for less
_STALE_S = 1.0  # or not be looked at, for want of time


class Head(NamedTuple):
    x: float
    y: float
    height: float


@dataclass(eq=False)
class Track:
    head: Head  # as it was when the face was last looked for
    box: np.ndarray | None = None  # of the face, if it was there then
    looked_t: float = -math.inf
    seen_t: float = -math.inf
    clear_t: float = -math.inf
    misses: int = 0
    share: float = 0.0
    score: float = 0.0
    chain: Chain = field(default_factory=Chain)
    frames: deque[tuple[float, float, float, bool]] = field(default_factory=deque)  # t, then `Near`

    def advance(self, t: float, interval_s: float, density: np.ndarray | None) -> None:
        fresh = t - self.seen_t <= (_HOLD_S if self.box is None else _STALE_S)
        share = self.share + (interval_s if fresh else -interval_s) / HAND_OVER_S
        self.share = min(1, share) if share > 1e-6 else 0
        if self.share:
            self.chain.push(t, density)
            self.frames.append((t, self.share, self.score, not fresh))
