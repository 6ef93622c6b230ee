"""Finds the face that belongs to a tracked person's head, and stays on it."""

import math
from collections.abc import Collection
from pathlib import Path

import numpy as np

from scenegaze.fine.cues import Aligned
from scenegaze.fine.face_track import HAND_OVER_S, Head, Track
from scenegaze.fine.faces import CLEAR, Face, FaceFinder, align, middle

_SEARCH_SPAN, _SEARCH_SIDE = 3.4, 128  # in head heights, and in pixels once scaled
_STRAY = 1.4  # head heights between a face and its head's box, which trails a quick move


class Follower:
    def __init__(self, model_folder: Path) -> None:
        self._finder = FaceFinder(model_folder)

    def look(
        self,
        t: float,
        frame: np.ndarray,
        track: Track,
        head: Head,
        everyones: Collection[Head],
        least_px: float,
    ) -> Aligned | None:
        """Brings the track up to date, and returns its face if that can be believed."""

        def own(face: Face | None) -> Face | None:
            """Not a neighbour's, whose head would be nearer to it."""
            if face is None or face.box[3] < least_px:
                return None
            place = middle(face.box)
            nearest = min(math.dist(place, other[:2]) for other in everyones)
            return (
                face if math.dist(place, head[:2]) <= min(nearest, _STRAY * head.height) else None
            )

        face, span = None, _SEARCH_SPAN * head.height
        if track.box is not None:
            moved = np.array([head.x - track.head.x, head.y - track.head.y, 0, 0])
            face = own(self._finder.keep_up(frame, track.box + moved))
        face = face or own(self._finder.find_near(frame, head.x, head.y, span, _SEARCH_SIDE))
        track.head, track.looked_t, track.box = head, t, None
        if not (face and face.is_believed(t - track.clear_t)):
            return None
        track.score += (face.score - track.score) * min(1, (t - track.seen_t) / HAND_OVER_S)
        track.box, track.seen_t = face.box, t
        track.clear_t = t if face.score >= CLEAR else track.clear_t
        return align(frame, face)
