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
_WARNING_SHARE = 0.9  # of the cap
_NAMES = re.compile(r"(\d{8,})-[0-9a-f]{8}\.jsonl(\.gz)?")
_PULLED = "pulled-"


def note_pulled(folder: Path, names: list[str]) -> None:
    """Tells the store in `folder` that these files have been pulled. The note is an empty file
    beside the folder, named for the newest of them, because that can be made on a full disk."""
    if not (newest := max(filter(_NAMES.fullmatch, names), default="")):
        return
    note = folder.with_name(_PULLED + _stem(newest))
    if not note.exists():
        note.touch()
    for older in set(folder.parent.glob(f"{_PULLED}*")) - {note}:
        older.unlink(missing_ok=True)


def _stem(name: str) -> str:
    """The part that stays when a file is compressed."""
    return name.partition(".")[0]


def _open_to_group(path: Path, bits: int = stat.S_IRGRP) -> None:
    """Whatever the umask, since `pull` logs in as another user. Some disks have no modes."""
    with suppress(OSError):
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & bits != bits:
            path.chmod(mode | bits)


class EventStore(NumberedFiles):
    name = "events"
    takes_frames = False
    _names = _NAMES

    def __init__(self, folder: Path, live: bool) -> None:
        super().__init__(folder, live)
        _open_to_group(folder, stat.S_IRGRP | stat.S_IXGRP)
        for leftover in folder.glob(".partial-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        self._reserve = Reserve(folder.with_name("reserve"))
        self._shortage = Trouble(self.name)
        self._may_release = True
        self._sync_at = self._refill_at = 0.0

    def configure(self, config: Config) -> None:
        self._set_cap(config.events.max_mb)
        self._file_bytes = min(self._file_bytes, SPARE_BYTES)
        self._reserve_bytes = min(config.events.reserve_mb * 1e6, self._max_bytes)
        self._refill_at = 0.0

    def write(self, data: bytes) -> int:
        if self._live and _SUMMARY in data:  # losing it would lose a whole interval: sync now
            self._sync_at = 0.0
        return super().write(data)

    def maintain(self) -> None:
        now = time.monotonic()
        if self._unsynced and now >= self._sync_at:
            self._sync()
            self._sync_at = now + SYNC_S
        if self._live and now >= self._refill_at:
            self._refill_at = now + _REFILL_S
            self._reserve.refill(self._reserve_bytes)
            self._shortage.set(self._reserve.problem)

    def problem(self) -> str:
        if self._shortage.text or not (self._live and self._is_short_of_room()):
            return self._shortage.text
        return (
            f"the store {'is at' if self._reached_cap else 'nears'} its cap of "
            f"{self._max_bytes / 1e6:g} MB, where the oldest events are deleted; "
            "pull them, or raise max_mb under [events]"
        )

    def _is_short_of_room(self) -> bool:
        """Whether the cap will soon delete events that have not been pulled."""
        room = _WARNING_SHARE * self._max_bytes - self._file_bytes
        finished, open_file = self._finished, self._path
        if sum(finished.values()) < room:
            return False
        pulled = {note.name[len(_PULLED) :] for note in self._folder.parent.glob(f"{_PULLED}*")}
        if open_file and _stem(open_file.name) in pulled:
            return False
        for path, size in reversed(finished.items()):
            room -= size
            if _stem(path.name) in pulled:
                break
        return room <= 0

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
            # Deleting one spare makes room to compress, which frees more than it took. If it did
            # not help, as when another writer takes the space, no second spare is deleted.
            if not self._may_release:
                return False
            self._may_release = False
            self._reserve.release_one()
            return self._compress(path)
        self._may_release = True
        return True
