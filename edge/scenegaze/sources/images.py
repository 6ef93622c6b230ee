"""Frames from a folder of pictures."""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.limits import MAX_SIDE_PX
from scenegaze.sources.shaping import Shaper
from scenegaze.sources.stored import Lazy, StoredSource
from scenegaze.sources.video import open_file

log = logging.getLogger(__name__)

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_LIMIT = f"of at most {MAX_SIDE_PX} pixels a side"


def read_picture(path: Path) -> np.ndarray | None:
    """None if it is unreadable or too large. Its header is read first, because a small file can
    unpack to gigabytes."""
    try:
        with closing(open_file(path)) as header:
            has_size = header.stream.codec_context.width > 0
    except ScenegazeError:
        return None
    return cv2.imread(str(path)) if has_size else None


class ImageFolder(StoredSource):
    def __init__(self, path: Path, files: list[Path], fps: float | None, shaper: Shaper) -> None:
        if not fps:
            raise ScenegazeError(
                f"the pictures in {path} have no clock; give their rate with --fps"
            )
        super().__init__(path)
        self.fps, self.frames, self.duration_s = fps, len(files), len(files) / fps
        self._unread = self._pictures(files, shaper)

    def _pictures(self, files: list[Path], shaper: Shaper) -> Iterator[Lazy]:
        shape = None
        for count, file in enumerate(files):
            if (t := round(count / self.fps, 6)) < self._from_t:
                continue
            if (frame := read_picture(file)) is None:
                log.warning("%s cannot be read as a picture %s, and is skipped", file, _LIMIT)
                self.dropped += 1
                continue
            shape = shape or frame.shape
            require(frame.shape == shape, f"{file} is not the size of those before it; move it out")
            yield count - self.dropped, t, shaper.shaped(frame).view
        require(
            self.dropped < len(files),
            f"none of the pictures in {self.path} can be read as one {_LIMIT}",
        )
