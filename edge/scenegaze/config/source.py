"""The config's tables for the source of frames. docs/cameras.md explains each key."""

from typing import Annotated

from msgspec import Meta, Struct

from scenegaze.base.limits import MAX_SIDE_PX, MIN_SIDE_PX

Pixels = Annotated[int, Meta(ge=MIN_SIDE_PX, le=MAX_SIDE_PX)]


class CaptureConfig(Struct, frozen=True):
    """What a USB, Pi or Jetson camera is asked for."""

    width: Pixels = 1280
    height: Pixels = 720
