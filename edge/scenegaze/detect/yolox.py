"""YOLOX-nano, run only where the tracker expects people or the picture has changed."""

from functools import lru_cache

import cv2
import numpy as np

from scenegaze.background import Background
from scenegaze.boxes import NO_BOXES, areas, clipped, from_corners, overlaps
from scenegaze.detect import mosaic
from scenegaze.detect.base import Detections
from scenegaze.detect.runtime import Network

_TRAINED_PX = 416
_SWEEP_S = 8.0  # how often the whole frame is searched, for people who were there all along
_MIN_SCORE = 0.2
_NMS_IOU = 0.5


def any_size(graph: bytes) -> bytes:
    """The pinned graph without its declared tensor shapes, so that it takes any multiple of 32.

    The declarations end the file. In each, the shape is protobuf field 2, after the element type;
    renumbered to the unused field 15, it is skipped."""
    start = graph.rindex(b"\n\x06images")
    return graph[:start] + graph[start:].replace(b"\x08\x01\x12", b"\x08\x01\x7a")


@lru_cache(maxsize=64)
def _cells(width: int, height: int) -> np.ndarray:
    """Column, row and stride of each row of the network's output."""
    grids = []
    for stride in (8, 16, 32):
        y, x = np.indices((height // stride, width // stride)).reshape(2, -1)
        grids.append(np.column_stack([x, y, np.full_like(x, stride)]))
    return np.concatenate(grids).astype(np.int16)


class YoloxDetector:
    name = "yolox-nano"
    interval_s = 0.19

    def __init__(self, graph: bytes, threads: int) -> None:
        self._network = Network(any_size(graph), threads)
        self._swept_t = -np.inf

    def detect(
        self, t: float, frame: np.ndarray, background: Background, expected: np.ndarray
    ) -> Detections:
        blobs = background.blobs()
        unexplained = overlaps(blobs, expected).sum(1) < 0.6 * areas(blobs)
        wanted = clipped(np.concatenate([expected, blobs[unexplained]]), background.size)
        wanted = wanted[wanted[:, 2:].min(1) >= 2]
        plans = [mosaic.around(wanted, background.size, _TRAINED_PX**2)] if len(wanted) else []
        if background.is_new or t - self._swept_t >= _SWEEP_S:
            plans.append(mosaic.whole_frame(background.size, (_TRAINED_PX, _TRAINED_PX)))
            self._swept_t = t
        if not plans:
            return Detections(NO_BOXES, np.empty(0))
        found = [self._search(frame, plan, background.size) for plan in plans]
        box, score = (np.concatenate(part) for part in zip(*found, strict=True))
        keep = np.array(cv2.dnn.NMSBoxes(box.tolist(), score.tolist(), 0, _NMS_IOU), int)
        return Detections(box[keep], score[keep])

    def _search(self, frame: np.ndarray, plan: mosaic.Mosaic, size: tuple[int, int]) -> Detections:
        raw = self._network(plan.draw(frame).transpose(2, 0, 1)[None].astype(np.float32, "C"))[0]
        score = raw[:, 4] * raw[:, 5]  # an object, and a person
        rows = np.flatnonzero(score > _MIN_SCORE)
        cell = _cells(*plan.size)[rows]
        centre = (raw[rows, :2] + cell[:, :2]) * cell[:, 2:]
        half = np.exp(raw[rows, 2:4]) * cell[:, 2:] / 2
        ltrb, whole = plan.to_frame(np.concatenate([centre - half, centre + half], 1), size)
        return Detections(clipped(from_corners(ltrb[whole]), size), score[rows][whole])
