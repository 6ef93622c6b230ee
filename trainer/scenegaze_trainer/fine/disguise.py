"""Paints on a portrait what everyday faces have and a laboratory's few sitters lack: long hair,
glasses, beards and smiles. The drawings are rough. They only have to put edges where the real
things would, so that the words do not take those edges for a turn of the head."""

from typing import NamedTuple

import cv2
import numpy as np

_HAIR_BGR = np.array([[20, 20, 25], [35, 50, 75], [110, 160, 200], [190, 190, 190]])


class _Features(NamedTuple):
    """Places in the picture, in pixels."""

    eyes: np.ndarray  # (2, 2)
    nose: np.ndarray
    mouth: np.ndarray  # (2, 2) its corners
    box: np.ndarray
    height: float


def _point(place: np.ndarray, right: float = 0, down: float = 0) -> list[int]:
    return [round(float(place[0]) + right), round(float(place[1]) + down)]


def _blend(picture: np.ndarray, paint: np.ndarray, mask: np.ndarray, blur_px: int) -> np.ndarray:
    share = cv2.blur(mask, (blur_px, blur_px))
    return cv2.blendLinear(paint, picture, share, 1 - share)


def _strands(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Hair of one colour, as large as the picture."""
    colour = _HAIR_BGR[rng.choice(len(_HAIR_BGR), p=[0.4, 0.3, 0.2, 0.1])]
    strands = np.exp(rng.normal(0, 0.25, (4, 48, 1))) * colour
    return cv2.resize(strands.clip(0, 255).astype(np.uint8), picture.shape[1::-1])


def _long_hair(picture: np.ndarray, face: _Features, rng: np.random.Generator) -> np.ndarray:
    """It hides the ears and the outline of the cheeks, but not the middle of the face."""
    mask, size = np.zeros(picture.shape[:2], np.float32), face.box[2:]
    centre = face.box[:2] + size / 2
    skull = centre - (face.nose[0] - centre[0], 0)  # behind the face, if that is turned
    cv2.ellipse(mask, _point(skull), _point(size * rng.uniform(0.7, 1.1, 2)), 0, 0, 360, 1, -1)
    opening = _point(size * rng.uniform((0.38, 0.35), (0.52, 0.55)))
    cv2.ellipse(mask, _point(centre + rng.normal(0, 0.04, 2) * size), opening, 0, 0, 360, 0, -1)
    for place in *face.eyes, face.nose, *face.mouth:
        cv2.circle(mask, _point(place), round(0.13 * face.height), 0, -1)
    chin = face.mouth.mean(0)
    cv2.line(mask, _point(chin), _point(chin, 0, face.height), 0, round(0.45 * face.height))
    return _blend(picture, _strands(picture, rng), mask, 3)


def _glasses(picture: np.ndarray, face: _Features, rng: np.random.Generator) -> np.ndarray:
    mask = np.zeros(picture.shape[:2], np.float32)
    across = max(0.42 * abs(face.eyes[1, 0] - face.eyes[0, 0]), 0.05 * face.height)
    lens = _point(np.array([across, face.height * rng.uniform(0.06, 0.11)]))
    centres = face.eyes + np.array([0.3 * (face.nose - face.eyes.mean(0))[0], 0.01 * face.height])
    tint, rim_px = (0.85 if rng.random() < 0.2 else 0), int(rng.integers(1, 3))
    cv2.line(mask, _point(centres[0]), _point(centres[1]), 1, rim_px)
    for centre in centres:
        cv2.ellipse(mask, _point(centre), lens, 0, 0, 360, tint, -1)
        cv2.ellipse(mask, _point(centre), lens, 0, 0, 360, 1, rim_px)
    return _blend(picture, np.full_like(picture, rng.integers(70)), mask, 2)


def _beard(picture: np.ndarray, face: _Features, rng: np.random.Generator) -> np.ndarray:
    mask, middle = np.zeros(picture.shape[:2], np.float32), face.mouth.mean(0)
    across = 0.5 * abs(face.mouth[1, 0] - face.mouth[0, 0])
    size = np.array([across, 0]) + face.height * rng.uniform((0.04, 0.14), (0.14, 0.2))
    centre = _point(middle, 0, 0.08 * face.height)
    cv2.ellipse(mask, centre, _point(size), 0, 0, 360, rng.uniform(0.4, 0.9), -1)
    cv2.line(mask, _point(face.mouth[0]), _point(face.mouth[1]), 0, round(0.06 * face.height))
    return _blend(picture, _strands(picture, rng), mask, 5)


def _smile(picture: np.ndarray, face: _Features, rng: np.random.Generator) -> np.ndarray:
    middle = face.mouth.mean(0) - (0, 0.025 * face.height)
    across = abs(face.mouth[1, 0] - face.mouth[0, 0]) * rng.uniform(0.5, 0.7)
    size = np.array([across, face.height * rng.uniform(0.05, 0.12)])
    paint, mask = picture // 3, np.zeros(picture.shape[:2], np.float32)
    teeth = [min(255, 1.5 * float(picture[tuple(_point(face.nose)[::-1])].max()))] * 3
    cv2.ellipse(mask, _point(middle), _point(size), 0, 0, 180, 1, -1)
    cv2.ellipse(paint, _point(middle, 0, 1), _point(size * (0.8, 0.6)), 0, 0, 180, teeth, -1)
    for side in -1, 1:  # the folds from the nose round the mouth
        ends = _point(face.nose, 0.7 * side * across), _point(middle, 1.2 * side * across)
        cv2.line(mask, *ends, 0.4, 2)
    return _blend(picture, paint, mask, 2)


_CHANCES = {_long_hair: 0.4, _glasses: 0.25, _beard: 0.15, _smile: 0.35}


def disguise(
    picture: np.ndarray, box: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A copy of the picture with some of these, or the picture itself."""
    inside = landmarks.clip(0, np.array(picture.shape[1::-1]) - 1)
    face = _Features(inside[:2], inside[2], inside[3:], box, float(box[3]))
    for paint, chance in _CHANCES.items():
        if rng.random() < chance:
            picture = paint(picture, face, rng)
    return picture
