"""A YOLO network, run only where the tracker expects people or the picture has changed."""

import hashlib
import logging
from pathlib import Path

import cv2
import numpy as np

from scenegaze.config.vision import OnnxConfig
from scenegaze.geometry.boxes import NO_BOXES, areas, clipped, from_corners, overlaps
from scenegaze.vision import runtime
from scenegaze.vision.background import Background
from scenegaze.vision.detect import layouts, mosaic
from scenegaze.vision.detector import MAX_PEOPLE, Detections
from scenegaze.vision.downloads import YOLOX_NANO
from scenegaze.vision.heads import bodies_under

log = logging.getLogger(__name__)

_GPU_CANVAS = (416, 416)
_CPU_CANVAS = (640, 640)  # the most that the network is given at once, which bounds its memory
_PERSON_PX = {"person": 64, "head": 160}  # how tall people should be on the canvas
_LEAST_SCORE = 0.25
_NMS_IOU = 0.45
# The whole frame is swept for people who do not move: every few seconds, and sooner in a crowd,
# once its tiles have cost several sweeps. A sweep's zoom suits the smaller of the tracked people.
_SWEEP_S, _SWEEP_COSTS = 8.0, 6
_SWEEP_SIDE_PX, _SWEEP_PERSON_SHARE = 416, 0.75  # the least long side, and a share of _PERSON_PX


def any_size(graph: bytes) -> bytes:
    """The pinned graph without its declared tensor shapes, so that it takes any multiple of 32.

    The declarations end the file. In each, the shape is protobuf field 2, after the element type;
    renumbered to the unused field 15, it is skipped."""
    start = graph.rindex(b"\n\x06images")
    return graph[:start] + graph[start:].replace(b"\x08\x01\x12", b"\x08\x01\x7a")


class YoloDetector:
    interval_s, background_s = 0.23, 0.0

    def __init__(
        self,
        config: OnnxConfig,
        model_folder: Path,
        threads: int,
        canvas: tuple[int, int] = _CPU_CANVAS,
    ) -> None:
        self._config, self.name = config, "yolox-nano"
        graph = Path(config.model).read_bytes() if config.model else YOLOX_NANO.read(model_folder)
        on_cpu = runtime.installed(config.providers)[0] == "cpu"
        # A GPU tunes its kernels anew for each shape, so there the size stays fixed.
        graph = any_size(graph) if on_cpu and not config.model else graph
        name = config.model or self.name
        self._network = runtime.Network(
            graph, name, config.providers, threads, gpu_size=_GPU_CANVAS
        )
        self._fixed = self._network.size or (None if on_cpu else _GPU_CANVAS)
        trial_size = (self._fixed or _GPU_CANVAS) if config.model else None
        self._export = layouts.Export(self._network, config.class_id, trial_size)
        if config.model:
            digest = hashlib.sha256(graph).hexdigest()[:12]
            self.name = f"{self._export.layout}-{config.finds}-{config.class_id}-{digest}"
        self._canvas = self._fixed or canvas
        self._swept_t, self._tiled_area = -np.inf, 0
        self.provider = self._network.provider

    def detect(
        self, t: float, frame: np.ndarray, background: Background, expected: np.ndarray
    ) -> Detections:
        size, person_px = background.size, _PERSON_PX[self._config.finds]
        blobs = background.blobs()
        unexplained = overlaps(blobs, expected).sum(1) < 0.6 * areas(blobs)
        wanted = clipped(np.concatenate([expected, blobs[unexplained][:MAX_PEOPLE]]), size)
        wanted = wanted[wanted[:, 2:].min(1) >= 2]
        plans, zoom = [], _SWEEP_SIDE_PX / max(size)
        if len(wanted):
            plans = mosaic.around(wanted, size, self._canvas, bool(self._fixed), person_px)
        if len(expected):
            small_px = np.sort(expected[:, 3])[len(expected) // 10]
            zoom = max(zoom, min(1, _SWEEP_PERSON_SHARE * person_px / small_px))
        self._tiled_area += mosaic.area(plans)
        spent = self._tiled_area >= _SWEEP_COSTS * zoom**2 * size[0] * size[1]
        if background.is_new or spent or t - self._swept_t >= _SWEEP_S:
            plans += self._covering(size, zoom)
            self._swept_t, self._tiled_area = t, 0
        return self._search(frame, plans, _LEAST_SCORE)

    def find_people(
        self, picture: np.ndarray, zoom: float = 1.0, least_score: float = _LEAST_SCORE
    ) -> Detections:
        return self._search(picture, self._covering(picture.shape[1::-1], zoom), least_score)

    def _covering(self, size: tuple[int, ...], zoom: float) -> list[mosaic.Mosaic]:
        plans = mosaic.cover((size[0], size[1]), zoom, self._canvas)
        if len(plans) > 1:  # someone large may be whole in no part
            whole_zoom = min(self._canvas[0] / size[0], self._canvas[1] / size[1])
            plans += mosaic.cover((size[0], size[1]), whole_zoom, self._canvas)
        return plans

    def _search(self, frame: np.ndarray, plans: list[mosaic.Mosaic], least: float) -> Detections:
        size, boxes, scores = (frame.shape[1], frame.shape[0]), [NO_BOXES], [np.empty(0)]
        for plan in plans:
            ltrb, score = self._export(plan.draw(frame, self._fixed or plan.size), least)
            ltrb, whole = plan.to_frame(ltrb, size)
            boxes.append(from_corners(ltrb[whole]))
            scores.append(score[whole])
        box, score = np.concatenate(boxes), np.concatenate(scores)
        kept = np.array(cv2.dnn.NMSBoxes(box.tolist(), score.tolist(), 0, _NMS_IOU), int)
        box = bodies_under(box[kept]) if self._config.finds == "head" else box[kept]
        return Detections(clipped(box, size), score[kept])
