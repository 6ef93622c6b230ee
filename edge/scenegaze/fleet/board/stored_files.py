"""The board's side of `pull`: lists and reads a camera's events and recordings."""

import gzip
import hashlib
import itertools
import os
import re
import uuid
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import get_args

from scenegaze.base import board_id
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.locks import locked
from scenegaze.fleet.board.cameras import Installed
from scenegaze.fleet.messages import (
    PIECE_BYTES,
    REVISION,
    Addition,
    File,
    FileKind,
    FileRequest,
    Listing,
    Piece,
)
from scenegaze.fleet.prefix_digest import prefix_digest
from scenegaze.formats.recording import item_ends
from scenegaze.sinks import event_store

_STEM = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,150}"
_NAMES = {
    "events": re.compile(rf"{_STEM}\.jsonl(\.gz)?"),
    "recording": re.compile(rf"{_STEM}\.(rec|frames)"),
}
_BAD_ZIP = gzip.BadGzipFile, EOFError, zlib.error


def is_data_file(kind: FileKind, name: str) -> bool:
    return bool(_NAMES[kind].fullmatch(name))


def _state_dir(camera: Installed) -> Path:
    folder = camera.config.state_dir
    if not folder:
        raise ScenegazeError(f"nothing is stored; set state_dir in {camera.path}")
    require(Path(folder).exists(), f"nothing is stored in {folder} yet; start the daemon")
    return Path(folder)


def _origin(folder: Path) -> str:
    """Differs between boards and between installations. The id is in a file's name, because an
    empty file can be made on a full disk."""
    if not any(folder.glob("id-*")):
        with locked(folder):
            if not any(folder.glob("id-*")):
                (folder / f"id-{uuid.uuid4().hex}").touch()
    place = folder.resolve() / min(folder.glob("id-*")).name
    return hashlib.blake2s(bytes(place) + board_id.identity(), digest_size=16).hexdigest()


def _open(path: Path) -> BufferedIOBase:
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb")


def listing(camera: Installed, revision: int) -> Listing:
    """`revision` is the workstation's. The first refuses a listing that has .frames files."""
    folder, files = _state_dir(camera), []
    for kind in get_args(FileKind):
        for path in sorted((folder / kind).iterdir()) if (folder / kind).exists() else ():
            known = is_data_file(kind, path.name) and (revision >= 2 or path.suffix != ".frames")
            if known and path.is_file() and not path.is_symlink():
                with suppress(FileNotFoundError), _open(path) as file:
                    files.append(_describe(kind, path.name, file))
    return Listing(_origin(folder), files, REVISION)


def _describe(kind: FileKind, name: str, file: BufferedIOBase) -> File:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - 4, 0))  # a .gz file ends with the size of its content
    unzipped_size = int.from_bytes(file.read(4), "little") if name.endswith(".gz") else 0
    return File(kind, name, size, prefix_digest(file, size), unzipped_size)


@contextmanager
def _requested(camera: Installed, request: FileRequest) -> Iterator[BufferedIOBase]:
    require(is_data_file(request.kind, request.name), f"{request.name!r} is not a file to pull")
    with _open(_state_dir(camera) / request.kind / request.name) as stored:
        yield gzip.GzipFile(fileobj=stored) if request.unzip else stored


def read(camera: Installed, request: FileRequest) -> Piece:
    try:
        with _requested(camera, request) as file:
            if request.offset and prefix_digest(file, request.offset) != request.digest:
                return Piece(follows=False)
            return Piece(file.read(PIECE_BYTES))
    except FileNotFoundError:
        return Piece()
    except _BAD_ZIP:
        return Piece(follows=False)  # so it is copied as it is


def read_addition(camera: Installed, request: FileRequest) -> Addition:
    """From the line or chunk that the request's offset falls in."""
    try:
        with _requested(camera, request) as file:
            if prefix_digest(file, request.offset) != request.digest:
                return Addition(follows=False)
            ends = _item_ends(request.kind, file)
            first = max(bisect_right(ends, request.offset), 1)
            if first >= len(ends):
                return Addition()
            start = ends[first - 1]
            stop = ends[max(first, bisect_right(ends, start + PIECE_BYTES) - 1)]
            file.seek(0)
            header = file.read(ends[0])
            file.seek(start)
            return Addition(header + file.read(stop - start), stop, prefix_digest(file, stop))
    except FileNotFoundError:
        return Addition(gone=True)
    except _BAD_ZIP:
        return Addition(follows=False)


def _item_ends(kind: FileKind, file: BufferedIOBase) -> list[int]:
    """Where the header ends, and then each whole chunk or line. Events have an empty header."""
    if kind == "recording":
        return list(item_ends(file))
    file.seek(0)
    return [0, *itertools.accumulate(len(line) for line in file if line.endswith(b"\n"))]


def note_pulled(camera: Installed, names: list[str]) -> bool:
    event_store.note_pulled(_state_dir(camera) / "events", names)
    return True
