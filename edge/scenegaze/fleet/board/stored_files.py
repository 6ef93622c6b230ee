"""The board's side of `pull`: lists and reads a camera's events and recordings."""

import gzip
import hashlib
import os
import re
import uuid
import zlib
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import get_args

from scenegaze.base import board_id
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.locks import locked
from scenegaze.fleet.board.cameras import Installed
from scenegaze.fleet.marks import mark
from scenegaze.fleet.messages import PIECE_BYTES, File, Listing, Piece, Read, Shelf

_STEM = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,150}"
_NAMES = {
    "events": re.compile(rf"{_STEM}\.jsonl(\.gz)?"),
    "recording": re.compile(rf"{_STEM}\.rec"),
}


def belongs(shelf: Shelf, name: str) -> bool:
    return bool(_NAMES[shelf].fullmatch(name))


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


def listing(camera: Installed) -> Listing:
    folder, files = _state_dir(camera), []
    for shelf in get_args(Shelf):
        for path in sorted((folder / shelf).iterdir()) if (folder / shelf).exists() else ():
            if belongs(shelf, path.name) and path.is_file() and not path.is_symlink():
                with suppress(FileNotFoundError), _open(path) as file:
                    files.append(_describe(shelf, path.name, file))
    return Listing(_origin(folder), files)


def _describe(shelf: Shelf, name: str, file: BufferedIOBase) -> File:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - 4, 0))  # a .gz file ends with the size of its content
    unzipped_size = int.from_bytes(file.read(4), "little") if name.endswith(".gz") else 0
    return File(shelf, name, size, mark(file, size), unzipped_size)


def read(camera: Installed, request: Read) -> Piece:
    require(belongs(request.shelf, request.name), f"{request.name!r} is not a file to pull")
    try:
        with _open(_state_dir(camera) / request.shelf / request.name) as stored:
            file = gzip.GzipFile(fileobj=stored) if request.unzip else stored
            if request.offset and mark(file, request.offset) != request.mark:
                return Piece(follows=False)
            return Piece(file.read(PIECE_BYTES))
    except FileNotFoundError:
        return Piece()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return Piece(follows=False)  # so it is copied as it is
