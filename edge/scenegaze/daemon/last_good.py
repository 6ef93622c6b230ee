"""A copy of the last config that a camera ran on, so that a typo cannot stop its next start.

The copy is in the state folder, as that is the only place where a service may write.
"""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.config import paths
from scenegaze.config.address import is_live
from scenegaze.config.schema import MAX_BYTES, Config, load_config, parse_config

log = logging.getLogger(__name__)

NAME = "last_good.toml"
_VALUE = re.compile(r"""^[ \t]*[\w-]+[ \t:=]+["'“”]?([^"'“”#\n]+)""", re.M)  # however mistyped
_MOST_VALUES = 100  # `state_dir` is above the tables


def _heading(path: Path) -> str:
    return f"# The last good version of {str(path.resolve())!r}\n"


def keep(path: Path, config: Config, is_unchanged: Callable[[], bool]) -> None:
    """`config` is running, and was read from `path`. `is_unchanged` tells that it still is so."""
    copy = paths.in_state_dir(config, NAME)
    if copy is None:
        return
    try:
        data = (_heading(path) + path.read_text("utf-8-sig")).encode()
        if is_unchanged() and not (copy.exists() and copy.read_bytes() == data):
            # It may hold a password, so it is never more open than the config.
            mode = path.stat().st_mode & (0o640 if paths.is_shared(copy.parent) else 0o600)
            write_atomically(copy, data, before_rename=lambda written: written.chmod(mode))
    except (OSError, UnicodeError) as error:
        log.warning("no copy of the config could be kept: %s", describe_error(error))


def _state_folders(path: Path) -> Iterator[Path]:
    """Where the state folder of a config that cannot be read may be: at any value in it, or where
    systemd or the installer puts it."""
    with suppress(OSError), path.open("rb") as file:
        text = file.read(MAX_BYTES).decode("utf-8-sig", "replace")
        for value in _VALUE.findall(text)[:_MOST_VALUES]:
            yield path.parent / os.path.expanduser(value.strip())  # noqa: PTH111 - never raises
    if given := os.environ.get("STATE_DIRECTORY"):
        yield Path(given)
    yield Path(paths.STATE_FOLDER, path.stem)


def load(path: Path, flags: dict[str, Any]) -> Config | None:
    """The last good version of the config at `path`, if it has one and that is a camera's."""
    if path.exists() and not path.is_file():
        return None
    heading = _heading(path)
    for folder in _state_folders(path):
        with suppress(OSError, ValueError):
            text = (folder / NAME).read_text("utf-8")
            if text.startswith(heading):
                config = parse_config(text, path, flags)
                return config if is_live(config.source or "") else None
    return None


def config_in_use(path: Path) -> Config:
    """The config by which to find the daemon of `path`: that file's, or else its last good one."""
    try:
        config = load_config(path, {})
    except (ScenegazeError, OSError):
        if spare := load(path, {}):
            return spare
        raise
    spare = load(path, {})
    if spare and spare.state_dir != config.state_dir and paths.control_path(spare, path).exists():
        return spare  # a new `state_dir` waits for a restart, or was refused at the last one
    return config
