"""The config's targets, zones and masks, and the rules for looks and visits."""

import math
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.types import Name

# Unbounded, so that `_require_fractions` can name the usual mistake.
Spot = tuple[float, float]
Polygon = Annotated[tuple[Spot, ...], Meta(min_length=3, max_length=100)]

_LEAST = 0.002  # of the picture: about a pixel
_SCREEN_WIDTHS_M, _MAX_OFFSET_M = (0.05, 10.0), 5.0  # these also catch centimetres and inches
_QUARTER_HOUR_S = 900  # every time zone's hours begin on one


def _require_fractions(key: str, *points: Spot) -> None:
    for x, y in points:
        require(
            0 <= x <= 1 and 0 <= y <= 1,
            f"{key} has the point [{x:g}, {y:g}], but points are fractions of the picture from 0 "
            "to 1; divide pixels by its width and height",
        )


def _require_outline(polygon: Polygon) -> None:
    _require_fractions("polygon", *polygon)
    points = np.array(polygon, np.float32)
    require(
        cv2.contourArea(cv2.convexHull(points)) > _LEAST**2,
        "polygon has no area, because its points lie on one line; give the corners of a shape",
    )
    # Each edge against each point: whether the point is to its left or to its right.
    edge, to = np.roll(points, -1, 0) - points, points - points[:, None]
    side = edge[:, None, 0] * to[..., 1] - edge[:, None, 1] * to[..., 0]
    straddles = side * np.roll(side, -1, 1) < -(_LEAST**4)
    require(
        not (straddles & straddles.T).any(),
        "polygon crosses itself; list its corners in order round the outline",
    )


class Target(Struct, frozen=True):
    """On the floor, `ground` is the line under it, and `front` a point on its visible side.

    One that is `at_camera` is a screen, `width_m` wide, on which the camera sits. `offset_m` goes
    from the lens to its middle: to a viewer's right, and up. By default it hangs from the lens.

    With a `zone`, only people who enter that zone are its audience.
    """

    name: Name
    ground: tuple[Spot, Spot] | None = None
    front: Spot | None = None
    range_m: Annotated[float, Meta(ge=0.5, le=100)] = 8.0
    zone: Name | None = None
    at_camera: bool = False
    width_m: float | None = None
    offset_m: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.at_camera:
            require(
                not (self.ground or self.front),
                "a target is either at_camera or on the floor; remove ground and front",
            )
            _require_screen(self.width_m, self.offset_m or (0, 0))
        else:
            require(
                self.width_m is None and not self.offset_m,
                "width_m and offset_m describe a screen that the camera sits on; add "
                "at_camera = true, or remove them",
            )
            _require_line(self.ground, self.front)


def _require_screen(width_m: float | None, offset_m: tuple[float, float]) -> None:
    if width_m is None:
        raise ScenegazeError("at_camera needs width_m, the screen's width in metres")
    narrowest, widest = _SCREEN_WIDTHS_M
    require(
        narrowest <= width_m <= widest,
        f"width_m is {width_m:g}, but must be the screen's width in metres, from {narrowest:g} to "
        f"{widest:g}; a 55-inch screen is 1.2 m wide",
    )
    require(
        all(abs(metres) <= _MAX_OFFSET_M for metres in offset_m),
        f"offset_m must be [right, up] in metres, each within {_MAX_OFFSET_M:g} of the lens",
    )


def _require_line(ground: tuple[Spot, Spot] | None, front: Spot | None) -> None:
    if ground is None:
        raise ScenegazeError(
            "a target needs ground, the line on the floor under it; or, if the camera sits on "
            "it, at_camera = true and width_m"
        )
    _require_fractions("ground", *ground)
    length = math.dist(*ground)
    require(length >= _LEAST, "ground has no length; give the two ends of the line under it")
    if front:
        _require_fractions("front", front)
        require(
            abs(side_of(ground, front)) >= _LEAST * length,
            "front is in line with ground; give a point on the floor where a viewer stands",
        )


def side_of(line: tuple[Spot, Spot], point: Spot) -> float:
    """Twice the triangle's area; positive if the point is anticlockwise of the line, with y up."""
    (ax, ay), (bx, by) = line
    return (bx - ax) * (point[1] - ay) - (by - ay) * (point[0] - ax)


class Zone(Struct, frozen=True):
    name: Name
    polygon: Polygon
    staff: bool = False

    def __post_init__(self) -> None:
        _require_outline(self.polygon)


class Mask(Struct, frozen=True):
    polygon: Polygon
    name: Name | None = None

    def __post_init__(self) -> None:
        _require_outline(self.polygon)


class AttentionConfig(Struct, frozen=True):
    summary_s: Annotated[float, Meta(ge=1, le=_QUARTER_HOUR_S)] = 60.0
    min_look_s: Annotated[float, Meta(ge=0.1, le=60)] = 1.0
    min_dwell_s: Annotated[float, Meta(ge=0, le=600)] = 1.0
    max_dwell_s: Annotated[float, Meta(ge=1, le=1e6)] = 1800.0
    staff_s: Annotated[float, Meta(ge=0, le=3600)] = 5.0

    def __post_init__(self) -> None:
        require(
            self.summary_s % 1 == 0 and _QUARTER_HOUR_S % self.summary_s == 0,
            f"summary_s is {self.summary_s:g}, but must divide a quarter of an hour, so that no "
            "summary spans two hours; try 10, 30, 60 or 300",
        )
        require(self.min_dwell_s < self.max_dwell_s, "min_dwell_s must be less than max_dwell_s")


def require_zones_named(targets: tuple[Target, ...], zones: tuple[Zone, ...]) -> None:
    names = [zone.name for zone in zones if not zone.staff]
    for target in targets:
        require(
            target.zone is None or target.zone in names,
            f"target {target.name!r} has zone = {target.zone!r}, but no [[zone]] for visitors has "
            "that name; " + (f"choose from {', '.join(names)}" if names else "add one"),
        )
