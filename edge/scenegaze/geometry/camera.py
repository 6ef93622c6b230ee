"""From boxes in the picture to distances and velocities on the ground.

Ground axes start under the camera: x to the right, y along the optical axis, z up.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from scenegaze.base.errors import require
from scenegaze.geometry import _camera
from scenegaze.geometry.boxes import cut_off

STATURE_M = _camera.STATURE_M
LIMITS = {
    "height_m": (0.3, 100.0),
    "tilt_deg": (-20.0, 75.0),
    "hfov_deg": (5.0, 130.0),
    "roll_deg": (-30.0, 30.0),
    "distortion": (-0.6, 0.3),
}
SUPPORTED = "the camera must look down by at most 60°, through a lens of at most 110°"


class Sight(NamedTuple):
    """How people appear from the camera. Slopes are downward, per metre along the ground."""

    bearing: np.ndarray  # radians right of the optical axis
    top: np.ndarray
    foot: np.ndarray
    breadth: np.ndarray  # radians
    distance_m: np.ndarray  # along the ground, if all of the person shows
    feet_hidden: np.ndarray  # the box is far too short for where it ends, as behind a shelf


class Ground(NamedTuple):
    velocity: np.ndarray  # (N, 2) m/s, right of the line of sight and away along it
    bearing_deg: np.ndarray
    place_m: np.ndarray  # (N, 2) where each person stands, even with their feet hidden


@dataclass(frozen=True)
class Camera:
    """A lens above a level floor. Nothing here depends on the picture's resolution.

    tilt_deg: below the horizontal. hfov_deg: across the whole width, distortion included.
    roll_deg: positive if the horizon falls toward image-right.
    distortion: k of the division model; a point r half-diagonals from the centre belongs at
        r / (1 + k r^2). Wide lenses' barrel distortion is negative.
    """

    height_m: float
    tilt_deg: float
    hfov_deg: float
    roll_deg: float = 0.0
    distortion: float = 0.0

    def __post_init__(self) -> None:
        for name in LIMITS:
            check_limit(name, getattr(self, name))

    @cached_property
    def _axes(self) -> np.ndarray:
        """Rows are image-right, image-down and the optical axis, in ground axes."""
        tilt, roll = math.radians(self.tilt_deg), math.radians(self.roll_deg)
        c, s = math.cos(tilt), math.sin(tilt)
        level = np.array([[1, 0, 0], [0, -s, -c], [0, c, -s]])
        c, s = math.cos(roll), math.sin(roll)
        return np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]]) @ level

    def _lens(self, width: int, height: int) -> tuple[float, float]:
        """The distortion and the focal length, in pixels."""
        k = self.distortion * 4 / (width**2 + height**2)
        return k, width / 2 / (1 + k * width**2 / 4) / math.tan(math.radians(self.hfov_deg / 2))

    def rays(self, x: np.ndarray, y: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """(..., 3) directions in ground axes through these pixels."""
        out = np.empty((x.size, 3))
        _camera.rays(_model(self, size), x.astype(float).ravel(), y.astype(float).ravel(), out)
        return out.reshape(*x.shape, 3)

    def floor(self, pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """(..., 2) pixels to metres on the floor; NaN at the horizon and above it."""
        rays = self.rays(pixels[..., 0], pixels[..., 1], size)
        level, drop = rays[..., :2], -rays[..., 2:]
        near = drop * _camera.FAR_M > self.height_m * np.linalg.norm(level, axis=-1, keepdims=True)
        return level * self.height_m / np.where(near, drop, np.nan)

    def project(self, floor_m: np.ndarray, size: tuple[int, int], up_m: float = 0.0) -> np.ndarray:
        """The pixels that show the points `up_m` above (..., 2) places; NaN behind the lens."""
        k, focal = self._lens(*size)
        rise = np.full_like(floor_m[..., :1], up_m - self.height_m, float)
        local = np.concatenate([floor_m, rise], -1) @ self._axes.T
        ideal = focal * local[..., :2] / np.where(local[..., 2:] > 0.05, local[..., 2:], np.nan)
        square = 1 - 4 * k * (ideal**2).sum(-1, keepdims=True)
        return 2 * ideal / (1 + np.sqrt(np.where(square >= 0, square, np.nan))) + np.divide(size, 2)

    def sight(self, box: np.ndarray, size: tuple[int, int]) -> Sight:
        out = np.empty((len(Sight._fields), len(box)))
        _camera.sights(_model(self, size), np.ascontiguousarray(box, float), out)
        return Sight(*out)._replace(feet_hidden=out[-1] > 0)

    def statures_m(self, sight: Sight) -> np.ndarray:
        """If each box ends on the floor."""
        return self.height_m * (1 - sight.top / np.maximum(sight.foot, 1e-6))

    def ground(self, box: np.ndarray, rate: np.ndarray, size: tuple[int, int]) -> Ground:
        """`rate` is how fast each of a box's four numbers changes, in pixels a second. Where it is
        NaN, so is the velocity."""
        box, rate = np.ascontiguousarray(box, float), np.ascontiguousarray(rate, float)
        out = np.empty((len(box), 5))
        _camera.ground(_model(self, size), box, rate, cut_off(box, size), out)
        return Ground(out[:, :2].copy(), out[:, 2], out[:, 3:].copy())


@lru_cache(8)
def _model(camera: Camera, size: tuple[int, int]) -> np.ndarray:
    """As the kernels take it."""
    return np.array([*camera._axes.flat, *camera._lens(*size), *size, camera.height_m])


def check_limit(name: str, value: float) -> None:
    low, high = LIMITS[name]
    why = f"; people are not upright in a fisheye or straight-down view, so {SUPPORTED}"
    require(
        low <= value <= high,
        f"the camera's {name} is {value:g}, outside {low:g} to {high:g}"
        + (why if name in ("tilt_deg", "hfov_deg") and value > high else ""),
    )
