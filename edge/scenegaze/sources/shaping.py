"""Gives every source's pictures their true shape and way up."""

import cv2
import numpy as np

from scenegaze.base.limits import require_size
from scenegaze.config.source import PictureConfig

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_SAME_SHAPE = 0.02  # a smaller share is not worth stretching for


class Shaper:
    """Pictures keep the size of the first. With `may_reshape`, one of another shape sets a new
    size instead, so that it is not squeezed. `name` begins the refusal of a size."""

    def __init__(self, name: object, picture: PictureConfig, may_reshape: bool = False) -> None:
        self._name, self._picture, self._may_reshape = name, picture, may_reshape
        self._aspect = picture.width_over_height
        self.size = 0, 0
        self._untouched: object = None  # the shape and tags of pictures that need nothing done

    def shaped(
        self, frame: np.ndarray, pixel_aspect: float = 1, turn_deg: int = 0, mirrored: bool = False
    ) -> np.ndarray:
        """The last three are the stream's own tags: a pixel's width over its height, a clockwise
        turn, and a mirroring that follows the turn."""
        given, kind = frame, (frame.shape, frame.strides, pixel_aspect, turn_deg, mirrored)
        if kind == self._untouched:
            return frame
        turn_deg = (turn_deg + int(self._picture.rotate_deg) * (-1 if mirrored else 1)) % 360
        if turn_deg:
            frame = cv2.rotate(frame, _TURNS[turn_deg])
        if mirrored != self._picture.mirror:
            frame = cv2.flip(frame, 1)
        height, width = frame.shape[:2]
        aspect = self._aspect or width / height * pixel_aspect ** (-1 if turn_deg % 180 else 1)
        if not self.size[0] or (self._may_reshape and not _has_shape(self.size, aspect)):
            size = width, height
            if not _has_shape(size, aspect):  # a side only ever grows, so no detail is lost
                size = max(width, round(height * aspect)), max(height, round(width / aspect))
            require_size(self._name, size)
            self.size = size
        if (width, height) != self.size:
            frame = cv2.resize(frame, self.size)
        frame = np.ascontiguousarray(frame)
        self._untouched = kind if frame is given else None
        return frame


def _has_shape(size: tuple[int, int], aspect: float) -> bool:
    return abs(size[0] / size[1] / aspect - 1) < _SAME_SHAPE
