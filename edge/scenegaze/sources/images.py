"""Frames from a folder of pictures."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import cv2

from scenegaze.base.errors import require
from scenegaze.base.limits import require_size
from scenegaze.sources.source import Take
from scenegaze.sources.stored import StoredSource

log = logging.getLogger(__name__)

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")


def _counted(path: Path) -> list[int | str]:
    """So that 9.jpg comes before 10.jpg."""
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", path.name.lower()))]


class ImageFolder(StoredSource):
    """Yields (seconds from the start, BGR frame) for each picture, in the order of their names."""

    def __init__(self, path: Path, fps: float | None) -> None:
        pictures = (p for p in path.iterdir() if p.suffix.lower() in _SUFFIXES and p.name[0] != ".")
        self._files = sorted(pictures, key=_counted)
        require(self._files, f"{path} holds no pictures; give a folder of JPEG or PNG files")
        require(fps, f"the pictures in {path} have no clock; give their rate with --fps")
        assert fps
        super().__init__(path, fps, len(self._files), len(self._files) / fps)

    def close(self) -> None:
        """No file stays open."""

    def _read_all(self) -> Iterator[tuple[float, Take]]:
        shape = None
        for count, file in enumerate(self._files):
            frame = cv2.imread(str(file))
            if frame is None:
                log.warning("%s cannot be read as a picture, and is skipped", file)
                continue
            require_size(file, (frame.shape[1], frame.shape[0]))
            shape = shape or frame.shape
            require(frame.shape == shape, f"{file} is not the size of those before it; move it out")
            yield round(count / self.fps, 6), frame.view
        require(shape, f"none of the pictures in {self.path} can be read")
