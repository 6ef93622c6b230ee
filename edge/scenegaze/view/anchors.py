"""Anchors: earlier pictures of a view, against which a shift shows. They are never stored."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenegaze.view import shift

_PEAK = 0.17  # a phase correlation that neither chance nor a burnt-in timestamp reaches
_WORN = 0.35  # a correlation below which another anchor is taken
_KEPT = 4
_SHIFT_RATIO = 0.4  # it has shifted if the correlation in place is under this share of the peak
_TURN_RATIO = 1.3  # it has rolled or zoomed if that correlates this many times better
_FADE = 1 - 1e-5  # at a sample a second, an anchor's use is forgotten in a few days


class Match(NamedTuple):
    in_place: bool = False  # by any anchor
    shifted: bool = False  # by the latest, with none in place
    worn: bool = True  # no anchor matches well, so a new one is due


@dataclass(eq=False)
class _Anchor:
    phases: np.ndarray
    use: float = 0.0  # the samples that it matched best
    has_shifted: bool = False  # at any sample of the present shift

    def shows_shift(self, thumb: np.ndarray, phases: np.ndarray) -> bool:
        in_place, shifted = shift.overlap(self.phases, phases)
        if shifted >= _PEAK and in_place < _SHIFT_RATIO * shifted:
            return True
        least = max(_PEAK, _TURN_RATIO * in_place)
        return in_place < _WORN and shift.turned_overlap(self.phases, thumb) > least


class Anchors:
    """Several are kept: if a parked van fills one and then rolls on, that one seems to shift."""

    def __init__(self) -> None:
        self._kept: list[_Anchor] = []  # the one that matched latest is last

    def add(self, thumb: np.ndarray) -> None:
        if len(self._kept) == _KEPT:
            self._kept.remove(min(self._kept, key=lambda anchor: anchor.use))
        self._kept.append(_Anchor(shift.phases(thumb)))

    def drop_shifted(self) -> None:
        """If one of the others matches again, it was not the camera that shifted."""
        self._kept = [anchor for anchor in self._kept if not anchor.has_shifted]

    def match(self, thumb: np.ndarray) -> Match:
        if not self._kept:
            return Match()
        phases, heights = shift.phases(thumb), {}
        for anchor in self._kept:
            heights[anchor] = shift.overlap(anchor.phases, phases).in_place
            anchor.use *= _FADE
        best = max(heights, key=heights.__getitem__)
        in_place = heights[best] >= _PEAK and not best.shows_shift(thumb, phases)
        shifted = not in_place and self._kept[-1].shows_shift(thumb, phases)
        for anchor in self._kept:
            anchor.has_shifted = shifted and (
                anchor.has_shifted or anchor.shows_shift(thumb, phases)
            )
        if not in_place:
            return Match(shifted=shifted)
        best.use += 1
        self._kept.sort(key=lambda anchor: anchor is best)
        return Match(in_place=True, worn=heights[best] < _WORN)
