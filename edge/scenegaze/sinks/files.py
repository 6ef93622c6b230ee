"""JSON Lines in numbered files. None is named, ordered or deleted by date: clocks can be wrong."""

import logging
import os
import re
from contextlib import ExitStack
from pathlib import Path

from scenegaze.base.atomic_file import sync_folder
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.locks import claimed
from scenegaze.config.schema import Config
from scenegaze.sinks.writers import Outlet

log = logging.getLogger(__name__)

_FILES_PER_CAP = 10
_LEAST_UNCAPPED_FILE_BYTES = 2_000_000  # or a small cap would give a long video countless files


class NumberedFiles(Outlet):
    """Each run starts a new file, so a line that a power cut tore is the last of its file.

    A camera never ends, so its oldest files make room under the cap. Stored footage does end, and
    all of its records are wanted, so it deletes nothing.
    """

    _names: re.Pattern[str]  # of the only files that it ever deletes; group 1 is the number
    _max_bytes: int
    _file_bytes: int

    def __init__(self, folder: Path, live: bool) -> None:
        self._folder, self._live = folder, live
        self._path: Path | None = None
        self._size = self._number = 0
        self._finished: dict[Path, int] = {}  # the size of each file before the open one
        self._mid_line = self._unsynced = self._reached_cap = False
        with ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                held = stack.enter_context(claimed(folder))
            except OSError as error:
                raise ScenegazeError(f"{self.name}: {self.explain(error)}") from None
            require(
                os.access(folder, os.W_OK),
                f"{folder} is read-only for this user; choose another folder",
            )
            require(
                held,
                f"other records are being written to {folder}; give these a folder of their own",
            )
            self._lock = stack.pop_all()

    def write(self, data: bytes) -> int:
        if self._size and self._size + len(data) > self._file_bytes and not self._mid_line:
            self._finish()
        path = self._path or self._begin()
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        except FileNotFoundError:  # moved or deleted: go on in a new file, from a whole line
            self._path, self._size, self._unsynced = None, 0, False
            skipped = data.find(b"\n") + 1 if self._mid_line else 0
            self._mid_line = False
            return skipped
        try:
            count = os.write(descriptor, data)
        finally:
            os.close(descriptor)
        self._size += count
        self._mid_line, self._unsynced = not data.endswith(b"\n", 0, count), True
        return count

    def close(self) -> None:
        with self._lock:
            self._finish()

    def explain(self, error: OSError) -> str:
        return f"cannot write to {self._folder} ({error.strerror}); check the path and the disk"

    def _set_cap(self, max_mb: float) -> None:
        self._max_bytes = int(max_mb * 1e6)
        least = 0 if self._live else _LEAST_UNCAPPED_FILE_BYTES
        self._file_bytes = max(self._max_bytes // _FILES_PER_CAP, least)

    def _create(self, number: int) -> Path:
        raise NotImplementedError

    def _list(self) -> list[tuple[int, Path]]:
        """Oldest first."""
        found = ((self._names.fullmatch(path.name), path) for path in self._folder.iterdir())
        return sorted((int(match[1]), path) for match, path in found if match)

    def _begin(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        files = self._list()
        self._number = max(self._number, files[-1][0] if files else 0) + 1
        sizes = {path: path.stat().st_size for _, path in files}
        if self._live:
            self._make_room(sizes)
        elif sum(sizes.values()) > self._max_bytes:
            self._tell_of_cap("is past its max_mb, which binds only a camera; nothing is deleted")
        self._finished, self._path = sizes, self._create(self._number)
        sync_folder(self._folder)
        return self._path

    def _make_room(self, sizes: dict[Path, int]) -> None:
        """For all of the next file. What is deleted is also taken out of `sizes`."""
        excess = sum(sizes.values()) + self._file_bytes - self._max_bytes
        for path in list(sizes):
            if excess <= 0:
                break
            self._tell_of_cap("has reached its max_mb; its oldest files make room")
            path.unlink(missing_ok=True)
            excess -= sizes.pop(path)

    def _tell_of_cap(self, text: str) -> None:
        if not self._reached_cap:
            log.warning("%s %s", self._folder, text)
        self._reached_cap = True

    def _finish(self) -> None:
        self._sync()
        self._path, self._size = None, 0

    def _sync(self) -> None:
        if self._path and self._unsynced and self._path.exists():
            with self._path.open("rb") as file:
                os.fsync(file.fileno())
        self._unsynced = False


class RecordFiles(NumberedFiles):
    name = "files"
    _names = re.compile(r"records-(\d{8,})\.jsonl")

    def configure(self, config: Config) -> None:
        assert config.files
        self.takes_frames = config.files.frames
        self._set_cap(config.files.max_mb)

    def _create(self, number: int) -> Path:
        path = self._folder / f"records-{number:08d}.jsonl"
        path.touch(exist_ok=False)
        return path
