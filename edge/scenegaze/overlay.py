"""Draws records on their frames, and writes them as a video."""

from pathlib import Path

import cv2
import numpy as np

from scenegaze.angles import WALKING_MPS
from scenegaze.errors import require
from scenegaze.records import Frame, Person

_WALKING, _STANDING, _UNKNOWN = (60, 220, 255), (255, 200, 40), (200, 200, 200)  # BGR
_SQUASH = 0.6  # cones lie level with the floor, so they are foreshortened
_SHIFT = 4  # fractional bits of drawing coordinates


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.round(points * (1 << _SHIFT)).astype(np.int32)


def _ray(person: Person, yaw_deg: np.ndarray, reach: float) -> np.ndarray:
    """Points `reach` head heights from the head's centre. Toward the camera is down."""
    x, y, w, h = person.head
    yaw = np.radians(yaw_deg)
    direction = np.column_stack([np.sin(yaw), _SQUASH * np.cos(yaw)])
    return (x + w / 2, y + h / 2) + direction * reach * h


def draw(frame: np.ndarray, record: Frame) -> np.ndarray:
    """An arrow for each direction, in a cone that holds the truth 80% of the time."""
    cones, weight = frame.copy(), max(1, round(frame.shape[0] / 500))
    colours = [
        _UNKNOWN
        if p.yaw_deg is None
        else _WALKING
        if (p.speed_mps or 0) > WALKING_MPS
        else _STANDING
        for p in record.people
    ]
    for person, colour in zip(record.people, colours, strict=True):
        if person.yaw_deg is not None and person.interval_deg is not None:
            arc = person.yaw_deg + np.linspace(-1, 1, 25) * person.interval_deg
            outline = np.concatenate([_ray(person, arc, 3.2), _ray(person, arc[::-1], 0.9)])
            cv2.fillPoly(cones, [_fixed(outline)], colour, cv2.LINE_AA, _SHIFT)
    out = cv2.addWeighted(frame, 0.65, cones, 0.35, 0)
    for person, colour in zip(record.people, colours, strict=True):
        x, y, w, h = person.head
        cv2.rectangle(out, [round(v) for v in (x - 1, y - 1, w + 2, h + 2)], colour, weight)
        if person.yaw_deg is not None:
            tail, tip = (_fixed(_ray(person, np.array([person.yaw_deg]), r))[0] for r in (0.9, 3.8))
            for shade, width in ((0, 0, 0), 2 * weight + 2), (colour, 2 * weight):
                cv2.arrowedLine(
                    out, tail.tolist(), tip.tolist(), shade, width, cv2.LINE_AA, _SHIFT, 0.2
                )
        x, y, w, h = person.box
        corner = round(x + w / 2) - 6 * weight, min(round(y + h) + 12 * weight, len(out) - 3)
        for shade, at in ((0, 0, 0), (corner[0] + 1, corner[1] + 1)), (colour, corner):
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(out, str(person.id), at, font, 0.45 * weight, shade, weight, cv2.LINE_AA)
    return out


class OverlayVideo:
    """The file is first touched by the first frame, so a refused run leaves an old one alone."""

    def __init__(self, path: Path, fps: float) -> None:
        require(path.suffix.lower() == ".mp4", f"{path}: an overlay's name must end in .mp4")
        self._path, self._fps = path, round(fps, 2)  # MPEG-4's time base ends at 1/65535 s
        self._writer, self._frames = cv2.VideoWriter(), 0

    def write(self, frame: np.ndarray | None, record: Frame) -> None:
        assert frame is not None, "run the pipeline with keep_frames"
        if not self._writer.isOpened():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            codec = cv2.VideoWriter.fourcc(*"mp4v")  # pip's OpenCV cannot write H.264
            name, size = str(self._path.resolve()), frame.shape[1::-1]
            opened = self._writer.open(name, cv2.CAP_FFMPEG, codec, self._fps, size)
            require(opened, f"{self._path} cannot be written; give another place")
        self._writer.write(draw(frame, record))
        self._frames += 1

    def __enter__(self) -> "OverlayVideo":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._writer.release()
        if self._frames and not failure:  # the writer reports no errors of its own
            written = cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG)
            whole = written.get(cv2.CAP_PROP_FRAME_COUNT) == self._frames
            require(whole, f"{self._path} could not be written in full; is the disk full?")
