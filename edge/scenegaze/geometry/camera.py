"""From boxes in the picture to distances and velocities on the ground.

Ground axes start under the camera: x to the right, y along the optical axis, z up.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scenegaze.base.errors import require
from scenegaze.geometry.boxes import cut_off

STATURE_M = 1.70
BREADTH_M = 0.55  # of a box round a person, averaged over all sides
LIMITS = {
    "height_m": (0.3, 100.0),
    "tilt_deg": (-20.0, 75.0),
    "hfov_deg": (5.0, 130.0),
    "roll_deg": (-30.0, 30.0),
    "distortion": (-0.6, 0.3),
}
SUPPORTED = "the camera must look down by at most 60°, through a lens of at most 110°"
_TOE_M = 0.15  # a box's lower edge is the nearer foot, this far in front of the body
_POSITION_WEIGHT = 0.15  # against size as a cue to distance: it trusts the floor to be level
_BREADTH_WEIGHT = 0.05
_FAR_M = 300.0
_HALF_STEP_S = 0.1


class Sight(NamedTuple):
    """How people appear from the camera. Slopes are downward, per metre along the ground."""

    bearing: np.ndarray  # radians right of the optical axis
    top: np.ndarray
    foot: np.ndarray
    breadth: np.ndarray  # radians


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
        k, focal = self._lens(*size)
        x, y = x - size[0] / 2, y - size[1] / 2
        ray = np.empty((*x.shape, 3))
        ray[..., 0], ray[..., 1], ray[..., 2] = x, y, focal * (1 + k * (x * x + y * y))
        return ray @ self._axes

    def floor(self, pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """(..., 2) pixels to metres on the floor; NaN at the horizon and above it."""
        rays = self.rays(pixels[..., 0], pixels[..., 1], size)
        level, drop = rays[..., :2], -rays[..., 2:]
        near = drop * _FAR_M > self.height_m * np.linalg.norm(level, axis=-1, keepdims=True)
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
        x, y, w, h = box.T
        # Rays through the box's centre and its right, top and bottom.
        rays = self.rays(x + w * [[0.5], [1], [0.5], [0.5]], y + h * [[0.5], [0.5], [0], [1]], size)
        bearing = np.arctan2(rays[..., 0], rays[..., 1])
        centre, side = rays[0], rays[1] - rays[0]
        # An upright person leans in the picture. Their head and feet are where the top and the
        # bottom of the box meet the upright plane through its centre.
        east, north = np.sin(bearing[0]), np.cos(bearing[0])
        across = side[:, 0] * north - side[:, 1] * east
        off_plane = rays[2:, :, 0] * north - rays[2:, :, 1] * east
        ends = rays[2:] - (off_plane / np.maximum(across, 1e-9)).clip(-1, 1)[..., None] * side
        top, foot = -ends[..., 2] / np.maximum(ends[..., 0] * east + ends[..., 1] * north, 1e-9)
        foot = foot / (1 + _TOE_M * np.maximum(foot, 0) / self.height_m)
        return Sight(bearing[0], top, foot, 2 * across / np.hypot(centre[:, 0], centre[:, 1]))

    def statures_m(self, sight: Sight) -> np.ndarray:
        """If each box ends on the floor."""
        return self.height_m * (1 - sight.top / np.maximum(sight.foot, 1e-6))

    def feet_hidden(self, sight: Sight) -> np.ndarray:
        """Whether a box is far too short for where it ends, as behind a shelf."""
        return (sight.foot - sight.top) * self.height_m < 0.8 * STATURE_M * sight.foot

    def distances(self, sight: Sight, headonly: np.ndarray | np.bool_) -> np.ndarray:
        """Along the ground. Each cue is proportional to 1 / distance; least squares joins them,
        so a high camera goes by position in the picture and one at eye level by size."""
        middle, rise = 2 * self.height_m - STATURE_M, self.height_m - STATURE_M
        whole = (
            STATURE_M * (sight.foot - sight.top)
            + _POSITION_WEIGHT * middle * (sight.foot + sight.top)
        ) / (STATURE_M**2 + _POSITION_WEIGHT * middle**2)
        upper = (rise * sight.top + _BREADTH_WEIGHT * BREADTH_M * sight.breadth) / (
            rise**2 + _BREADTH_WEIGHT * BREADTH_M**2
        )
        return 1 / np.maximum(np.where(headonly, upper, whole), 1 / _FAR_M)

    def ground(self, box: np.ndarray, rate: np.ndarray, size: tuple[int, int]) -> Ground:
        """`rate` is how fast each of a box's four numbers changes, in pixels a second. Where it is
        NaN, so is the velocity."""
        left, top, right, bottom = cut_off(box, size).T
        unknown = np.isnan(rate[:, :1])
        step = np.where(unknown, 0, rate * _HALF_STEP_S)
        # A side that the frame cuts stays put, so only the other side shows how the person moves.
        step[left, 0] += step[left, 2]
        step[left | right, 2] = 0
        sight = Sight(
            *(x.reshape(2, -1) for x in self.sight(np.concatenate([box - step, box + step]), size))
        )
        distances = self.distances(sight, bottom | self.feet_hidden(sight).all(0) & ~top)
        by_feet = top & ~bottom & (sight.foot > self.height_m / _FAR_M).all(0)
        distances[:, by_feet] = self.height_m / sight.foot[:, by_feet]
        (near, far), (first, last) = distances, sight.bearing
        distance, bearing = (near + far) / 2, (first + last) / 2
        out = np.empty((2, len(box), 2))
        out[0, :, 0], out[0, :, 1] = (last - first) * distance, far - near
        out[1, :, 0], out[1, :, 1] = distance * np.sin(bearing), distance * np.cos(bearing)
        return Ground(
            np.where(unknown, np.nan, out[0] / (2 * _HALF_STEP_S)), np.degrees(bearing), out[1]
        )


def check_limit(name: str, value: float) -> None:
    low, high = LIMITS[name]
    why = f"; people are not upright in a fisheye or straight-down view, so {SUPPORTED}"
    require(
        low <= value <= high,
        f"the camera's {name} is {value:g}, outside {low:g} to {high:g}"
        + (why if name in ("tilt_deg", "hfov_deg") and value > high else ""),
    )
