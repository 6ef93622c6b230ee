"""Finds the face that belongs to a tracked person's head, and stays on it."""

import math
from collections.abc import Collection
from pathlib import Path

import numpy as np

from scenegaze.fine.cues import Aligned
from scenegaze.fine.face_track import HAND_OVER_S, FaceTrack, Head
from scenegaze.fine.faces import CLEAR, DOUBTFUL, Face, FaceFinder, align, middle

_SEARCH_SIDE = 96  # pixels, once scaled
_SEARCH_SPANS = 3.2, 2.6  # head heights. They take turns, so a still face is not missed for ever
_STRAY = 1.4  # head heights between a face and its head's box, which trails a quick move
_ROUGH = 0.85  # a search may give a face this share of the height that a closer look gives


def _is_own(face: Face, head: Head, heads: Collection[Head], least_px: float) -> bool:
    """Large enough, and not a neighbour's, whose head would be nearer to it."""
    if face.box[3] < least_px:
        return False
    place = middle(face.box)
    nearest = min(math.dist(place, other[:2]) for other in heads)
    return math.dist(place, head[:2]) <= min(nearest, _STRAY * head.height)


class Follower:
    def __init__(self, model_folder: Path) -> None:
        self._finder = FaceFinder(model_folder)

    def update(
        self,
        t: float,
        frame: np.ndarray,
        track: FaceTrack,
        head: Head,
        heads: Collection[Head],
        least_px: float,
    ) -> Aligned | None:
        """Brings the track up to date, and returns its face if that can be believed. `heads` are
        everyone's. Every other time the face is seen mirrored, so that the chain averages out
        whatever the models get wrong on one side only."""
        face = None
        if track.box is not None:
            moved = np.array([head.x - track.head.x, head.y - track.head.y, 0, 0])
            face = self._finder.follow(frame, track.box + moved, not track.mirrored)
        if not (face and _is_own(face, head, heads, least_px)):
            face = self._search(frame, track, head, heads, least_px)
        track.head, track.tried_t, track.box = head, t, None
        if not (face and face.is_believed(t - track.clear_t)):
            return None
        track.score += (face.score - track.score) * min(1, (t - track.seen_t) / HAND_OVER_S)
        track.box, track.seen_t = face.box, t
        track.face_px, track.mirrored = float(face.box[3]), face.mirrored
        track.clear_t = t if face.score >= CLEAR else track.clear_t
        return align(frame, face)

    def _search(
        self,
        frame: np.ndarray,
        track: FaceTrack,
        head: Head,
        heads: Collection[Head],
        least_px: float,
    ) -> Face | None:
        span = _SEARCH_SPANS[track.searches % 2] * head.height
        rough = self._finder.search(frame, head.x, head.y, span, _SEARCH_SIDE)
        track.searches += 1
        track.promising = rough.score >= DOUBTFUL and _is_own(rough, head, heads, _ROUGH * least_px)
        face = self._finder.follow(frame, rough.box) if track.promising else None
        return face if face and _is_own(face, head, heads, least_px) else None
