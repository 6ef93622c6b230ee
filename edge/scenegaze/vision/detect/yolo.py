"""A YOLO network, run only where the tracker expects people or the picture has changed."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from scenegaze.config.vision import OnnxConfig
from scenegaze.geometry.boxes import NO_BOXES, areas, clipped, from_corners, overlaps
from scenegaze.vision import runtime
from scenegaze.vision.background import Background
from scenegaze.vision.detect import clutter, layouts, mosaic
from scenegaze.vision.detector import Detections
from scenegaze.vision.downloads import YOLOX_NANO
from scenegaze.vision.heads import bodies_under

log = logging.getLogger(__name__)

_CANVAS = (416, 416)  # the most that a network of any size is given at once
_PERSON_PX = {"person": 64, "head": 160}  # how tall people should be on it
_SWEEP_S = 8.0  # how often the whole frame is searched, for people who were there all along
_NMS_IOU = 0.45


def any_size(graph: bytes) -> bytes:
    """The pinned graph without its declared tensor shapes, so that it takes any multiple of 32.

    The declarations end the file. In each, the shape is protobuf field 2, after the element type;
    renumbered to the unused field 15, it is skipped."""
    start = graph.rindex(b"\n\x06images")
    return graph[:start] + graph[start:].replace(b"\x08\x01\x12", b"\x08\x01\x7a")


class YoloDetector:
    interval_s = 0.23
    misses_still = True

    def __init__(self, config: OnnxConfig, model_folder: Path, threads: int) -> None:
        self._config, self.name = config, "yolox-nano"
        graph = Path(config.model).read_bytes() if config.model else YOLOX_NANO.read(model_folder)
        on_cpu = runtime.installed(config.providers)[0] == "cpu"
        # A GPU tunes its kernels anew for each shape, so there the size stays fixed.
        graph = any_size(graph) if on_cpu and not config.model else graph
        name = config.model or self.name
        self._network = runtime.Network(graph, name, config.providers, threads, gpu_size=_CANVAS)
        self._fixed = self._network.size or (None if on_cpu else _CANVAS)
        trial_size = (self._fixed or _CANVAS) if config.model else None
        self._export = layouts.Export(self._network, config.class_id, trial_size)
        if config.model:
            digest = hashlib.sha256(graph).hexdigest()[:12]
            self.name = f"{self._export.layout}-{config.finds}-{config.class_id}-{digest}"
        self._swept_t, self._trials = -np.inf, clutter.Trials()
        log.info("detecting with %s on the %s provider", self.name, self._network.provider)

    def detect(
        self, t: float, frame: np.ndarray, background: Background, expected: np.ndarray
    ) -> Detections:
        size, canvas = background.size, self._fixed or _CANVAS
        blobs = background.blobs()
        unexplained = overlaps(blobs, expected).sum(1) < 0.6 * areas(blobs)
        wanted = clipped(np.concatenate([expected, blobs[unexplained]]), size)
        wanted = wanted[wanted[:, 2:].min(1) >= 2]
        found = []
        if len(wanted):
            person_px = _PERSON_PX[self._config.finds]
            plan = mosaic.around(wanted, size, canvas, bool(self._fixed), person_px)
            overlooked = areas(blobs[unexplained]).sum() / max(areas(blobs).sum(), 1)
            tiles = plan.draw(frame, self._fixed or plan.size)

            def search(fading: bool) -> Detections:
                shown = clutter.faded(tiles, plan, background, expected) if fading else tiles
                return self._search(shown, plan, size)

            found.append(self._either_way(t, search, overlooked))
        if background.is_new or t - self._swept_t >= _SWEEP_S:
            whole = mosaic.whole_frame(size, canvas)
            found.append(self._search(whole.draw(frame, self._fixed or whole.size), whole, size))
            self._swept_t = t
        if not found:
            return Detections(NO_BOXES, np.empty(0))
        box, score = _distinct(*found)
        box = bodies_under(box) if self._config.finds == "head" else box
        return Detections(clipped(box, size), score)

    def find_people(self, picture: np.ndarray) -> Detections:
        size = picture.shape[1], picture.shape[0]
        whole = mosaic.whole_frame(size, self._fixed or _CANVAS)
        return _distinct(self._search(whole.draw(picture, self._fixed or whole.size), whole, size))

    def _either_way(
        self, t: float, search: Callable[[bool], Detections], overlooked: float
    ) -> Detections:
        trials = self._trials
        if not trials.due(t, overlooked):
            return search(trials.fading)
        both = search(False), search(True)
        trials.add(t, *(float(_distinct(way).score.sum()) for way in both))
        return both[trials.fading]

    def _search(self, canvas: np.ndarray, plan: mosaic.Mosaic, size: tuple[int, int]) -> Detections:
        ltrb, score = self._export(canvas)
        ltrb, whole = plan.to_frame(ltrb, size)
        return Detections(from_corners(ltrb[whole]), score[whole])


def _distinct(*found: Detections) -> Detections:
    box, score = (np.concatenate(part) for part in zip(*found, strict=True))
    keep = np.array(cv2.dnn.NMSBoxes(box.tolist(), score.tolist(), 0, _NMS_IOU), int)
    return Detections(box[keep], score[keep])
