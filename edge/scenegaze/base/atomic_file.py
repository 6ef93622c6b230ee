"""Writing files so that a crash or a full disk leaves no half of one."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(
    path: Path,
    data: bytes,
    private: bool = False,
    before_rename: Callable[[Path], None] | None = None,
) -> None:
    """After a crash or a full disk, `path` holds either what it did before or all of `data`.
    `before_rename` is given the finished file, and may change its mode or raise to give up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A folder for the temporary file, so that the file itself gets the user's usual permissions.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, path.name)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if private:
            partial.chmod(0o600)
        if before_rename:
            before_rename(partial)
        partial.replace(path)
    sync_folder(path.parent)
