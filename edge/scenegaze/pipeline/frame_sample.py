"""Keeps a capped sample of whole frames, from which a finder can be learned."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from scenegaze.config.shapes import Mask
from scenegaze.formats import recording
from scenegaze.vision.masks import outline_px

MOST_BYTES = 200e6  # in one folder
_SHARE_OF_CAP = 0.25  # or this much of max_mb
_SPACING_S = 1.0, 300.0  # at first, and as the cap nears, so that the sample spans many hours


class FrameSample:
    """writer: of its present file, once it has one."""

    def __init__(self, folder: Path, max_mb: float, masks: Sequence[Mask], group: bool) -> None:
        self._folder, self._masks, self._group = folder, masks, group
        self._cap = min(MOST_BYTES, _SHARE_OF_CAP * max_mb * 1e6)
        self._next_t = -math.inf
        self.writer: recording.Writer | None = None

    def add(self, t: float, picture: np.ndarray, header: recording.Header) -> int:
        """Keeps the frame if one is due. Returns the bytes that were written."""
        if t < self._next_t:
            return 0
        files = recording.recording_files(self._folder, recording.FRAMES_SUFFIX)
        used = sum(path.stat().st_size for path in files)
        self._next_t = t + _SPACING_S[0] + _SPACING_S[1] * min(used / self._cap, 1) ** 3 - 0.1
        blanked = picture.copy()
        for mask in self._masks:
            outline = outline_px(mask.polygon, header.view.size).round().astype(np.int32)
            cv2.fillPoly(blanked, [outline], (0, 0, 0))
        jpeg = recording.encode_jpeg(blanked)
        if used + len(jpeg) > self._cap:
            return 0
        if not (self.writer and self.writer.path in files):
            self.close()
            self.writer = recording.Writer(
                self._folder, header, self._group, recording.FRAMES_SUFFIX
            )
        self.writer.append(recording.WholeFrame(t, jpeg))
        return len(jpeg)

    def close(self) -> None:
        if self.writer:
            self.writer.close()
            self.writer = None
