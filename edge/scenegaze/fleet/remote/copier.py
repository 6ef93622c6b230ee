"""Brings one camera's files up to date on the workstation. It only adds to what is there."""

import glob
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import require
from scenegaze.fleet import messages
from scenegaze.fleet.board.stored_files import is_data_file
from scenegaze.fleet.messages import Addition, CameraEntry, File, Piece
from scenegaze.fleet.prefix_digest import prefix_digest
from scenegaze.fleet.remote.ledger import Copied, Ledger
from scenegaze.fleet.remote.link import Link


class Copier:
    """`revision` is the board's. With `again`, files that were deleted here are copied anew."""

    def __init__(
        self,
        link: Link,
        camera: CameraEntry,
        folder: Path,
        ledger: Ledger,
        revision: int,
        again: bool,
    ) -> None:
        self._link, self._config, self._folder = link, camera.config, folder
        self._copied, self._revision, self._again = ledger.entries, revision, again
        self._added = 0
        self.missed = False  # whether a file had gone from the board before it was read
        self.left_out: set[str] = set()  # the files that were deleted here
        self.needs_upgrade = False  # whether one has grown, on a board too old to send the rest

    def copy(self, file: File) -> int:
        """Returns how many bytes were new."""
        require(
            is_data_file(file.kind, file.name), f"it offers {file.name[:60]!r}, which is no data"
        )
        self._added = 0
        folder = self._folder / ("events" if file.kind == "events" else "")
        folder.mkdir(0o700, exist_ok=True)
        # An event file may have been begun here while it was open, and zipped since.
        name = file.name if file.name in self._copied else _unzipped(file.name)
        earlier = folder / self._copied[name].copy if name in self._copied else None
        deleted = earlier if earlier and not earlier.exists() else None
        if deleted and not self._again and self._copy_additions(file, name, deleted):
            self.left_out.add(name)
        elif file.size:
            copy = self._copy_whole(file, folder / file.name, earlier)
            if deleted and self._again and copy.exists():
                _remove_additions(deleted)
        return self._added

    def forget_all_but(self, files: list[File]) -> None:
        """So that the ledger does not grow for ever."""
        names = {name for file in files for name in (file.name, _unzipped(file.name))}
        for name in self._copied.keys() - names:
            del self._copied[name]

    def _copy_whole(self, file: File, path: Path, earlier: Path | None) -> Path:
        """Returns the copy, which is `path` unless that holds something else."""
        begun = path.with_name(_unzipped(path.name))
        finishing = begun != path and begun.exists() and not path.exists()
        if finishing and self._extend(begun, file, unzip=True):
            copy, name, size = begun, begun.name, file.unzipped_size
        else:
            first = [earlier] if earlier and earlier.suffix == path.suffix else []
            candidates = itertools.chain(first, _versions(path))
            copy = next(place for place in candidates if self._update(place, file))
            name, size = file.name, file.size
        if size := min(size, _size(copy)):
            self._copied[name] = Copied(copy.name, size, _digest(copy, size))
        return copy

    def _update(self, path: Path, file: File) -> bool:
        """False if `path` holds something else."""
        if _size(path) >= file.size:
            return _digest(path, file.size) == file.digest
        if path.exists():
            return self._extend(path, file)
        # A new file stays out of sight until it is whole, since part of a .gz is unreadable.
        partial = path.with_name(f".{path.name}.partial")
        if not self._extend(partial, file):
            partial.unlink(missing_ok=True)
            require(self._extend(partial, file), f"{file.name} changed on the board; pull again")
        if partial.exists() and (_size(partial) >= file.size or path.suffix != ".gz"):
            partial.rename(path)  # if a power cut undoes this, the next pull does it again
        return True

    def _extend(self, path: Path, file: File, unzip: bool = False) -> bool:
        """Adds to `path` for as long as the board's file begins with it."""
        size = file.unzipped_size if unzip else file.size
        while (have := _size(path)) < size:
            ours = _digest(path, have) if have else b""
            request = messages.ReadFile(self._config, file.kind, file.name, have, ours, unzip)
            piece = self._link.ask(request, Piece)
            if not piece.follows:
                return False
            if not piece.data:
                self.missed = True
                break
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with os.fdopen(descriptor, "ab") as out:
                self._added += out.write(piece.data[: size - have])
                out.flush()
                os.fsync(descriptor)
        return True

    def _copy_additions(self, file: File, name: str, deleted: Path) -> bool:
        """Copies what the board has added since `deleted` was pulled, into files of its own.
        False if the board's file is another one by the same name."""
        copied, unzip = self._copied[name], name != file.name
        size = file.unzipped_size if unzip else file.size
        if size <= copied.size:
            return unzip or (size, file.digest) == (copied.size, copied.digest)
        if self._revision < 2:
            self.needs_upgrade = True
            return True
        stem, suffix = _split(deleted.name)
        while copied.size < size:
            where = self._config, file.kind, file.name, copied.size, copied.digest, unzip
            addition = self._link.ask(messages.ReadAddition(*where), Addition)
            if not addition.follows:
                return False
            if addition.size <= copied.size:  # the rest is torn, or the file has gone
                self.missed |= addition.gone
                break
            part = deleted.with_name(f"{stem}+{copied.size}{suffix}")
            write_atomically(part, addition.data, private=True)
            self._added += len(addition.data)
            copied.size, copied.digest = addition.size, addition.digest
        return True


def _remove_additions(copy: Path) -> None:
    """Once `copy` is whole again, they would count twice."""
    stem, suffix = _split(copy.name)
    for path in copy.parent.glob(f"{glob.escape(stem)}+*{suffix}"):
        if _split(path.name)[0][len(stem) + 1 :].isdecimal():
            path.unlink()


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _digest(path: Path, length: int) -> bytes:
    with path.open("rb") as file:
        return prefix_digest(file, length)


def _unzipped(name: str) -> str:
    return name.removesuffix(".gz")


def _split(name: str) -> tuple[str, str]:
    """The stem, and the suffix with any .gz."""
    stem = re.sub(r"\.\w+\Z", "", _unzipped(name))
    return stem, name[len(stem) :]


def _versions(path: Path) -> Iterator[Path]:
    """Where a file may go. It needs another name if the board's no longer begins with our copy,
    as after a power cut, a restored backup or an emptied folder; then both are kept."""
    yield path
    stem, suffix = _split(path.name)
    for number in itertools.count(2):
        yield path.with_name(f"{stem}~{number}{suffix}")
