"""Frames and their times, from a video file."""

import logging
import math
import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from scenegaze.base.errors import require
from scenegaze.base.limits import FPS_RANGE, require_size
from scenegaze.sources.source import Take
from scenegaze.sources.stored import StoredSource

log = logging.getLogger(__name__)


def quieten_opencv() -> None:
    """Its errors are reported here instead, and without a camera's password."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # OpenCV 5 moved it


class VideoFile(StoredSource):
    """Yields (seconds from the start, BGR frame) once, for every frame. `fps` overrides the
    file's clock. Each frame is decoded over the one before, so copy any that you keep."""

    def __init__(self, path: Path, fps: float | None = None, threads: int = 1) -> None:
        require(path.is_file(), f"{path} is not a file; give the path of a video")
        quieten_opencv()
        self.path = path
        # An absolute path, so that FFmpeg never takes the name for a URL.
        self._capture = cv2.VideoCapture(
            str(path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, threads]
        )
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # versions differ in their default
        found, self._first = self._capture.read()
        # FFmpeg shows a text file as a film of its letters.
        is_text = self._capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"ansi")
        require(
            found and not is_text,
            f"{path} cannot be read as a video; check that it is whole, or convert it to MP4",
        )
        self.size = self._first.shape[1], self._first.shape[0]
        require_size(path, self.size)
        self._own_clock = fps is None
        self.fps = fps or self._capture.get(cv2.CAP_PROP_FPS)
        require(
            FPS_RANGE[0] <= self.fps <= FPS_RANGE[1],
            f"{path} claims {self.fps:g} frames a second; give the true rate with --fps",
        )
        frames = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))  # only a claim
        super().__init__(path, self.fps, frames, frames / self.fps)

    def close(self) -> None:
        self._capture.release()

    def _read_all(self) -> Iterator[tuple[float, Take]]:
        found, frame, count, t = True, self._first, 0, 0.0
        last_stamp = math.nan
        while found:
            if self._own_clock:
                # Some files' stamps are zero, repeat or jump back; the nominal rate bridges those.
                stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if count:
                    t += stamp - last_stamp if stamp - last_stamp > 1e-3 else 1 / self.fps
                last_stamp = stamp
            else:
                t = count / self.fps
            yield round(t, 6), frame.view
            count += 1
            found, frame = self._capture.read(frame)
        self.close()
        if count < 0.95 * self.frames - 2:
            log.warning(
                "%s ended after %d of the %d frames that it claims; it may be cut short",
                *(self.path, count, self.frames),
            )
