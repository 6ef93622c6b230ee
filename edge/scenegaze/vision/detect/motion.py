"""A detector with no weights: people are upright patches that differ from the background.

Lone walkers teach it how tall people are at each row of the picture. That lets it count the people
in a patch, and pass over patches that are too small to be one.
"""

from collections import deque

import cv2
import numpy as np

from scenegaze.geometry.boxes import areas, clipped, overlaps
from scenegaze.vision.background import Background
from scenegaze.vision.detect.silhouettes import claim
from scenegaze.vision.detector import Detections

_NEW, _KNOWN = 0.9, 0.45  # scores that may start a track, and that may only continue one
_MIN_HEIGHT = 8  # like every length here, in the background's small pixels
_SLIMNESS = 0.34  # a walker's width over their height
_MIN_FILL, _NEW_FILL = 0.25, 0.5  # the foreground in a tracked person's box, and in a newcomer's
_LESSONS = 30

Found = list[tuple[float, ...]]  # boxes, each with its score


class Statures:
    """People's height as a straight line in the row of their feet."""

    def __init__(self) -> None:
        self._seen: deque[tuple[float, float]] = deque(maxlen=600)
        self._count = 0
        self._line: np.ndarray | None = None

    def learn(self, box: np.ndarray) -> None:
        self._seen.append((box[1] + box[3], box[3]))
        self._count += 1
        if self._count % _LESSONS == 0:
            foot, height = np.array(self._seen).T
            terms = np.column_stack([foot, np.ones(len(foot))])
            weight = height / height.mean()  # of the mistakes, most are parts of people
            for _ in range(6):
                line = np.linalg.lstsq(terms * weight[:, None], height * weight, rcond=1e-3)[0]
                weight = 1 / np.hypot(1, (terms @ line / height - 1) / 0.08)
            self._line, self._rows = line, np.percentile(foot, (2, 98))

    def at(self, foot: float) -> float | None:
        """None where too few people have been seen to say."""
        if self._line is None:
            return None
        height = float(self._line @ (foot, 1))
        near = self._rows[0] - height < foot < self._rows[1] + height
        return height if near and height >= _MIN_HEIGHT else None


class MotionDetector:
    name = "motion"
    interval_s, background_s = 0.09, 0.0

    def __init__(self) -> None:
        self._statures = Statures()

    def detect(
        self, t: float, frame: np.ndarray, background: Background, expected: np.ndarray
    ) -> Detections:
        step = background.step
        known = clipped(expected, background.size) / step
        known = known[known[:, 2:].min(1) >= 1]
        blobs = _join_stacked(background.blobs() / step)
        share = overlaps(known, blobs) / areas(known)[:, None]
        owned = (share > 0.25) & (share == share.max(1, keepdims=True, initial=0))
        found: Found = []
        for i, blob in enumerate(blobs):
            box = _trim(background.foreground, blob)
            if box is not None and not _is_ghost(background, blob):
                found += self._explain(background, box, known[owned[:, i]])
        rows = np.array(found, float).reshape(-1, 5)
        return Detections(clipped(rows[:, :4] * step, background.size), rows[:, 4])

    def _explain(self, background: Background, box: np.ndarray, known: np.ndarray) -> Found:
        _, y, w, h = box.tolist()
        at_edge = y <= 1 or y + h >= len(background.foreground) - 1
        stature = None if at_edge else self._statures.at(y + h)
        moves = cv2.countNonZero(_part(background.moving, box)) > 0.04 * w * h
        upright = 1.6 * w < h < 6 * w
        if upright and moves and len(known) < 2 and not at_edge:
            self._statures.learn(box)
        if stature is None:
            if len(known) > 1:
                return self._fill(background.foreground, box, known, None)
            return [(*box, _NEW if moves and 1.3 * w < h < 6 * w else _KNOWN)] if h > w / 2 else []
        if 0.7 * stature < h < 1.25 * stature and w < (0.45 if len(known) > 1 else 0.62) * stature:
            return [(*box, _NEW if moves and upright else _KNOWN)]
        return self._fill(background.foreground, box, known, stature if moves else None)

    def _fill(
        self, mask: np.ndarray, blob: np.ndarray, known: np.ndarray, stature: float | None
    ) -> Found:
        """Covers a patch with the tracked people, nearest first, and then, if `stature` is given,
        with newcomers. Someone who is wholly hidden gets no box, and the tracker carries them."""
        margin = int(max(known[:, 3].max(initial=0), stature or 0))
        free = np.pad(_part(mask, blob) / np.float32(255), margin)
        origin = blob[:2] - margin
        found: Found = []
        for x, y, w, h in known[np.argsort(-known[:, 1] - known[:, 3])].tolist():
            tall = self._statures.at(y + h) or h
            if abs(tall / h - 1) > 0.2 or w > 0.6 * tall:
                x, y, w, h = x + (w - _SLIMNESS * tall) / 2, y + h - tall, _SLIMNESS * tall, tall
            corner = claim(free, (w, h), (x, y) - origin, _MIN_FILL)
            if corner is not None:
                found.append((*(origin + corner), w, h, _KNOWN))
        while stature:
            size = _SLIMNESS * stature, stature
            if (corner := claim(free, size, None, _NEW_FILL)) is None:
                break
            found.append((*(origin + corner), *size, _NEW))
        return found


def _part(image: np.ndarray, box: np.ndarray, margin: int = 0) -> np.ndarray:
    x, y, w, h = box.astype(int).tolist()
    return image[max(0, y - margin) : y + h + margin, max(0, x - margin) : x + w + margin]


def _join_stacked(blobs: np.ndarray) -> np.ndarray:
    """Clothes of the background's colour cut a person into patches, one above the other."""
    joined: list[list[float]] = []
    for x, y, w, h in blobs[np.argsort(-areas(blobs))].tolist():
        for big in joined:
            left, top = min(x, big[0]), min(y, big[1])
            right, bottom = max(x + w, big[0] + big[2]), max(y + h, big[1] + big[3])
            in_line = right - left < big[2] + 0.4 * w
            if in_line and bottom - top < min(1.25 * (h + big[3]), 4 * (right - left)):
                big[:] = left, top, right - left, bottom - top
                break
        else:
            joined.append([x, y, w, h])
    return np.array(joined).reshape(-1, 4)


def _trim(mask: np.ndarray, blob: np.ndarray) -> np.ndarray | None:
    """The blob without the low columns that a shadow adds, or None if it is too slight."""
    patch = _part(mask, blob) > 0
    heights = patch.sum(0)
    columns = np.flatnonzero(heights >= 0.15 * heights.max())
    patch = patch[:, columns[0] : columns[-1] + 1]
    rows = np.flatnonzero(patch.any(1))
    if len(rows) < _MIN_HEIGHT:
        return None
    return np.array([blob[0] + columns[0], blob[1] + rows[0], patch.shape[1], np.ptp(rows) + 1])


def _is_ghost(background: Background, blob: np.ndarray) -> bool:
    """Whether the patch is a hole left by someone who was in the first frame: then its outline is
    an edge in the background, and not in the picture."""
    kernel = np.ones((3, 3), np.uint8)
    outline = cv2.morphologyEx(_part(background.foreground, blob, 2), cv2.MORPH_GRADIENT, kernel)
    now, before = (
        sum(cv2.mean(cv2.morphologyEx(_part(image, blob, 2), cv2.MORPH_GRADIENT, kernel), outline))
        for image in (background.now, background.small)
    )
    return now < 0.75 * before
