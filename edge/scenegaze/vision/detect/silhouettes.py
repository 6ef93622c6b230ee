"""Fits people's boxes to the foreground. Lengths are in the background's small pixels."""

import cv2
import numpy as np

_CLAIMED = 0.15  # what foreground still counts for, once it is in someone's box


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
