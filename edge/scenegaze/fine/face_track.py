"""What is known of one tracked person's face."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scenegaze.fine.density import Estimate
from scenegaze.fine.temporal import Chain

HAND_OVER_S = 0.6
_HOLD_S = 0.25  # a face can be missed for this long before it begins to count for less
_STALE_S = 1.0  # the same, for a face that is not measured for want of time


class Head(NamedTuple):
    x: float
    y: float
    height: float


class FrameState(NamedTuple):
    """A track's state in one frame, kept until the chain has finished that frame."""

    t: float
    share: float
    score: float
    lost: bool
    face_px: float


@dataclass(eq=False)
class FaceTrack:
    head: Head  # as it was at `tried_t`
    box: np.ndarray | None = None  # of the face, if it was found then
    tried_t: float = -math.inf  # when the face was last followed or searched for
    seen_t: float = -math.inf
    clear_t: float = -math.inf
    searches: int = 0
    promising: bool = False  # the last search found something like a face
    mirrored: bool = False  # how the face was last seen
    face_px: float = 0.0
    share: float = 0.0
    score: float = 0.0
    chain: Chain = field(default_factory=Chain)
    frames: deque[FrameState] = field(default_factory=deque)

    def advance(self, t: float, interval_s: float, measured: Estimate | None) -> None:
        fresh = t - self.seen_t <= (_HOLD_S if self.box is None else _STALE_S)
        share = self.share + (interval_s if fresh else -interval_s) / HAND_OVER_S
        self.share = min(1, share) if share > 1e-6 else 0
        if self.share:
            self.chain.push(t, measured)
            self.frames.append(FrameState(t, self.share, self.score, not fresh, self.face_px))
