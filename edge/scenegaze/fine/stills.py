"""The largest face of a photograph, whatever its size and tilt.

A photograph has no later frames to correct it, and time matters less than in a video. So it is
searched harder, and its face is set upright and judged in several views.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from scenegaze.fine.cues import Aligned
from scenegaze.fine.faces import CLEAR, DOUBTFUL, SEARCH_SIDES, Face, FaceFinder, align, middle
from scenegaze.vision.crop import window

_SIDES = (*SEARCH_SIDES, 1280)
_PICTURE_TURNS_DEG = 90, -90, 180, 45, -45, 135, -135
_TURNED_PX = 960  # the longest side of a picture that is turned
_PORTRAIT_SIDE, _PORTRAIT_FACE_PX = 192, 76
# YuNet finds a face that leans or lies on its side, but draws upright landmarks on it. Only the
# score tells: as the face is turned, the score has a plateau round upright. These figures were read
# from the scores of turned photographs and Pointing'04 pictures.
_UPRIGHT = 0.87  # an open face that is upright scores at least this
_PLATEAU = 0.2  # how far under its top the plateau ends
_PLATEAU_DEG = 40  # its half-width
_ROLLS_DEG = range(-160, 181, 20)
_LIKELY_ROLLS_DEG = -40, -20, 0, 20, 40, 180  # upside down, a face can score nearly as well
_LEVEL_DEG = 10  # a smaller roll is left as it is: the plateau is no surer than that
_NOD_DEG = 60  # a profile that leans by up to this much is looking up or down
_EYES_APART = 0.22  # of the face's height; in profile they seem closer
_VIEWS = (0.94, False), (0.94, True), (1.06, False), (1.06, True)  # zoom, and whether mirrored


class Portrait(NamedTuple):
    picture: np.ndarray
    face: Face


def _portrait(image: np.ndarray, face: Face) -> Portrait:
    """The face in the middle of a small square. A large face is averaged down, without aliasing."""
    pitch = float(face.box[3]) / _PORTRAIT_FACE_PX
    x, y = middle(face.box)
    corner = np.array([x, y]) - pitch * _PORTRAIT_SIDE / 2
    box = np.concatenate([face.box[:2] - corner, face.box[2:]]) / pitch
    picture = window(image, x, y, pitch, _PORTRAIT_SIDE, most_samples=8)
    return Portrait(picture, face._replace(box=box, landmarks=(face.landmarks - corner) / pitch))


def _turned(finder: FaceFinder, portrait: Portrait, roll_deg: float) -> Portrait | None:
    """Anticlockwise, about the face."""
    picture, face = portrait
    turn = cv2.getRotationMatrix2D(middle(face.box), roll_deg, 1)
    picture = cv2.warpAffine(picture, turn, picture.shape[:2], borderMode=cv2.BORDER_REPLICATE)
    found = finder.follow(picture, face.box)
    return found and Portrait(picture, found)


def _roll_deg(finder: FaceFinder, portrait: Portrait) -> float:
    """The turn that sets the face upright: the middle of the scores' plateau."""

    @cache
    def score(roll_deg: int) -> float:
        turned = _turned(finder, portrait, roll_deg) if roll_deg else portrait
        return turned.face.score if turned else 0

    best_deg = max(_LIKELY_ROLLS_DEG, key=score)
    if score(best_deg) < _UPRIGHT or abs(best_deg) >= _PLATEAU_DEG:
        best_deg = max(_ROLLS_DEG, key=score)
    if score(best_deg) < _UPRIGHT:  # too hidden to tell
        return 0
    around_deg = [r for r in range(-360, 361, _ROLLS_DEG.step) if abs(r - best_deg) <= _PLATEAU_DEG]
    heights = [max(0, score(r) - score(best_deg) + _PLATEAU) for r in around_deg]
    return math.remainder(np.average(around_deg, weights=heights), 360)


def _is_profile(face: Face) -> bool:
    return bool(face.landmarks[1, 0] - face.landmarks[0, 0] < _EYES_APART * face.box[3])


def _upright(finder: FaceFinder, portrait: Portrait) -> Portrait:
    roll_deg = _roll_deg(finder, portrait)
    turned = _turned(finder, portrait, roll_deg) if abs(roll_deg) >= _LEVEL_DEG else None
    is_nod = turned and abs(roll_deg) <= _NOD_DEG and _is_profile(turned.face)
    return turned if turned and not is_nod else portrait


def _turned_pictures(image: np.ndarray) -> Iterator[np.ndarray]:
    """Each on a canvas that holds all of it."""
    if (zoom := _TURNED_PX / max(image.shape)) < 1:
        size = [max(1, round(zoom * length)) for length in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    extent = np.array(image.shape[1::-1])
    for turn_deg in _PICTURE_TURNS_DEG:
        turn = cv2.getRotationMatrix2D((0, 0), turn_deg, 1)
        canvas = (np.abs(turn[:, :2]) @ extent).round().astype(int)
        turn[:, 2] = (canvas - 1) / 2 - turn[:, :2] @ (extent - 1) / 2
        yield cv2.warpAffine(image, turn, canvas.tolist(), borderMode=cv2.BORDER_REPLICATE)


def find_portrait(finder: FaceFinder, image: np.ndarray) -> Portrait | None:
    """Upright. If no face is clear, the whole picture is turned in search of one."""
    face = finder.find(image, _SIDES)
    portrait = face and _upright(finder, _portrait(image, face))
    if portrait and portrait.face.score >= CLEAR:
        return portrait
    for turned in _turned_pictures(image):
        face = finder.find(turned)
        if face and face.score >= CLEAR:
            other = _upright(finder, _portrait(turned, face))
            if other.face.score >= _UPRIGHT:
                return other
    return portrait


def views(finder: FaceFinder, portrait: Portrait) -> list[Aligned]:
    """At least one. YuNet errs a little differently in each."""
    picture, face = portrait
    centre, size = np.array(middle(face.box)), face.box[2:]
    seen = (
        finder.inspect(picture, np.concatenate([centre - zoom * size / 2, zoom * size]), mirrored)
        for zoom, mirrored in _VIEWS
    )
    return [align(picture, view) for view in [v for v in seen if v.score >= DOUBTFUL] or [face]]
