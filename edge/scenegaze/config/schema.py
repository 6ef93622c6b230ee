"""The TOML config. Every key is optional, and docs/config.md lists them."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import msgspec
import numpy as np
from msgspec import Meta, Struct

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.limits import FPS_RANGE
from scenegaze.config.loading import convert, read_toml
from scenegaze.config.shapes import AttentionConfig, Mask, Target, Zone, require_zones_named
from scenegaze.config.sinks import (
    EventsConfig,
    FilesConfig,
    MetricsConfig,
    MqttConfig,
    SocketConfig,
)
from scenegaze.config.source import CaptureConfig, PictureConfig
from scenegaze.config.timeouts import Timeouts
from scenegaze.config.types import FilePath, Name, Point
from scenegaze.config.vision import FineConfig, KeypointsConfig, OnnxConfig, RecordConfig
from scenegaze.geometry.camera import LIMITS, check_limit
from scenegaze.geometry.floor_points import camera_from_floor

UNNAMED = "camera"  # the name of a camera that the config does not name
DEFAULT_LAG_S = 0.5
MAX_LAG_S = 10.0  # an overlay holds this much video in memory
MAX_SHAPES = 64  # of targets, of zones and of masks
MAX_BYTES = 1 << 20

Metres = Annotated[float, Meta(ge=-1e4, le=1e4)]


class CameraConfig(Struct, frozen=True):
    """Values that are left out are estimated from the people seen."""

    name: Name | None = None
    monochrome: bool = False
    upright: bool = False  # vouches that the picture is the right way up, so it is not checked
    height_m: float | None = None
    tilt_deg: float | None = None
    hfov_deg: float | None = None
    roll_deg: float | None = None
    distortion: float | None = None
    floor_image: Annotated[tuple[Point, ...], Meta(max_length=50)] = ()
    floor_m: tuple[tuple[Metres, Metres], ...] = ()

    def __post_init__(self) -> None:
        for name, value in self._typed().items():
            check_limit(name, value)
        require(
            len(self.floor_image) == len(self.floor_m) and len(self.floor_m) not in (1, 2, 3),
            "floor_image and floor_m must list the same points, four or more",
        )

    def given(self, size: tuple[int, int]) -> dict[str, float]:
        """The values that are known, for frames of this shape. Floor points settle them all."""
        if not self.floor_m:
            return self._typed()
        points = np.array(self.floor_image), np.array(self.floor_m)
        return asdict(camera_from_floor(*points, size, self._typed()))

    def _typed(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in LIMITS if getattr(self, name) is not None}


def _zone_name(typed: str) -> str:
    try:
        return ZoneInfo(typed).key
    except (KeyError, ValueError, OSError):
        wanted = typed.strip().lower().replace(" ", "_")
        names = [name for name in available_timezones() if name.lower() == wanted]
        require(names, f"there is no timezone {typed!r}; give one like 'Europe/London'")
        return names[0]


class Config(Struct, frozen=True):
    source: FilePath | None = None
    bundle: FilePath | None = None
    fps: Annotated[float, Meta(ge=FPS_RANGE[0], le=FPS_RANGE[1])] | None = None
    lag_s: Annotated[float, Meta(ge=0, le=MAX_LAG_S)] = DEFAULT_LAG_S
    threads: Annotated[int, Meta(ge=1, le=256)] = 1
    detector: Literal["auto", "onnx", "motion"] = "auto"
    model_dir: FilePath | None = None
    state_dir: FilePath | None = None
    secrets: FilePath | None = None
    site: Name = "site"
    timezone: Name | None = None
    stdout: bool = True
    camera: CameraConfig = CameraConfig()
    capture: CaptureConfig = CaptureConfig()
    picture: PictureConfig = PictureConfig()
    onnx: OnnxConfig = OnnxConfig()
    fine: FineConfig = FineConfig()
    keypoints: KeypointsConfig = KeypointsConfig()
    record: RecordConfig = RecordConfig()
    attention: AttentionConfig = AttentionConfig()
    target: Annotated[tuple[Target, ...], Meta(max_length=MAX_SHAPES)] = ()
    zone: Annotated[tuple[Zone, ...], Meta(max_length=MAX_SHAPES)] = ()
    mask: Annotated[tuple[Mask, ...], Meta(max_length=MAX_SHAPES)] = ()
    events: EventsConfig = EventsConfig()
    files: FilesConfig | None = None
    socket: SocketConfig | None = None
    mqtt: MqttConfig | None = None
    metrics: MetricsConfig | None = None
    timeouts: Timeouts = Timeouts()

    def __post_init__(self) -> None:
        for kind, shapes in (("target", self.target), ("zone", self.zone)):
            names = [shape.name for shape in shapes]
            for name in names:
                require(names.count(name) == 1, f"two {kind}s are named {name!r}; rename one")
        require_zones_named(self.target, self.zone)
        require(
            self.state_dir or not self.record.enabled,
            "[record] needs a place to write; set state_dir at the top of the file",
        )
        if self.timezone:
            msgspec.structs.force_setattr(self, "timezone", _zone_name(self.timezone))

    def differs(self, other: "Config", *keys: str) -> bool:
        return any(getattr(self, key) != getattr(other, key) for key in keys)

    @property
    def camera_name(self) -> str:
        return self.camera.name or UNNAMED

    @property
    def revision(self) -> str:
        """Changes with any setting but those that can hold a password."""
        public = msgspec.structs.replace(self, source=None, mqtt=None)
        return hashlib.sha256(msgspec.json.encode(public)).hexdigest()[:8]


def parse_config(text: str, path: Path, flags: dict[str, Any]) -> Config:
    """The settings of a file at `path` that holds `text`, overridden by those `flags` that are
    settings and are not None."""
    settings = read_toml(text, path, Config)
    for key in Config.__struct_fields__:
        if flags.get(key) is not None:
            convert({key: flags[key]}, Config, "the command line")
            settings[key] = flags[key]
    return convert(settings, Config, str(path))


def load_config(path: Path | None, flags: dict[str, Any]) -> Config:
    if path is None:
        return parse_config("", Path(), flags)
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)  # a pipe or a device states no size
        require(len(text) <= MAX_BYTES, f"{path} is too large to be a config")
        return parse_config(text, path, flags)
    except UnicodeDecodeError:
        raise ScenegazeError(f"{path} is not UTF-8 text; save it as UTF-8") from None
