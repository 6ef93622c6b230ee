"""Makes a portrait look as if it had been taken elsewhere: background, light, blur, roll, cover."""

from typing import NamedTuple

import cv2
import numpy as np

from scenegaze.fine.faces import Face
from scenegaze_trainer.fine.disguise import disguise

SIDE = 160
FACE_PX = 72  # the height of a face in a portrait


class Portrait(NamedTuple):
    """A (SIDE, SIDE) picture with the face in its middle."""

    picture: np.ndarray
    backdrop: np.ndarray  # 255 where a plain wall shows
    box: np.ndarray
    landmarks: np.ndarray


def portrait(image: np.ndarray, face: Face) -> Portrait:
    zoom = FACE_PX / face.box[3]
    size = face.box[2:] * zoom
    x, y = face.box[:2] * zoom + (size - SIDE) / 2
    small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    shift = np.array([[1.0, 0, -round(x)], [0, 1, -round(y)]])
    picture = cv2.warpAffine(small, shift, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    box = np.concatenate([(SIDE - size) / 2, size])
    return Portrait(picture, _backdrop(picture), box, face.landmarks * zoom - (x, y))


def _backdrop(picture: np.ndarray) -> np.ndarray:
    """What has the colour of the upper corners, and is joined to the edge."""
    lab = cv2.cvtColor(cv2.blur(picture, (2, 2)), cv2.COLOR_BGR2Lab).astype(np.float32)
    wall = np.median(np.hstack([lab[:48, :10], lab[:48, -10:]]).reshape(-1, 3), 0)
    alike = (np.linalg.norm((lab - wall) / (45, 5, 6), axis=2) < 1).astype(np.uint8)
    cv2.circle(alike, (SIDE // 2, SIDE // 2), FACE_PX // 5, 0, -1)
    _, part = cv2.connectedComponents(alike, connectivity=4)
    outer = np.isin(part, np.concatenate([part[0], part[:, 0], part[:, -1]])) & (part > 0)
    return cv2.blur(outer.astype(np.uint8) * 255, (3, 3))


def _waves(rng: np.random.Generator, cells: int, channels: int) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells, channels), np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC).reshape(SIDE, SIDE, -1)


def _colour(rng: np.random.Generator) -> list[float]:
    return (rng.uniform(0, 255) + rng.normal(0, 25, 3)).clip(0, 255).tolist()


def _clutter(rng: np.random.Generator) -> np.ndarray:
    picture = np.full((SIDE, SIDE, 3), _colour(rng), np.uint8)
    for _ in range(rng.integers(14)):
        start, end = rng.integers(-20, SIDE + 20, (2, 2)).tolist()
        if rng.random() < 0.5:
            cv2.rectangle(picture, start, end, _colour(rng), -1)
        else:
            cv2.line(picture, start, end, _colour(rng), int(rng.integers(1, 12)))
    grain = _waves(rng, int(rng.integers(3, 40)), 1) * rng.uniform(0, 22)
    return (picture + grain).clip(0, 255).astype(np.uint8)


def cover(picture: np.ndarray, box: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Hides `share` of the face's box behind a rectangle of clutter, anywhere within it."""
    across = share ** rng.uniform()
    size = box[2:] * (across, share / across)
    corner = box[:2] + rng.uniform(0, 1, 2) * (box[2:] - size)
    (left, top), (right, bottom) = np.maximum([corner, corner + size], 0).round().astype(int)
    hidden = picture[top:bottom, left:right]
    if hidden.size:
        hidden[:] = cv2.resize(_clutter(rng)[:48, :48], hidden.shape[1::-1])


def blur(picture: np.ndarray, face_px: float, rng: np.random.Generator) -> np.ndarray:
    """Out of focus or in motion, by up to a tenth of the face."""
    if rng.random() < 0.5:
        return cv2.GaussianBlur(picture, (0, 0), face_px * rng.uniform(0.005, 0.03))
    reach = max(1, round(face_px * rng.uniform(0.01, 0.05)))
    streak = np.zeros((2 * reach + 1,) * 2, np.float32)
    x = int(rng.integers(0, 2 * reach + 1))
    cv2.line(streak, (x, 0), (2 * reach - x, 2 * reach), 1)
    return cv2.filter2D(picture, -1, (streak if rng.random() < 0.3 else streak.T) / streak.sum())


def _relight(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.3))
    haze = 0.7 * rng.random() ** 3
    levels += haze * (rng.uniform(0.2, 0.6) - levels)
    curve = levels * np.exp(rng.normal(0, 0.08, 3) + rng.normal(0, 0.3))
    lit = cv2.LUT(picture, (255 * curve).clip(0, 255).astype(np.uint8)[None])
    lamps = np.exp(_waves(rng, int(rng.integers(2, 7)), 1) * rng.uniform(0, 0.35))
    return cv2.multiply(lit, cv2.merge([lamps] * 3), dtype=cv2.CV_8U)


def _lean(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.normal(0, 10), rng.uniform(0.92, 1.08))
    turn[0] *= (stretch := rng.uniform(0.92, 1.12))  # faces differ in breadth
    turn[0, 2] += SIDE / 2 * (1 - stretch)
    return cv2.warpAffine(picture, turn, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


def _crop_tightly(picture: np.ndarray, box: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As if the picture ended near the face. Its edge repeats, as it does in any window."""
    margins = (SIDE - box[2:]) / 2 - rng.uniform(-0.08, 0.2, (2, 2)) * box[2:]
    (left, top), (right, bottom) = margins.clip(0).astype(int).tolist()
    kept = picture[top : SIDE - bottom, left : SIDE - right]
    return cv2.copyMakeBorder(kept, top, bottom, left, right, cv2.BORDER_REPLICATE)


def vary(original: Portrait, rng: np.random.Generator) -> np.ndarray:
    """Another picture of the same pose."""
    picture = original.picture
    if rng.random() < 0.7:
        wall = original.backdrop / np.float32(255)
        picture = cv2.blendLinear(_clutter(rng), picture, wall, 1 - wall)
    picture = _lean(disguise(picture, original.box, original.landmarks, rng), rng)
    if rng.random() < 0.2:
        cover(picture, original.box, rng.uniform(0.1, 0.4), rng)
    if rng.random() < 0.15:
        picture = _crop_tightly(picture, original.box, rng)
    if rng.random() < 0.8:
        picture = _relight(picture, rng)
    if rng.random() < 0.3:
        picture = blur(picture, FACE_PX, rng)
    if rng.random() < 0.1:  # infrared
        picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    if rng.random() < 0.4:  # far away, through a cheap camera
        side = int(SIDE * rng.uniform(0.3, 1))
        small = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
        noise = rng.standard_normal((side, side, 1), np.float32) * rng.uniform(0, 5)
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))]
        _, jpeg = cv2.imencode(".jpg", (small + noise).clip(0, 255).astype(np.uint8), quality)
        picture = cv2.resize(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), (SIDE, SIDE))
    return picture
