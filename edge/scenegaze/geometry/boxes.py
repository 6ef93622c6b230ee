"""Boxes are (N, 4) arrays of left, top, width and height, in pixels."""

import numpy as np

NO_BOXES = np.empty((0, 4))
_EDGE_PX = 3  # detectors end a cut-off box about this close to the frame's edge
_SQUAT = 2.0  # a whole person's box is about 2.9 widths tall
_EDGE = 0.06  # of its height: the box of someone who fills the picture can stop short of the edge


def corners(box: np.ndarray) -> np.ndarray:
    """As left, top, right and bottom."""
    return np.concatenate([box[:, :2], box[:, :2] + box[:, 2:]], 1)


def from_corners(ltrb: np.ndarray) -> np.ndarray:
    return np.concatenate([ltrb[:, :2], ltrb[:, 2:] - ltrb[:, :2]], 1)


def centres(box: np.ndarray) -> np.ndarray:
    return box[:, :2] + box[:, 2:] / 2


def areas(box: np.ndarray) -> np.ndarray:
    return box[:, 2] * box[:, 3]


def padded(box: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """Grown on every side by (N, 2) margins in x and y."""
    return np.concatenate([box[:, :2] - margin, box[:, 2:] + 2 * margin], 1)


def clipped(box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return from_corners(np.minimum(np.maximum(corners(box), 0), size + size))


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(A, B) areas of intersection."""
    low = np.maximum(a[:, None, :2], b[:, :2])
    sides = np.maximum(np.minimum((a[:, :2] + a[:, 2:])[:, None], b[:, :2] + b[:, 2:]) - low, 0)
    return sides[..., 0] * sides[..., 1]


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shared = overlaps(a, b)
    return shared / (areas(a)[:, None] + areas(b) - shared + 1e-9)


def cut_off(box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(N, 4) whether each box reaches the frame's left, top, right and bottom edge."""
    slack = _EDGE_PX + 0.01 * box[:, 3:]
    return np.concatenate([box[:, :2] < slack, box[:, :2] + box[:, 2:] > size - slack], 1)


def legs_cut_off(box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(N,) whether the picture's lower edge cuts each person off at the hips or higher."""
    _, top, width, height = box.T
    return (top + (1 + _EDGE) * height > size[1]) & (height < _SQUAT * width)
