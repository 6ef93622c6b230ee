"""What one would assemble instead: YOLOX-nano on every frame, ByteTrack, FSA-Net on every head."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
import supervision
from trackers import ByteTrackTracker

from scenegaze.records import Frame, Person
from scenegaze.vision.detect import layouts, mosaic
from scenegaze.vision.runtime import Network

SIDE = (416, 416)


def network(path: Path) -> Network:
    return Network(path.read_bytes(), path.name, ["cpu"], threads=1)


class Peer:
    def __init__(self, models: Path, fps: float) -> None:
        self._detector = network(models / "yolox_nano.onnx")
        self._pose = network(models / "peers" / "fsanet_1x1.onnx")
        self._tracker = ByteTrackTracker(
            frame_rate=fps, track_activation_threshold=0.6, high_conf_det_threshold=0.5
        )

    def run(self, frames: Iterable[tuple[float, np.ndarray]]) -> Iterator[Frame]:
        for index, (t, frame) in enumerate(frames):
            size = frame.shape[1], frame.shape[0]
            plan = mosaic.cover(size, SIDE[0] / max(size), SIDE)[0]
            output = self._detector(layouts.encode(plan.draw(frame, SIDE), "yolox"))
            ltrb, score = layouts.decode(output, "yolox", 0, SIDE, 0.3)
            found = supervision.Detections(
                ltrb * max(size) / SIDE[0], confidence=score, class_id=np.zeros(len(score), int)
            )
            tracked = self._tracker.update(found.with_nms(0.45))
            people = []
            for corners, who in zip(tracked.xyxy.tolist(), tracked.tracker_id, strict=True):
                if who >= 0:
                    people.append(self._person(frame, int(who), *corners))
            yield Frame(index, t, people)

    def _person(self, frame: np.ndarray, who: int, *corners: float) -> Person:
        left, top, right, bottom = corners
        height = bottom - top
        side, (x, y) = max(4, int(height / 4)), ((left + right) / 2, top + 0.09 * height)
        crop = cv2.getRectSubPix(frame, (side, side), (x, y))
        self._pose(cv2.dnn.blobFromImage(crop, 1 / 128, (64, 64), (127.5,) * 3))
        head = x - side / 2, y - side / 2, side, side
        return Person(who, (left, top, right - left, height), head)
