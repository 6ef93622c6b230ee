"""The config's tables for the source of frames. docs/cameras.md explains each key."""

import re
import shlex
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.limits import ASPECT_RANGE, MAX_SIDE_PX, MIN_SIDE_PX
from scenegaze.config.types import FilePath

Pixels = Annotated[int, Meta(ge=MIN_SIDE_PX, le=MAX_SIDE_PX)]

_NUMBER = r"(\d+(?:\.\d+)?)"


class CaptureConfig(Struct, frozen=True):
    """What a camera is opened with."""

    width: Pixels = 1280
    height: Pixels = 720
    mode: str | None = None  # of a Pi's or a Jetson's sensor
    arguments: str = ""  # for rpicam-vid or nvarguscamerasrc
    certificate: FilePath | None = None

    def __post_init__(self) -> None:
        if self.mode is not None:
            mode = re.sub(r"\s*[X:]\s*", ":", self.mode.strip().upper())
            require(
                re.fullmatch(r"[1-9]\d{1,4}:[1-9]\d{1,4}(:\d\d?(:[PU])?)?", mode),
                f"mode is {self.mode!r}; give the sensor's width and height, like '1640:1232'",
            )
            force_setattr(self, "mode", mode)
        try:
            shlex.split(self.arguments)
        except ValueError:
            raise ScenegazeError("arguments has a quotation mark that is not closed") from None


class PictureConfig(Struct, frozen=True):
    """The picture is turned clockwise, then mirrored, then stretched to its true shape."""

    rotate_deg: float = 0
    mirror: bool = False
    aspect: float | str | None = None

    def __post_init__(self) -> None:
        require(
            self.rotate_deg % 90 == 0,
            f"rotate_deg is {self.rotate_deg:g}; give 0, 90, 180 or 270, and any slighter lean "
            "as roll_deg under [camera]",
        )
        force_setattr(self, "rotate_deg", int(self.rotate_deg % 360))
        require(
            self.aspect is None or ASPECT_RANGE[0] <= self.width_over_height <= ASPECT_RANGE[1],
            f"aspect is {self.aspect!r}; give the true width over height, like '16:9' or 1.78",
        )

    @property
    def width_over_height(self) -> float:
        """`aspect` as a number, or 0 if there is none."""
        typed = re.fullmatch(rf"{_NUMBER}(?: *[:/xX] *{_NUMBER})?", str(self.aspect).strip())
        return float(typed[1]) / (float(typed[2] or 1) or float("inf")) if typed else 0.0
