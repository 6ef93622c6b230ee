"""What the common YOLO exports expect as input, and how their outputs are told apart and read.

    yolox     (1, N, 5 + classes): offsets in a grid cell, log sizes, objectness and classes
    yolov5    the same, with the centre and size in pixels
    yolov8    (1, 4 + classes, N): centre, size and classes
    yolov10   (1, K, 6): corners, score and class of the best K, as end-to-end exports give

A model's name does not tell its layout: YOLOv10 and YOLO26 can be exported as either of the last.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.vision import Layout
from scenegaze.vision.detect.mosaic import FILL, STRIDE

_STRIDES = 8, 16, 32
_MOST_OFFSET_CELLS = 4  # on average; centres in pixels average half the canvas


def encode(canvas: np.ndarray, layout: Layout) -> np.ndarray:
    """YOLOX takes BGR from 0 to 255, and the others RGB from 0 to 1."""
    planes = canvas.transpose(2, 0, 1)[None]
    return planes if layout == "yolox" else planes[:, ::-1] / np.float32(255)


@lru_cache(maxsize=16)
def _cells(width: int, height: int) -> np.ndarray:
    """Column, row and stride of each row of a YOLOX output."""
    grids = []
    for stride in _STRIDES:
        y, x = np.indices((height // stride, width // stride)).reshape(2, -1)
        grids.append(np.column_stack([x, y, np.full_like(x, stride)]))
    return np.concatenate(grids).astype(np.int16)


def _cell_count(width: int, height: int) -> int:
    return sum((width // stride) * (height // stride) for stride in _STRIDES)


def layout_of(output: np.ndarray, size: tuple[int, int]) -> Layout:
    """`output` is the network's for any canvas of this size."""
    if output.ndim == 3:
        raw, cells = np.asarray(output[0], np.float32), _cell_count(*size)
        rows, columns = raw.shape
        # A network of one class also has six columns. Its last is a probability, for every cell.
        if columns == 6 and not (raw[:, 5] % 1).any() and (rows < cells or not raw[:, 5].all()):
            return "yolov10"
        if 4 < rows < columns and raw[:2].mean() > _MOST_OFFSET_CELLS:
            return "yolov8"
        if rows > columns > 5 and raw[:, :2].mean() > _MOST_OFFSET_CELLS:
            return "yolov5"
        if rows == cells and columns > 5:
            return "yolox"
    raise ScenegazeError(
        f"the detector's output, of shape {output.shape}, is not that of a YOLO export; "
        "set another model under [onnx]"
    )


def decode(
    output: np.ndarray, layout: Layout, class_id: int, size: tuple[int, int], least: float
) -> tuple[np.ndarray, np.ndarray]:
    """Corners on the canvas, and scores, of the objects of one class that score over `least`."""
    raw = np.asarray(output[0].T if layout == "yolov8" else output[0], np.float32)
    if layout == "yolov10":
        score = raw[:, 4] * (raw[:, 5] == class_id)
    else:
        classes = raw[:, 4:] if layout == "yolov8" else raw[:, 5:]
        require(
            class_id < classes.shape[1],
            f"the detector's last class is {classes.shape[1] - 1}; check class_id under [onnx]",
        )
        score = classes[:, class_id] * (1 if layout == "yolov8" else raw[:, 4])
    require(
        score.min(initial=0) >= 0 and score.max(initial=0) <= 1,
        f"the detector's scores for class {class_id} are not from 0 to 1; check model and "
        "class_id under [onnx]",
    )
    rows = np.flatnonzero(score > least)
    if layout == "yolov10":
        return raw[rows, :4], score[rows]
    centre, sides = raw[rows, :2], raw[rows, 2:4]
    if layout == "yolox":
        cell = _cells(*size)[rows]
        centre, sides = (centre + cell[:, :2]) * cell[:, 2:], np.exp(sides) * cell[:, 2:]
    return np.concatenate([centre - sides / 2, centre + sides / 2], 1), score[rows]


class Export:
    """A YOLO network of any layout: a canvas goes in, and corners and scores come out.

    With `trial_size`, the network is run once at that size to find its layout. Without, it is
    taken to be YOLOX, which spares the pinned model that time at every start.
    """

    def __init__(
        self,
        network: Callable[[np.ndarray], np.ndarray],
        class_id: int,
        trial_size: tuple[int, int] | None,
    ) -> None:
        self._network, self._class_id = network, class_id
        self.layout: Layout = "yolox"
        self._least_cells = 0
        if trial_size:
            output = network(np.zeros((1, 3, *trial_size[::-1]), np.float32))
            self.layout = layout_of(output, trial_size)
            decode(output, self.layout, class_id, trial_size, 1)  # refuses a wrong class at once
            # An end-to-end export picks its best K cells, and fails on a canvas that has fewer.
            if self.layout == "yolov10":
                self._least_cells = min(output.shape[1], _cell_count(*trial_size))

    def __call__(self, canvas: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
        height, width = canvas.shape[:2]
        while _cell_count(width, height) < self._least_cells:
            height += STRIDE
        if height > len(canvas):
            below = (0, height - len(canvas)), (0, 0), (0, 0)
            canvas = np.pad(canvas, below, constant_values=FILL)
        output = self._network(encode(canvas, self.layout))
        return decode(output, self.layout, self._class_id, (width, height), least)
