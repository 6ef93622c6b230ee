"""Disk space that is held for events, whatever else fills the disk.

It is held as empty files whose blocks are already allocated, and one is renamed to become the next
file of events. Space that was freed to be used again could be taken first by another writer.
"""

import ctypes
import errno
import math
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

SPARE_BYTES = 2_000_000
_KEEP_SIZE = 1  # FALLOC_FL_KEEP_SIZE


def _allocate(path: Path) -> None:
    """Not posix_fallocate, which would lengthen the file with zeros."""
    if sys.platform != "linux":
        raise OSError(errno.EOPNOTSUPP, "only Linux can do so")
    libc = ctypes.CDLL(None, use_errno=True)
    with path.open("ab") as file:
        if libc.fallocate(file.fileno(), _KEEP_SIZE, *map(ctypes.c_int64, (0, SPARE_BYTES))):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Reserve:
    def __init__(self, folder: Path) -> None:
        self.problem = ""
        self._folder = folder
        self._most_held = 0

    def take(self, path: Path) -> None:
        """Makes an empty file at `path`, from a spare if one is left."""
        if spares := self._spares():
            spares[-1].rename(path)
        else:
            path.touch(exist_ok=False)

    def release_one(self) -> None:
        for spare in self._spares()[-1:]:
            spare.unlink()

    def refill(self, wanted_bytes: float) -> None:
        """Grows into half of the free space at most, but takes back all that it once held."""
        wanted, held = math.ceil(wanted_bytes / SPARE_BYTES), 0
        cause = "the disk is nearly full; free some space"
        try:
            spares = self._spares()
            for spare in spares[wanted:]:
                spare.unlink()
            held = min(len(spares), wanted)
            if held < wanted:
                self._folder.mkdir(exist_ok=True)
                free = shutil.disk_usage(self._folder).free // SPARE_BYTES
                # One is left free, for the store to compress into.
                goal = min(wanted, max(self._most_held, (held + free) // 2), held + free - 1)
                while held < goal:
                    _allocate(self._folder / "new")
                    (self._folder / "new").rename(self._folder / f"{os.urandom(8).hex()}.spare")
                    held += 1
        except OSError as error:
            with suppress(OSError):
                (self._folder / "new").unlink()
            if error.errno != errno.ENOSPC:
                cause = f"{error.strerror}; set reserve_mb = 0 under [events] to go without"
        self._most_held = max(self._most_held, held)
        megabytes = held * SPARE_BYTES / 1e6
        self.problem = f"only {megabytes:.0f} MB is reserved: {cause}" if held < wanted else ""

    def _spares(self) -> list[Path]:
        return sorted(self._folder.glob("*.spare"))
