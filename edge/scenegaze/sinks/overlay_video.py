"""Writes the overlay as a video."""

from pathlib import Path

import cv2

from scenegaze.base.errors import require
from scenegaze.config.schema import Config
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.sinks.overlay import draw


class OverlayVideo:
    """The file is first touched by the first frame, so a refused run leaves an old one alone."""

    def __init__(self, path: Path, fps: float) -> None:
        require(path.suffix.lower() == ".mp4", f"{path}: an overlay's name must end in .mp4")
        self._path, self._fps = path, round(fps, 2)  # MPEG-4's time base ends at 1/65535 s
        self._writer, self._frames = cv2.VideoWriter(), 0

    def write(self, result: FrameResult, config: Config, looking: dict[int, str]) -> None:
        frame = result.picture
        assert frame is not None, "the pipeline must keep its pictures"
        if not self._writer.isOpened():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            codec = cv2.VideoWriter.fourcc(*"mp4v")  # pip's OpenCV cannot write H.264
            name, size = str(self._path.resolve()), frame.shape[1::-1]
            opened = self._writer.open(name, cv2.CAP_FFMPEG, codec, self._fps, size)
            require(opened, f"{self._path} cannot be written; give another place")
        self._writer.write(draw(frame, result.record, config, looking))
        self._frames += 1

    def __enter__(self) -> "OverlayVideo":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._writer.release()
        if self._frames and not failure:  # the writer reports no errors of its own
            written = cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG)
            whole = written.get(cv2.CAP_PROP_FRAME_COUNT) == self._frames
            require(whole, f"{self._path} could not be written in full; is the disk full?")
