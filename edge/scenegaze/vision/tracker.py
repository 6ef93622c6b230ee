"""Links detections into tracks, and carries them between detections. All lifetimes are seconds.

The constants were chosen on PETS, TUD and a shopping centre's first 700 frames.
"""

from typing import NamedTuple

import lap
import numpy as np

from scenegaze.vision import _tracking
from scenegaze.vision.detector import START_SCORE, Detections

KEEP_S = 8.0  # the longest that a lost person can come back under the same id
MIN_HEIGHT_PX = 34  # a smaller person's head shows nothing, and is as often a bird or a bollard
_MOST_COST = 30.0  # of a match


class Tracked(NamedTuple):
    """In rising order of id."""

    id: np.ndarray
    box: np.ndarray
    found: np.ndarray  # False if this person was missed the last time that the detector looked
    confirmed: np.ndarray  # by a second detection
    head: np.ndarray  # NaN unless the detector finds heads


class Tracker:
    """Call `advance` on every frame, then `update` if the detector ran on it."""

    def __init__(self, size: tuple[int, int], last_id: int = 0) -> None:
        self._tracks = _tracking.Tracks(*size, last_id, KEEP_S)

    @property
    def last_id(self) -> int:
        return self._tracks.last_id

    @property
    def has_newcomers(self) -> bool:
        """Whether a track is waiting for its second detection."""
        return self._tracks.has_newcomers()

    def advance(self, t: float) -> None:
        self._tracks.advance(t)

    def expected(self) -> np.ndarray:
        """The boxes that are worth a look, and that the background must not learn."""
        return self._tracks.expected()

    def people(self) -> Tracked:
        ids, boxes, flags = self._tracks.shown()
        return Tracked(ids, boxes[0], flags[0], flags[1], boxes[1])

    def update(self, frame: np.ndarray, detections: Detections) -> None:
        box, score, head = detections
        head = np.full_like(box, np.nan, float) if head is None else head
        found = np.column_stack([box, head, score]).astype(float, copy=False)
        colours = _tracking.colours(frame, found)
        cost = self._tracks.costs(found, colours)
        partner = np.full(len(cost), -1, np.int32)
        if cost.size:
            partner = lap.lapjv(cost, extend_cost=True, cost_limit=_MOST_COST)[1].astype(np.int32)
        self._tracks.update(found, colours, partner, START_SCORE, MIN_HEIGHT_PX)
