"""The TOML config. Every key is optional, and docs/config.md lists them."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
from msgspec import Meta, Struct

from scenegaze.camera import LIMITS, check_limit
from scenegaze.errors import ScenegazeError, require
from scenegaze.estimator import DEFAULT_LAG_S
from scenegaze.source import FPS_RANGE

MAX_LAG_S = 10.0  # an overlay holds this much video in memory
_MAX_BYTES = 1 << 20
_PATH_KEYS = ("source", "bundle", "model_dir")


class CameraConfig(Struct, frozen=True):
    """Values that are left out are estimated from the people seen."""

    name: Annotated[str, Meta(min_length=1, max_length=100)] | None = None
    height_m: float | None = None
    tilt_deg: float | None = None
    hfov_deg: float | None = None
    roll_deg: float | None = None
    distortion: float | None = None

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            check_limit(name, value)

    def given(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in LIMITS if getattr(self, name) is not None}


class Config(Struct, frozen=True):
    source: str | None = None
    bundle: str | None = None
    fps: Annotated[float, Meta(ge=FPS_RANGE[0], le=FPS_RANGE[1])] | None = None
    lag_s: Annotated[float, Meta(ge=0, le=MAX_LAG_S)] = DEFAULT_LAG_S
    threads: Annotated[int, Meta(ge=1, le=256)] = 1
    detector: Literal["auto", "onnx", "motion"] = "auto"
    model_dir: str | None = None
    camera: CameraConfig = CameraConfig()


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
        raise ScenegazeError(f"{origin}: {error}".replace("`$.", "`")) from None


def _read(path: Path) -> dict[str, Any]:
    require(path.stat().st_size <= _MAX_BYTES, f"{path} is too large to be a config")
    try:
        settings = _known_keys(msgspec.toml.decode(path.read_text("utf-8-sig")), Config)
    except UnicodeDecodeError:
        raise ScenegazeError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (msgspec.DecodeError, ScenegazeError) as error:
        raise ScenegazeError(f"{path}: {error}") from None
    for key in _PATH_KEYS:
        if isinstance(settings.get(key), str):
            settings[key] = str(path.parent / Path(settings[key]).expanduser())
    return settings


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


def _known_keys(table: dict[str, Any], kind: type[Struct], prefix: str = "") -> dict[str, Any]:
    """The table with its keys in lower case. Any unknown key is an error."""
    fields, out = get_type_hints(kind), {}
    for typed, value in table.items():
        key = typed.lower().replace("-", "_")
        require(key in fields, f"unknown key '{prefix}{typed}'; {_nearest(key)}")
        require(key not in out, f"'{prefix}{key}' is set twice")
        if _is_table(fields[key]) and isinstance(value, dict):
            value = _known_keys(value, fields[key], f"{key}.")
        out[key] = value.lower() if key == "detector" and isinstance(value, str) else value
    return out


def _nearest(key: str) -> str:
    places = dict.fromkeys(Config.__struct_fields__, "at the top of the file")
    for table, kind in get_type_hints(Config).items():
        if _is_table(kind):
            places |= dict.fromkeys(kind.__struct_fields__, f"under [{table}]")
    best = difflib.get_close_matches(key, places, 1, 0)[0]
    return f"did you mean '{best}' {places[best]}?"
