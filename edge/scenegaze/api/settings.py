"""A config for work that is done apart from any daemon."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from msgspec.structs import replace

from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.config.paths import bundle_path
from scenegaze.config.schema import Config, load_config, parse_config
from scenegaze.config.vision import RecordConfig

FileName = str | os.PathLike[str]
Settings = FileName | Mapping[str, Any] | None


def without_outputs(config: Config) -> Config:
    """A board's config then judges people as the board does, but sends nothing to its readers
    and leaves its state alone."""
    bundle = bundle_path(config)
    return replace(
        config,
        bundle=str(bundle) if bundle and (config.bundle or bundle.exists()) else None,
        record=RecordConfig(),
        stdout=False,
        **dict.fromkeys(("state_dir", "files", "socket", "mqtt", "metrics")),
    )


def path_text(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ScenegazeError(f"'{name}' is of type {type(value).__name__}; give a file's name")
    return os.fsdecode(value)


def read_settings(settings: Settings, overrides: dict[str, Any]) -> Config:
    """From a config file, or from a dictionary that is laid out like one."""
    if isinstance(settings, Mapping):
        try:
            text = tomlkit.dumps(settings)
        except (TypeError, ValueError) as error:
            raise ScenegazeError(f"'config' may hold only what TOML can: {error}") from None
        return without_outputs(parse_config(text, Path("config"), overrides))
    path = None if settings is None else Path(path_text("config", settings))
    try:
        return without_outputs(load_config(path, overrides))
    except OSError as error:
        raise ScenegazeError(describe_error(error)) from None
