"""Joins the pieces of a track that the tracker could not link, so that they count as one visit.

Nobody vanishes or appears in the middle of the picture, so such an end and such a start are one
person too many. Place alone cannot prove that they are the same person, so a track that has a look
is never continued: the look stays with the id that made it.
"""

import math
from collections.abc import Iterable

import numpy as np

from scenegaze.attention.visits import Visitor
from scenegaze.geometry.boxes import cut_off

# How far from where someone was lost they may turn up, in their own heights: at once, and a second.
_SLACK, _PACE = 0.6, 0.7
_OVERLAP_S = 0.3  # a new track can begin just before the old one is last detected
_LONGEST_BREAK_S = 3.0


def successor(lost: Visitor, others: Iterable[Visitor], size: tuple[int, int]) -> Visitor | None:
    """The track that began nearest to where this one ended, soon after and clear of the edge."""
    if lost.looks.attention_s:
        return None
    x, y, width, height = lost.found_box
    earliest_t = max(lost.found_t - _OVERLAP_S, lost.first_t)
    latest_t = lost.found_t + _LONGEST_BREAK_S
    best, least = None, 1.0
    for other in others:
        if other.appeared and earliest_t < other.appeared[0] <= latest_t:
            t, box = other.appeared
            apart = math.hypot(box[0] + box[2] / 2 - x - width / 2, box[1] - y)
            apart /= max(height, box[3], 1) * (_SLACK + _PACE * max(t - lost.found_t, 0))
            if apart < least and not cut_off(np.array([lost.found_box, box]), size).any():
                best, least = other, apart
    return best
