"""Whether a picture has shifted, turned or zoomed, by phase correlation of thumbnails."""

from typing import NamedTuple

import cv2
import numpy as np

SIZE = (96, 64)
_SLACK_PX = 1  # a pole sways this much
# A roll, and a zoom across and down. OpenCV stretches a stream that goes between 4:3 and 16:9.
_TURNS = [(sign * deg, 1.0, 1.0) for deg in (3, 5, 8, 11, 15) for sign in (1, -1)]
_TURNS += [(0, zoom**sign, zoom**sign) for zoom in (1.06, 1.12, 1.2, 1.3) for sign in (1, -1)]
_TURNS += [(0, 4 / 3, 1), (0, 3 / 4, 1), (0, 1, 4 / 3), (0, 1, 3 / 4)]
_TAPER = [np.minimum(1, np.minimum(np.arange(n), np.arange(n)[::-1]) / (0.12 * n)) for n in SIZE]
_WINDOW = np.outer(_TAPER[1], _TAPER[0]).astype(np.float32)


class Overlap(NamedTuple):
    """Heights of the phase correlation, which is 1 for equal pictures and under 0.1 by chance."""

    in_place: float
    shifted: float


def thumbnail(picture: np.ndarray) -> np.ndarray:
    """Held in memory only."""
    double = cv2.resize(picture, (2 * SIZE[0], 2 * SIZE[1]))
    return cv2.resize(double, SIZE, interpolation=cv2.INTER_AREA)


def phases(thumb: np.ndarray) -> np.ndarray:
    """The spectrum without its strengths, so that neither brightness nor contrast matters."""
    light = cv2.log(cv2.cvtColor(thumb, cv2.COLOR_BGR2GRAY) + np.float32(20))
    spectrum = cv2.dft((light - cv2.mean(light)[0]) * _WINDOW, flags=cv2.DFT_COMPLEX_OUTPUT)
    waves = spectrum.view(np.complex64)[..., 0]
    return waves / (np.abs(waves) + np.float32(1e-3))


def overlap(a: np.ndarray, b: np.ndarray) -> Overlap:
    """Of two results of `phases`. Whatever has stayed put adds to `in_place`, however the rest
    has been rearranged."""
    cross = (a * b.conj())[..., None].view(np.float32)
    surface = cv2.idft(cross, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)
    near = np.ix_(*[np.arange(-_SLACK_PX, _SLACK_PX + 1)] * 2)
    in_place, surface[near] = float(surface[near].max()), 0
    return Overlap(in_place, float(surface.max()))


def _turned(thumb: np.ndarray, roll_deg: float, *zoom: float) -> np.ndarray:
    centre = (np.array(SIZE) - 1) / 2
    linear = cv2.getRotationMatrix2D((0, 0), roll_deg, 1)[:, :2] * zoom
    turn = np.column_stack([linear, centre - linear @ centre])
    return cv2.warpAffine(thumb, turn, SIZE, borderMode=cv2.BORDER_REPLICATE)


def turned_overlap(a: np.ndarray, thumb: np.ndarray) -> float:
    """The highest peak that any roll, zoom or stretch of `thumb` reaches with the phases `a`."""
    return max(max(overlap(a, phases(_turned(thumb, *turn)))) for turn in _TURNS)
