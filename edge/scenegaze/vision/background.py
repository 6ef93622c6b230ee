"""The scene without its people, and what differs from it now."""

import cv2
import numpy as np

from scenegaze.geometry.boxes import corners, padded
from scenegaze.vision import _vision

_SMALL_PIXELS = 56_000  # change is looked for in a copy of about this size
_MOST_STEP = 6  # or in a larger one, in which a person of 40 pixels still shows
_LARGE_PIXELS = 1_500_000
_REFRESH_S = 0.5
_ABSORB_S = 2.0  # a change that lies still for this long, and is nobody, joins the background
_UPHEAVAL = 0.6  # when this much of the rest changes at once, the light or the camera has changed


class Background:
    """Never learns what is under a tracked person, so people who stop do not fade into it.

    image: the background at full size, or half that for large frames. The rest is `step` times
    smaller than a frame:
    small, now: the background and the latest frame.
    foreground, moving: 255 where that frame differs from the background, and from the one before.
    known: 255 where the background has been seen with nobody in front of it.
    """

    def __init__(self, frame: np.ndarray) -> None:
        height, width = frame.shape[:2]
        self.size = width, height
        self.step = min(max(1, round((width * height / _SMALL_PIXELS) ** 0.5)), _MOST_STEP)
        self.t = -np.inf  # of the frame last compared
        self.now = self._shrink(frame)
        self._is_large = width * height > _LARGE_PIXELS
        self._start(frame)

    def _shrink(self, frame: np.ndarray) -> np.ndarray:
        return cv2.resize(frame, (self.size[0] // self.step, self.size[1] // self.step))

    def _detailed(self, frame: np.ndarray) -> np.ndarray:
        return cv2.resize(frame, None, fx=0.5, fy=0.5) if self._is_large else frame

    def _start(self, frame: np.ndarray) -> None:
        self.image, self.small = self._detailed(frame).copy(), self.now.copy()
        self.known, self.foreground, self.moving, self._still_refreshes, self._stirred = np.zeros(
            (5, *self.now.shape[:2]), np.uint8
        )
        self._refreshed_t = -np.inf
        self.is_new = True

    def compare(self, t: float, frame: np.ndarray) -> None:
        self.t = t
        before, self.now = self.now, self._shrink(frame)
        # A camera's exposure drifts as people come and go; the median pixel is background.
        sample = np.s_[::8, ::8, 1]
        gain = float(np.median((self.now[sample] + 4.0) / (self.small[sample] + 4.0)))
        expected = cv2.convertScaleAbs(self.small, alpha=gain) if 0.5 < gain < 2 else self.small
        _vision.compare(self.now, before, expected, self.moving, self.foreground)
        self._stirred |= self.moving
        self.foreground = cv2.medianBlur(self.foreground, 3)

    def learn(self, t: float, frame: np.ndarray, people: np.ndarray) -> None:
        """Takes in the frame last compared, except round the boxes of `people`."""
        if t - self._refreshed_t < _REFRESH_S:
            return
        self._refreshed_t, self.is_new = t, False
        free = np.full_like(self.known, 255)
        covered = corners(padded(people, 0.12 * people[:, [3, 3]])) / self.step
        for left, top, right, bottom in np.maximum(covered, 0).astype(int).tolist():
            free[top : bottom + 1, left : right + 1] = 0
        if cv2.countNonZero(self.foreground & free) > _UPHEAVAL * cv2.countNonZero(free):
            self._start(frame)
            return
        self._still_refreshes = (self._still_refreshes.clip(max=254) + 1) & ~self._stirred
        self._stirred[:] = 0
        settled = (self._still_refreshes >= _ABSORB_S / _REFRESH_S) * np.uint8(255)
        unchanged = cv2.bitwise_not(cv2.dilate(self.foreground, np.ones((3, 3))))
        take = free & (unchanged | settled | ~self.known)
        self.known |= take
        cv2.copyTo(self.now, take, self.small)
        take = cv2.resize(take, self.image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        cv2.copyTo(self._detailed(frame), take, self.image)

    def blobs(self) -> np.ndarray:
        """Boxes, in the frame's pixels, round each patch of foreground."""
        joined = cv2.morphologyEx(self.foreground, cv2.MORPH_CLOSE, np.ones((5, 3), np.uint8))
        outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        found = np.array([cv2.boundingRect(outline) for outline in outlines], float).reshape(-1, 4)
        return found[found[:, 3] >= 5] * self.step
