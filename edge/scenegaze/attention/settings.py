"""The config's targets, zones and masks, and the rules for looks and visits."""

from typing import Annotated

from msgspec import Meta, Struct

from scenegaze.setting_types import Name, Point

Polygon = Annotated[tuple[Point, ...], Meta(min_length=3, max_length=100)]


class Target(Struct, frozen=True):
    """`ground` is the floor line under it, and `front` a floor point on its visible side."""

    name: Name
    ground: tuple[Point, Point]
    front: Point | None = None


class Zone(Struct, frozen=True):
    name: Name
    polygon: Polygon
    staff: bool = False


class Mask(Struct, frozen=True):
    polygon: Polygon
    name: Name | None = None


class AttentionConfig(Struct, frozen=True):
    summary_s: Annotated[float, Meta(ge=1, le=3600)] = 60.0
