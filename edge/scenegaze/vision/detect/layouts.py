"""What the common YOLO exports expect as input, and how their outputs are read."""

from functools import lru_cache

import numpy as np

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.vision import Layout

MIN_SCORE = 0.3


def encode(canvas: np.ndarray, layout: Layout) -> np.ndarray:
    """YOLOX takes BGR from 0 to 255, and the others RGB from 0 to 1."""
    planes = canvas.transpose(2, 0, 1)[None]
    return planes if layout == "yolox" else planes[:, ::-1] / np.float32(255)


@lru_cache(maxsize=16)
def _cells(width: int, height: int) -> np.ndarray:
    """Column, row and stride of each row of a YOLOX output."""
    grids = []
    for stride in (8, 16, 32):
        y, x = np.indices((height // stride, width // stride)).reshape(2, -1)
        grids.append(np.column_stack([x, y, np.full_like(x, stride)]))
    return np.concatenate(grids).astype(np.int16)


def decode(
    output: np.ndarray, layout: Layout, class_id: int, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Corners on the canvas, and scores, of the likely objects of one class.

    yolox: (1, N, 5 + classes) of offsets in a grid cell, log sizes, objectness and classes.
    yolov5: the same, with the centre and size in pixels.
    yolov8: (1, 4 + classes, N) of centre, size and classes.
    yolov10: (1, N, 6) of corners, score and class.
    """
    raw = np.asarray(output[0], np.float32) if output.ndim == 3 else np.empty((0, 0))
    raw = raw.T if layout == "yolov8" else raw
    first_class = 4 if layout == "yolov8" else 5
    fits = raw.shape[1] == 6 if layout == "yolov10" else raw.shape[1] > first_class + class_id
    if fits and layout == "yolov10":
        score = raw[:, 4] * (raw[:, 5] == class_id)
        fits = not (raw[:, 5] % 1).any()
    elif fits:
        score = raw[:, first_class + class_id] * (1 if layout == "yolov8" else raw[:, 4])
    if fits and layout == "yolox":  # its offsets are a few cells, never pixels
        fits = len(raw) == len(_cells(*size)) and raw[:, :2].mean() < 4
    elif fits and layout != "yolov10":
        fits = len(raw) > 0 and raw[:, :2].mean() > 4 and 0 < raw[:, -1].max() <= 1
    if not fits or not 0 <= score.max(initial=0) <= 1:
        raise ScenegazeError(
            f"the detector's output, of shape {output.shape}, is not that of layout {layout} with "
            f"class {class_id}; check layout and class_id under [onnx]"
        )
    rows = np.flatnonzero(score > MIN_SCORE)
    if layout == "yolov10":
        return raw[rows, :4], score[rows]
    centre, sides = raw[rows, :2], raw[rows, 2:4]
    if layout == "yolox":
        cell = _cells(*size)[rows]
        centre, sides = (centre + cell[:, :2]) * cell[:, 2:], np.exp(sides) * cell[:, 2:]
    return np.concatenate([centre - sides / 2, centre + sides / 2], 1), score[rows]
