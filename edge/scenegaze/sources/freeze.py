"""Notices a camera that sends one picture over and over.

A sensor's noise makes each of its pictures new. A codec may hide that noise in a still scene, but
not from one key frame to the next. So a picture is frozen when key frames repeat to the last bit
and nothing moves between them.
"""

import math

import cv2
import numpy as np

_FROZEN_S = 5.0
_REPEATED_S = 1.9  # a sound camera may send a JPEG again for a moment
_NEW_KEYS = 3  # in a row end a freeze; a codec's rate control can change one or two
# With no key frames to compare, or of a picture that was never seen alive, there is more doubt.
# This is longer than any camera leaves between key frames.
_DOUBTED_S = 120.0
_ALIVE_PICTURES = 5  # that differ, after which a camera has been seen alive
_CODING_LEVELS = 8  # the most that a patch's mean changes as a codec sharpens a still picture
_PLAIN_LEVELS = 16  # in the dark, or with the lens covered, the noise can be lost
_COMPARE_S = 0.5  # how often movement is looked for while there is no sign of a freeze
_PATCH_PX, _ROW_STEP = 8, 16


class FreezeWatch:
    """One serves all of a camera's connections, so that reopening does not hide a freeze."""

    def __init__(self) -> None:
        self._last = self._key = np.empty(0, np.uint8)
        self._changed_t = self._key_t = -math.inf  # when each of those two first came
        self._moved_t = self._compared_t = -math.inf
        self._pictures = 0
        self._new_keys = _NEW_KEYS  # since a key frame was last repeated

    def is_frozen(self, t: float, frame: np.ndarray, is_key: bool) -> bool:
        # Without the top and the bottom, where a recorder's clock ticks on over a dead picture.
        margin = len(frame) // 8
        rows = frame[margin:-margin:_ROW_STEP].copy()
        if not np.array_equal(rows, self._last):
            self._last, self._changed_t, self._pictures = rows, t, self._pictures + 1
            if self._new_keys < _NEW_KEYS or t - self._compared_t >= _COMPARE_S:
                self._compared_t = t
                if not _is_alike(rows, self._key):
                    self._moved_t, self._new_keys = t, _NEW_KEYS
        if is_key and not np.array_equal(rows, self._key):
            self._key, self._key_t, self._new_keys = rows, t, self._new_keys + 1
        elif is_key and t - max(self._key_t, self._moved_t) > _REPEATED_S:
            self._new_keys = 0
        is_repeated = self._new_keys < _NEW_KEYS and self._pictures >= _ALIVE_PICTURES
        is_sure = is_repeated and t - self._moved_t >= _FROZEN_S
        if not is_sure and t - self._changed_t < _DOUBTED_S:
            return False
        return int(np.ptp(rows[..., 1])) >= _PLAIN_LEVELS


def _is_alike(rows: np.ndarray, others: np.ndarray) -> bool:
    if rows.shape != others.shape:
        return False
    size = rows.shape[1] // _PATCH_PX, len(rows)
    means = [cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (rows, others)]
    return cv2.norm(means[0], means[1], cv2.NORM_INF) <= _CODING_LEVELS
