"""Whether a picture has colour, apart from any overlay or tint that the camera adds."""

import cv2
import numpy as np

# The least share of the picture that must have colour: after a sample in colour, and after a grey
# one. The gap keeps the state from flickering at dusk. Seven real clips had colour in over half
# of the picture by day, and in under 0.15 when made grey, tinted and lettered.
_SCENE_SHARES = 0.2, 0.24
_PASSER_SHARES = 0.001, 0.004
_FAINT_CHROMA, _CLEAR_CHROMA = 1.5, 5.0  # in levels of Cr and Cb
_CAST_ERROR = 0.15  # how far a tint may stray from the fit, as a share of its strength
_MID_TONES = 40, 220  # the fit is poor in shadows, and a tinted highlight is clipped to another hue
_MEDIAN_STEP = 7  # the fit starts from the median of one pixel in this many


def _chroma_beyond_cast(thumb: np.ndarray) -> np.ndarray:
    """How far the colour is from the camera's cast, in levels, at half the thumbnail's size.

    Under infrared a camera may tint everything, by an amount that varies smoothly with brightness
    and from the centre outwards. That tint is fitted, robustly so that lettering does not pull it.
    """
    half = cv2.resize(thumb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    pixels = cv2.cvtColor(half.astype(np.float32), cv2.COLOR_BGR2YCrCb).reshape(-1, 3)
    light, chroma = pixels[:, 0] / 255, pixels[:, 1:] - 0.5  # in floats, 0.5 is no colour
    y, x = (np.linspace(-1, 1, n) ** 2 for n in half.shape[:2])
    outwards = (y[:, None] + x).ravel()
    terms = np.array([light**0, light, light**2, outwards, light * outwards])
    cast = np.median(chroma[::_MEDIAN_STEP], axis=0)
    for _ in range(2):
        weighted = terms / (1 + np.hypot(*(chroma - cast).T) ** 2)
        normal = weighted @ terms.T + 1e-6 * np.eye(len(terms))
        cast = terms.T @ np.linalg.solve(normal, weighted @ chroma)
    beyond = np.hypot(*(chroma - cast).T) - _CAST_ERROR * np.hypot(*cast.T)
    return beyond.reshape(half.shape[:2])


def has_colour(thumb: np.ndarray, background: np.ndarray, was_grey: bool) -> bool:
    """Whether much of the scene has colour, or else something that passes through it has.

    A camera's overlay is neither: it is small, and it is in the `background` too.
    """
    chroma = _chroma_beyond_cast(thumb)
    if np.mean(chroma > _FAINT_CHROMA) >= _SCENE_SHARES[was_grey]:
        return True
    empty = cv2.resize(background, thumb.shape[1::-1], interpolation=cv2.INTER_AREA)
    fixed = (_chroma_beyond_cast(empty) > _FAINT_CHROMA).astype(np.uint8)
    passing = (chroma > _CLEAR_CHROMA) & (cv2.dilate(fixed, np.ones((3, 3))) == 0)
    level = cv2.resize(thumb.max(2), chroma.shape[::-1])
    passing &= (level > _MID_TONES[0]) & (level < _MID_TONES[1])
    solid = cv2.erode(passing.astype(np.uint8), np.ones((2, 2)), borderValue=(0,))  # no outline
    return bool(solid.any() and passing.mean() >= _PASSER_SHARES[was_grey])
