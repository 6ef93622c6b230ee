"""The TOML config. Every key is optional, and docs/config.md lists them."""

import difflib
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta, Struct

from scenegaze.camera import LIMITS, check_limit
from scenegaze.errors import ScenegazeError, require
from scenegaze.estimator import DEFAULT_LAG_S
from scenegaze.floor import camera_from_floor
from scenegaze.source import FPS_RANGE

MAX_LAG_S = 10.0  # an overlay holds this much video in memory
_MAX_BYTES = 1 << 20
_PATH_KEYS = ("source", "bundle", "model_dir", "model")


Fraction = Annotated[float, Meta(ge=0, le=1)]
Metres = Annotated[float, Meta(ge=-1e4, le=1e4)]
Layout = Literal["yolox", "yolov5", "yolov8", "yolov10"]
Provider = Literal["tensorrt", "cuda", "cpu"]
Finds = Literal["person", "head"]
DetectorKind = Literal["auto", "onnx", "motion"]
_WORDS = {"detector": DetectorKind, "layout": Layout, "finds": Finds, "providers": Provider}


class OnnxConfig(Struct, frozen=True):
    """With no `model`, the pinned YOLOX-nano."""

    model: str | None = None
    layout: Layout | None = None
    class_id: Annotated[int, Meta(ge=0)] = 0
    finds: Finds = "person"
    providers: Annotated[tuple[Provider, ...], Meta(min_length=1)] = ("cuda", "cpu")

    def __post_init__(self) -> None:
        if self.model:
            require(self.layout, f"a model needs its layout: {', '.join(get_args(Layout))}")
        else:
            described = self.layout or self.class_id or self.finds != "person"
            require(not described, "layout, class_id and finds describe a model; set model too")


class CameraConfig(Struct, frozen=True):
    """Values that are left out are estimated from the people seen."""

    name: Annotated[str, Meta(min_length=1, max_length=100)] | None = None
    height_m: float | None = None
    tilt_deg: float | None = None
    hfov_deg: float | None = None
    roll_deg: float | None = None
    distortion: float | None = None
    floor_image: Annotated[tuple[tuple[Fraction, Fraction], ...], Meta(max_length=50)] = ()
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


class Config(Struct, frozen=True):
    source: str | None = None
    bundle: str | None = None
    fps: Annotated[float, Meta(ge=FPS_RANGE[0], le=FPS_RANGE[1])] | None = None
    lag_s: Annotated[float, Meta(ge=0, le=MAX_LAG_S)] = DEFAULT_LAG_S
    threads: Annotated[int, Meta(ge=1, le=256)] = 1
    detector: DetectorKind = "auto"
    model_dir: str | None = None
    camera: CameraConfig = CameraConfig()
    onnx: OnnxConfig = OnnxConfig()


def load_config(path: Path | None, flags: dict[str, Any]) -> Config:
    """The file's settings, overridden by those `flags` that are settings and are not None."""
    settings = _read(path) if path else {}
    for key in Config.__struct_fields__:
        if flags.get(key) is not None:
            _convert({key: flags[key]}, "the command line")
            settings[key] = flags[key]
    return _convert(settings, str(path))


def _convert(settings: dict[str, Any], origin: str) -> Config:
    try:
        return msgspec.convert(settings, Config)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).replace(" | null", "").replace("`", "").partition(" - at $.")
        if words := _WORDS.get(key.partition("[")[0].rpartition(".")[2]):
            problem += f"; choose from {', '.join(get_args(words))}"
        raise ScenegazeError(f"{origin}: {key + ': ' if key else ''}{problem}") from None


def _read(path: Path) -> dict[str, Any]:
    require(path.stat().st_size <= _MAX_BYTES, f"{path} is too large to be a config")
    try:
        return _tidied(msgspec.toml.decode(path.read_text("utf-8-sig")), Config, path.parent)
    except UnicodeDecodeError:
        raise ScenegazeError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (msgspec.DecodeError, ScenegazeError) as error:
        raise ScenegazeError(f"{path}: {error}") from None


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


def _tidied(
    table: dict[str, Any], kind: type[Struct], folder: Path, prefix: str = ""
) -> dict[str, Any]:
    """Keys and keywords in lower case, and paths from `folder`. An unknown key is an error."""
    fields, out = get_type_hints(kind), {}
    for typed, value in table.items():
        key = typed.lower().replace("-", "_")
        require(key in fields, f"unknown key '{prefix}{typed}'; {_nearest(key)}")
        require(key not in out, f"'{prefix}{key}' is set twice")
        if _is_table(fields[key]) and isinstance(value, dict):
            value = _tidied(value, fields[key], folder, f"{key}.")
        elif key in _PATH_KEYS and isinstance(value, str):
            value = str(folder / Path(value).expanduser())
        elif key in _WORDS:
            value = (
                [str(v).lower() for v in value] if isinstance(value, list) else str(value).lower()
            )
        out[key] = value
    return out


def _nearest(key: str) -> str:
    places = dict.fromkeys(Config.__struct_fields__, "at the top of the file")
    for table, kind in get_type_hints(Config).items():
        if _is_table(kind):
            places |= dict.fromkeys(kind.__struct_fields__, f"under [{table}]")
    best = difflib.get_close_matches(key, places, 1, 0)[0]
    return f"did you mean '{best}' {places[best]}?"
