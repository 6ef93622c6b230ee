"""The event store: every record but frames, kept in STATE_DIR/events for `pull` and `report`."""

import errno
import gzip
import os
import re
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path

from scenegaze.base.atomic_file import write_atomically
from scenegaze.config.schema import Config
from scenegaze.sinks.base import Trouble
from scenegaze.sinks.files import NumberedFiles
from scenegaze.sinks.reserve import SPARE_BYTES, Reserve

SYNC_S = 30.0
_REFILL_S = 60.0
_SUMMARY = b'{"type":"summary"'


def _open_to_group(path: Path, bits: int = stat.S_IRGRP) -> None:
    """Whatever the umask, since `pull` logs in as another user. Some disks have no modes."""
    with suppress(OSError):
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & bits != bits:
            path.chmod(mode | bits)


class EventStore(NumberedFiles):
    name = "events"
    takes_frames = False
    _names = re.compile(r"(\d{8,})-[0-9a-f]{8}\.jsonl(\.gz)?")

    def __init__(self, folder: Path, live: bool) -> None:
        super().__init__(folder)
        _open_to_group(folder, stat.S_IRGRP | stat.S_IXGRP)
        for leftover in folder.glob(".partial-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        self._live = live
        self._reserve = Reserve(folder.with_name("reserve"))
        self._shortage = Trouble(self.name)
        self._may_release = True
        self._sync_at = self._refill_at = 0.0

    def configure(self, config: Config) -> None:
        self._max_bytes = int(config.events.max_mb * 1e6)
        self._file_bytes = min(SPARE_BYTES, self._max_bytes // 10)
        self._reserve_bytes = min(config.events.reserve_mb * 1e6, self._max_bytes)
        self._refill_at = 0.0

    def write(self, data: bytes) -> int:
        if self._live and _SUMMARY in data:  # it stands for a minute that has already passed
            self._sync_at = 0.0
        return super().write(data)

    def tend(self) -> None:
        now = time.monotonic()
        if self._unsynced and now >= self._sync_at:
            self._sync()
            self._sync_at = now + SYNC_S
        if self._live and now >= self._refill_at:
            self._refill_at = now + _REFILL_S
            self._reserve.refill(self._reserve_bytes)
            self._shortage.set(self._reserve.problem)

    def problem(self) -> str:
        if self._shortage.text or self._kept_bytes + self._file_bytes < 0.9 * self._max_bytes:
            return self._shortage.text
        return (
            f"the store {'is at' if self._has_deleted else 'nears'} its cap of "
            f"{self._max_bytes / 1e6:g} MB, where the oldest events are deleted; "
            "pull them, or raise max_mb under [events]"
        )

    def _begin(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        for _, path in self._list():
            if path.suffix == ".jsonl" and not self._compress(path):
                break
        return super()._begin()

    def _create(self, number: int) -> Path:
        # The random part keeps names apart at the workstation when a card is wiped or replaced.
        path = self._folder / f"{number:08d}-{os.urandom(4).hex()}.jsonl"
        self._reserve.take(path)
        _open_to_group(path)
        self._refill_at = 0.0
        return path

    def _compress(self, path: Path) -> bool:
        """A file that cannot be compressed stays as it is. False if that is for lack of room."""
        packed = path.with_suffix(".jsonl.gz")
        try:
            if not packed.exists():
                data = gzip.compress(path.read_bytes(), 6, mtime=0)
                write_atomically(packed, data, before_rename=_open_to_group)
            path.unlink()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                return True
            # A spare given up is won back several times over, unless what is freed goes to
            # another writer or to root. So a second is given up only if the first helped.
            if not self._may_release:
                return False
            self._may_release = False
            self._reserve.release_one()
            return self._compress(path)
        self._may_release = True
        return True
