"""Locks between processes. They take no space on a disk, and end with their holder."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scenegaze.base.errors import require

_WAIT_S = 180.0


@contextmanager
def claimed(path: Path, create: bool = False) -> Iterator[bool]:
    """Whether this process has the file or folder to itself. It does not wait."""
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT * create, 0o660)
    try:
        held = False
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        yield held
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits its turn."""
    deadline = time.monotonic() + _WAIT_S
    while True:
        with claimed(folder) as held:
            if held:
                yield
                return
        require(time.monotonic() < deadline, f"another command is using {folder}; try later")
        time.sleep(0.05)
