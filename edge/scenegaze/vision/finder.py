"""A scene's own finder: a small network that marks heads, and gives each one's person a box.

For every cell of 8x8 pixels it gives a logit for each quarter, that a head's centre is there, and
then the numbers of `encode_people` for that head.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from scenegaze.base.errors import require
from scenegaze.geometry.boxes import centres, clipped
from scenegaze.vision import _vision
from scenegaze.vision.convnet import ConvNet
from scenegaze.vision.detector import MAX_PEOPLE, START_SCORE, Detections
from scenegaze.vision.heads import head_boxes

CELL_PX, SIDE_STEP_PX, MAX_PIXELS = 8, 16, 2_200_000
QUARTERS, NUMBERS, MAPS = 4, 5, 16  # onnxruntime is fastest on a multiple of eight maps
_MOST_PRODUCTS = 2000  # for each pixel
_USUAL_HEAD_PX, _USUAL_SIDES = 12.0, (2.5, 6.0)  # a head's height, and a person's box in heads
_BELOW_THRESHOLD = 1.15  # in logits: how much weaker a head may be that continues a track
_SAME_BODY_IOU = 0.5
_GAIN_SLACK, _MOST_GAIN = 0.1, 4.0


def encode_people(head: np.ndarray, box: np.ndarray) -> np.ndarray:
    """(N, 5): the head's log height, and in heads, where the box's top is and its log sides."""
    height = head[:, 3:]
    top = np.column_stack([centres(box)[:, 0], box[:, 1]])
    sides = np.log(box[:, 2:] / height / _USUAL_SIDES)
    return np.hstack([np.log(height / _USUAL_HEAD_PX), (top - centres(head)) / height, sides])


def _decode_people(centre: np.ndarray, numbers: np.ndarray, zoom: float) -> tuple[np.ndarray, ...]:
    numbers = numbers.clip(-4, 4)
    height = np.exp(numbers[:, :1]) * (_USUAL_HEAD_PX * zoom)
    sides = np.exp(numbers[:, 3:]) * height * _USUAL_SIDES
    corner = centre + numbers[:, 1:3] * height - sides * (0.5, 0)
    return head_boxes(centre, height[:, 0]), np.concatenate([corner, sides], 1)


def brightness(frame: np.ndarray) -> float:
    return float(frame[::16, ::16, 1].mean()) + 1


def at_brightness(picture: np.ndarray, wanted: float) -> np.ndarray:
    gain = min(wanted / brightness(picture), _MOST_GAIN)
    return cv2.convertScaleAbs(picture, alpha=gain) if abs(gain - 1) > _GAIN_SLACK else picture


def resized(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """By halves while it can, which is quick and does not alias."""
    while frame.shape[1] >= 3 * size[0]:
        frame = cv2.resize(frame, None, fx=0.5, fy=0.5)
    return frame if frame.shape[1::-1] == size else cv2.resize(frame, size)


@dataclass(frozen=True, eq=False)
class Finder:
    """size, brightness: what frames are scaled to. threshold: the logit that starts a track."""

    net: ConvNet
    size: tuple[int, int]
    brightness: float
    threshold: float = 0.0

    def __post_init__(self) -> None:
        width, height = self.size
        require(
            all(side > 0 and side % SIDE_STEP_PX == 0 for side in self.size)
            and width * height <= MAX_PIXELS
            and 1 <= self.brightness <= 256
            and abs(self.threshold) < 10,
            "the finder's settings are out of range",
        )
        maps = height // CELL_PX, width // CELL_PX, MAPS
        self.net.require_shapes((height, width, 3), maps, _MOST_PRODUCTS * width * height)


class FinderRunner:
    def __init__(self, finder: Finder, threads: int = 1) -> None:
        from scenegaze.vision.runtime import ConvNetRunner  # onnxruntime is slow to load

        self._finder = finder
        self._network = ConvNetRunner(finder.net, *finder.size[::-1], threads)
        self._rows = np.empty((2 * MAX_PEOPLE, 3 + NUMBERS))

    def find(self, frame: np.ndarray) -> Detections:
        """A head at the finder's threshold scores START_SCORE."""
        finder, size = self._finder, (frame.shape[1], frame.shape[0])
        maps = self._network(at_brightness(resized(frame, finder.size), finder.brightness)[None])[0]
        rows = self._rows[: _vision.peaks(maps, finder.threshold - _BELOW_THRESHOLD, self._rows)]
        rows = rows[np.isfinite(rows).all(1)]
        zoom = size[0] / finder.size[0], size[1] / finder.size[1]
        centre = (rows[:, :2] + 0.5) * zoom * (CELL_PX / 2)
        head, box = _decode_people(centre, rows[:, 3:], math.sqrt(zoom[0] * zoom[1]))
        odds = np.exp(finder.threshold - rows[:, 2]) * (1 / START_SCORE - 1)
        return _distinct(Detections(clipped(box, size), 1 / (1 + odds), head))


def _distinct(found: Detections) -> Detections:
    """One body has one head, though a poster's face may be just above it."""
    kept = cv2.dnn.NMSBoxes(found.box.tolist(), found.score.tolist(), 0, _SAME_BODY_IOU)
    return found.take(np.array(kept, int))
