"""Fits people's boxes to the foreground. Lengths are in the background's small pixels."""

from collections.abc import Iterator

import cv2
import numpy as np

from scenegaze.vision.background import Background

_CLAIMED = 0.15  # what foreground still counts for, once it is in someone's box
_REACH = 0.25  # of a person's height
_LEAST_FILL, _MOST_AROUND = 0.2, 0.3  # the foreground in a standing person's box, and round it


def claim(
    free: np.ndarray, size: tuple[float, float], near: np.ndarray | None, least: float
) -> np.ndarray | None:
    """The corner of the box that covers most unclaimed foreground, if that is over `least`."""
    w, h = (max(1, round(side)) for side in size)
    sums = cv2.integral(free)
    cover = (sums[h:, w:] - sums[:-h, w:] - sums[h:, :-w] + sums[:-h, :-w]) / (w * h)
    if not cover.size:
        return None
    gain = cover
    if near is not None:
        rows, columns = np.arange(len(cover))[:, None], np.arange(cover.shape[1])
        gain = cover - 3 * ((columns - near[0]) ** 2 + (rows - near[1]) ** 2) / h**2
    y, x = divmod(int(gain.argmax()), gain.shape[1])
    if gain[y, x] <= least:
        return None
    free[y : y + h, x : x + w] *= _CLAIMED
    return np.array([x, y])


def still_there(
    background: Background, missed: np.ndarray, found: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Each row of `missed` that has foreground of its own nearby, with its box moved onto that.
    Foreground that goes on round the box is something larger, such as a door that has opened.
    Boxes are in the frame's pixels, and `found` are everyone else's."""
    step = background.step
    free = (background.foreground & background.known) / np.float32(255)
    for x, y, w, h in np.round(found / step).astype(int).tolist():
        free[y : y + h, x : x + w] *= _CLAIMED
    for row, box in enumerate(missed / step):
        reach = _REACH * box[3]
        left, top = origin = np.maximum(box[:2] - reach, 0).astype(int)
        right, bottom = (box[:2] + box[2:] + reach + 1).astype(int)
        near = free[top:bottom, left:right]
        corner = claim(near, tuple(box[2:]), box[:2] - origin, _LEAST_FILL)
        # What is left after the claim lies round the box.
        if corner is not None and near.sum() < _MOST_AROUND * (near.size - box[2] * box[3]):
            yield row, np.append(origin + corner, box[2:]) * step
