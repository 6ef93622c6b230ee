"""The workstation's side of `pull`. It only ever makes files and adds to their ends.

OUT/CAMERA@HOST/*.rec            so that `train` takes the folder
OUT/CAMERA@HOST/events/*.jsonl   and `report` takes it, or OUT
OUT/CAMERA@HOST/.from-ID         the installation that the folder belongs to
"""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from scenegaze.base.atomic_file import sync_folder
from scenegaze.base.errors import require
from scenegaze.base.locks import locked
from scenegaze.fleet import messages
from scenegaze.fleet.board.stored_files import belongs
from scenegaze.fleet.marks import mark
from scenegaze.fleet.messages import Camera, File, Listing, Piece, Result
from scenegaze.fleet.remote.link import Link


def pull(link: Link, camera: Camera, out: Path) -> Result:
    listing = link.ask(messages.List(camera.config), Listing)
    folder = _folder_for(listing.origin, camera.name, link.host, out)
    added = {"events": 0, "recording": 0}
    with locked(folder):
        copier = _Copier(link, camera, folder)
        # The open event file may be zipped under a new name while older ones are being copied.
        for _ in range(2):
            copier.missed = False
            for file in listing.files:
                added[file.shelf] += copier.copy(file)
            if not copier.missed:
                break
            origin, listing = listing.origin, link.ask(messages.List(camera.config), Listing)
            require(listing.origin == origin, "it was reinstalled just now; pull again")
    news = [f"{_amount(size)} of {shelf}" for shelf, size in added.items() if size]
    return Result(True, f"{' and '.join(news) or 'nothing new'} in {folder}", folder=str(folder))


def _amount(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _folder_for(origin: str, camera: str, host: str | None, out: Path) -> Path:
    """The one that already has this installation's files, even if it has been renamed."""
    label = f".from-{origin}"
    parts = [camera, host.rpartition("@")[2].removeprefix("ssh://")] if host else [camera]
    plain = (re.sub(r"[^\w.-]", "_", part).lstrip(".-") or "_" for part in parts)
    name = "@".join(part.encode()[:100].decode(errors="ignore") for part in plain)
    out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        if known := sorted(out.glob(f"*/{label}")):
            return known[0].parent
        others = (out / f"{name}+{number}" for number in itertools.count(2))
        folder = next(filter(_is_free, itertools.chain([out / name], others)))
        folder.mkdir(0o700, exist_ok=True)
        folder.chmod(0o700)
        (folder / label).touch()
        sync_folder(folder)
        sync_folder(out)
    return folder


def _is_free(path: Path) -> bool:
    return not path.is_symlink() and not (path.exists() and (path.is_file() or any(path.iterdir())))


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _mark(path: Path, length: int) -> bytes:
    with path.open("rb") as file:
        return mark(file, length)


class _Copier:
    def __init__(self, link: Link, camera: Camera, folder: Path) -> None:
        self._link, self._camera, self._folder = link, camera, folder
        self._added = 0
        self.missed = False  # whether a file had gone from the board before it was read

    def copy(self, file: File) -> int:
        """Returns how many bytes were new."""
        require(belongs(file.shelf, file.name), f"it offers {file.name[:60]!r}, which is no data")
        self._added = 0
        path = self._folder / ("events" if file.shelf == "events" else "") / file.name
        path.parent.mkdir(0o700, exist_ok=True)
        # An event file that was begun here while open is finished from its zipped form.
        begun = path.with_suffix("")
        finishing = path.suffix == ".gz" and begun.exists() and not path.exists()
        if finishing and self._extend(begun, file, unzip=True):
            return self._added
        for version in _versions(path):
            if not file.size or self._update(version, file):
                break
        return self._added

    def _update(self, path: Path, file: File) -> bool:
        """False if `path` holds something else."""
        if _size(path) >= file.size:
            return _mark(path, file.size) == file.mark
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
            ours = _mark(path, have) if have else b""
            request = messages.Read(self._camera.config, file.shelf, file.name, have, ours, unzip)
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


def _versions(path: Path) -> Iterator[Path]:
    """Where a file may go. It needs another name if the board's no longer begins with our copy,
    as after a power cut, a restored backup or an emptied folder; then both are kept."""
    yield path
    stem, suffix = re.split(r"(?=\.(?:rec|jsonl|jsonl\.gz)\Z)", path.name)
    for number in itertools.count(2):
        yield path.with_name(f"{stem}~{number}{suffix}")
