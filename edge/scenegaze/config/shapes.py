"""The config's targets, zones and masks, and the rules for looks and visits."""

import math
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct

from scenegaze.base.errors import require
from scenegaze.config.types import Name

# Unbounded, so that `_require_fractions` can name the usual mistake.
Spot = tuple[float, float]
Polygon = Annotated[tuple[Spot, ...], Meta(min_length=3, max_length=100)]

_LEAST = 0.002  # of the picture: about a pixel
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
    """`ground` is the floor line under it, and `front` a floor point on its visible side.

    With a `zone`, only people who enter that zone are its audience.
    """

    name: Name
    ground: tuple[Spot, Spot]
    front: Spot | None = None
    range_m: Annotated[float, Meta(ge=0.5, le=100)] = 8.0
    zone: Name | None = None

    def __post_init__(self) -> None:
        _require_fractions("ground", *self.ground)
        length = math.dist(*self.ground)
        require(length >= _LEAST, "ground has no length; give the two ends of the line under it")
        if self.front:
            _require_fractions("front", self.front)
            require(
                abs(side_of(self.ground, self.front)) >= _LEAST * length,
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
