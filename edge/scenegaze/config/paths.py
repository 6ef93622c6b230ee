"""Where a daemon keeps things, so that other commands find them from its config alone."""

import hashlib
import os
import stat
from pathlib import Path

from scenegaze.config.schema import Config

CONFIG_FOLDER = "/etc/scenegaze"
STATE_FOLDER = "/var/lib/scenegaze"  # the installer makes a state_dir in it for each config
CONFIG_HELP = (
    f"a camera's config, or a folder of them (default $SCENEGAZE_CONFIG, or {CONFIG_FOLDER})"
)


def in_state_dir(config: Config, name: str) -> Path | None:
    """`name` is "events", "recording", "bundle.gaze", "view" or "control"."""
    return Path(config.state_dir, name) if config.state_dir else None


def bundle_path(config: Config) -> Path | None:
    """The file that the daemon runs, and that `push` replaces."""
    return Path(config.bundle) if config.bundle else in_state_dir(config, "bundle.gaze")


def previous_path(bundle: Path) -> Path:
    """The last good bundle, which the daemon falls back on."""
    return bundle.with_name(f"{bundle.name}.previous")


def undo_path(bundle: Path) -> Path:
    """The bundle that was running before one that is still on trial."""
    return bundle.with_name(f"{bundle.name}.undo")


def control_path(config: Config, config_path: Path) -> Path:
    if config.state_dir:
        return Path(config.state_dir, "control")
    # Not $XDG_RUNTIME_DIR or $TMPDIR, which differ between a terminal, cron and SSH.
    name = hashlib.sha256(bytes(config_path.resolve())).hexdigest()[:16]
    return Path(f"/tmp/scenegaze-{os.getuid()}", name)


def is_shared(folder: Path) -> bool:
    """Whether the folder is setgid, as the installer leaves it for the group that logs in."""
    return bool(folder.stat().st_mode & stat.S_ISGID)


def is_private(folder: Path) -> bool:
    status = folder.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o077
