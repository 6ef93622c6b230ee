"""The cameras that are set up on this machine: one config each."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config import paths
from scenegaze.config.paths import CONFIG_FOLDER
from scenegaze.config.schema import Config
from scenegaze.daemon.control import Control, NotRunningError
from scenegaze.daemon.last_good import config_in_use
from scenegaze.daemon.status import Status


@dataclass(frozen=True)
class Installed:
    """The config is read at first use, so that a broken one does not hide the other cameras."""

    path: Path

    @cached_property
    def config(self) -> Config:
        """The last good one if the file has a mistake, since that is what the daemon runs on."""
        return config_in_use(self.path)

    @property
    def name(self) -> str:
        """The name under [camera], or else the config file's."""
        with suppress(ScenegazeError, OSError):
            return self.config.camera.name or self.path.stem
        return self.path.stem

    @property
    def control(self) -> Control:
        return Control(paths.control_path(self.config, self.path))

    def status(self) -> Status | None:
        """None if the daemon is not running."""
        try:
            return self.control.status()
        except NotRunningError:
            return None


def find_cameras(where: str | Path | None = None, name: str | None = None) -> list[Installed]:
    """One or more. `where` is as in CONFIG_HELP; `name` is a camera's or its config file's."""
    place = Path(where or os.environ.get("SCENEGAZE_CONFIG") or CONFIG_FOLDER).expanduser()
    paths = [place] if place.is_file() else []
    if place.is_dir():  # unlike glob, iterdir says when the folder is closed to this user
        paths = sorted(p for p in place.iterdir() if p.suffix == ".toml" and p.name[0] != ".")
    require(paths, f"there is no config at {place}; install a camera, or give --config")
    cameras = [Installed(path.absolute()) for path in paths]
    chosen = [c for c in cameras if name is None or name in (c.name, c.path.stem)]
    if not chosen:
        raise ScenegazeError(f"there is no camera {name!r}; choose from {_names(cameras)}")
    return chosen


def find_camera(where: str | Path | None = None, name: str | None = None) -> Installed:
    """As `find_cameras`, for a command that works on only one."""
    cameras = find_cameras(where, name)
    require(len(cameras) == 1, f"give --camera with one of {_names(cameras)}")
    return cameras[0]


def _names(cameras: list[Installed]) -> str:
    return ", ".join(repr(camera.name) for camera in cameras)
