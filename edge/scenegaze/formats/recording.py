"""Recordings: folders of append-only files, one for each `collect`. See docs/formats.md."""

import itertools
import logging
import mmap
import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO, TypeVar

import cv2
import msgspec
import numpy as np

from scenegaze.base.atomic_file import sync_folder
from scenegaze.base.errors import ScenegazeError, require, require_array
from scenegaze.base.packing import pack, unpack
from scenegaze.geometry.camera import LIMITS, check_limit
from scenegaze.view.fingerprint import GRID, View
from scenegaze.vision.crop import PATCH_SHAPE
from scenegaze.vision.heads import Method

log = logging.getLogger(__name__)

T = TypeVar("T")

VERSION = 2
SUFFIX, FRAMES_SUFFIX = ".rec", ".frames"
MAX_ROWS = 1000  # of a chunk
MAX_PATCHES = 680  # they are stacked in one JPEG, which ends at 65,500 rows
NO_FACE = -128

_MARK = b"SGZR"
_MAX_PAYLOAD = 16 << 20
_LATEST_S = 1e11  # as a Unix time, the year 5138
_FRAMING = struct.Struct("<4sII")  # the mark, the payload's length and its CRC-32
_JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, 90),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]


class _Versioned(msgspec.Struct):
    version: int


@dataclass(frozen=True, eq=False)
class Header:
    view: View
    method: Method
    given: dict[str, float]  # the camera's values that the config gave
    started: float  # Unix time
    version: int = VERSION
    footage: str = ""  # the content id of the video or folder that it was collected from

    def __post_init__(self) -> None:
        require(0 <= self.started < _LATEST_S, "its start time is out of range")
        for name, value in self.given.items():
            require(name in LIMITS, f"'{name}' is not a value of the camera")
            check_limit(name, value)


@dataclass(frozen=True, eq=False)
class Chunk:
    """A few seconds of people, a row for each person and frame. `jpeg` has a patch for each row
    that is marked in `has_patch`, top to bottom. `rate` is as in `TrackedFrame`. `face_deg` is the
    fine yaw of each row, or NO_FACE, unless no row has one."""

    fingerprint: np.ndarray
    track: np.ndarray
    t: np.ndarray
    box: np.ndarray
    rate: np.ndarray
    head: np.ndarray
    has_patch: np.ndarray
    jpeg: bytes
    face_deg: np.ndarray | None = None

    def __post_init__(self) -> None:
        require_array("fingerprint", self.fingerprint, np.int8, (*GRID, 2))
        require_array("track", self.track, np.int64, (None,))
        rows = len(self.track)
        require(1 <= rows <= MAX_ROWS, "a chunk has too many rows, or none")
        require_array("t", self.t, np.float64, (rows,))
        require((np.abs(self.t) < _LATEST_S).all(), "'t' is out of range")
        require_array("has_patch", self.has_patch, np.bool_, (rows,))
        for name in ("box", "rate", "head"):
            require_array(name, getattr(self, name), np.float32, (rows, 4))
            require((np.abs(getattr(self, name)) < 1e6).all(), f"'{name}' is out of range")
        require((self.box[:, 2:] > 0).all(), "a box is empty")
        if self.face_deg is not None:
            require_array("face_deg", self.face_deg, np.int8, (rows,))

    def patches(self) -> np.ndarray:
        """(N, 96, 64, 3), or in version 1, only the top square of each."""
        count, (height, width, _) = int(self.has_patch.sum()), PATCH_SHAPE
        if not count:
            return np.empty((0, *PATCH_SHAPE), np.uint8)
        stack = decode_jpeg(self.jpeg, (width, count * height), (width, count * width))
        return stack.reshape(count, -1, width, 3)


@dataclass(frozen=True, eq=False)
class WholeFrame:
    """An item of a .frames file. `jpeg` is at the size of its header's view."""

    t: float
    jpeg: bytes


def decode_jpeg(jpeg: bytes, *sizes: tuple[int, int]) -> np.ndarray:
    """It must declare one of these widths and heights, or a bad one could ask for gigabytes."""
    declared = [b"\xff\xc0\x00\x11\x08" + struct.pack(">HH", h, w) for w, h in sizes if h < 1 << 16]
    picture, at = None, 2
    while jpeg[at : at + 2] in (b"\xff\xe0", b"\xff\xdb"):  # the JFIF mark, and tables
        at += 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
    if jpeg.startswith(tuple(declared), at):
        picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    if picture is None or picture.shape[1::-1] not in sizes:
        raise ScenegazeError("a chunk's picture does not match its rows")
    return picture


def encode_jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", picture, _JPEG)[1].tobytes()


def encode_patches(patches: np.ndarray) -> bytes:
    return encode_jpeg(patches.reshape(-1, *PATCH_SHAPE[1:])) if len(patches) else b""


def recording_files(path: Path, suffix: str = SUFFIX) -> list[Path]:
    return sorted(path.glob(f"*{suffix}")) if path.is_dir() else [path]


def all_files(folder: Path) -> list[Path]:
    """Those of tracks, and then those of whole frames."""
    return recording_files(folder) + recording_files(folder, FRAMES_SUFFIX)


def is_recording(path: Path) -> bool:
    return path.is_dir() or path.suffix == SUFFIX


def make_folder(folder: Path, group: bool = False) -> None:
    """For its owner alone, unless `group`."""
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file; give a folder")
    folder.mkdir(0o770 if group else 0o700, parents=True, exist_ok=True)
    require(os.access(folder, os.W_OK), f"{folder} is not writable; give another folder")
    # Never a folder with other uses.
    if not group and all(path.suffix in (SUFFIX, FRAMES_SUFFIX) for path in folder.iterdir()):
        folder.chmod(0o700)


class Writer:
    """Starts a new file in the folder. What `append` has returned from is on the disk."""

    def __init__(
        self, folder: Path, header: Header, group: bool = False, suffix: str = SUFFIX
    ) -> None:
        mode = 0o640 if group else 0o600
        numbers = [int(p.stem) for p in recording_files(folder, suffix) if p.stem.isdecimal()]
        for number in itertools.count(max(numbers, default=0) + 1):
            self.path = folder / f"{number:06d}{suffix}"
            try:
                descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
                break
            except FileExistsError:  # another collect took this number just now
                continue
        self._file = os.fdopen(descriptor, "ab")
        self.append(header)
        sync_folder(folder)

    def append(self, item: Header | Chunk | WholeFrame) -> None:
        payload = pack(item)
        try:
            self._file.write(_FRAMING.pack(_MARK, len(payload), zlib.crc32(payload)) + payload)
            self._file.flush()
            os.fsync(self._file.fileno())
        except OSError as error:
            raise ScenegazeError(
                f"{self.path}: {error.strerror}; what was recorded before this is kept"
            ) from None

    def close(self) -> None:
        self._file.close()


def _payload(file: BinaryIO, at: int) -> bytes:
    """What is framed at this offset, or nothing if it is torn or damaged."""
    file.seek(at)
    mark, length, crc = _FRAMING.unpack(file.read(_FRAMING.size).ljust(_FRAMING.size))
    payload = file.read(length) if mark == _MARK and length <= _MAX_PAYLOAD else b""
    return payload if zlib.crc32(payload) == crc else b""


def item_ends(file: BufferedIOBase) -> Iterator[int]:
    """The offset at which each item ends, the header first, up to one that is not whole."""
    at, size = 0, file.seek(0, os.SEEK_END)
    while at + _FRAMING.size <= size:
        file.seek(at)
        mark, length, _ = _FRAMING.unpack(file.read(_FRAMING.size))
        at += _FRAMING.size + length
        if mark != _MARK or at > size:
            return
        yield at


def read_header(path: Path) -> Header | None:
    """None for a file that was cut off before anything was recorded in it."""
    with path.open("rb") as file:
        payload = _payload(file, 0)
    if not payload and path.stat().st_size < 1024:
        return None
    try:
        require(payload, "its header is unreadable")
        version = unpack(payload, _Versioned).version
        if version <= VERSION:
            return unpack(payload, Header)
    except ScenegazeError as error:
        raise ScenegazeError(
            f"{path} is damaged or not a recording ({error}); move it out of the folder"
        ) from None
    raise ScenegazeError(
        f"{path} is a version {version} recording, newer than the version {VERSION} that this "
        "release reads; upgrade scenegaze"
    )


def read_chunk(file: BinaryIO, at: int) -> Chunk:
    return unpack(_payload(file, at), Chunk)


def read_chunks(path: Path, warn: bool = True) -> Iterator[tuple[int, Chunk]]:
    return read_items(path, Chunk, warn)


def read_items(path: Path, kind: type[T], warn: bool = True) -> Iterator[tuple[int, T]]:
    """Every whole item, with its offset. A torn or damaged one costs only its own few seconds."""
    lost = 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = _FRAMING.size + len(_payload(file, 0))
        while 0 <= at < len(data):
            try:
                item = unpack(_payload(file, at), kind)
            except ScenegazeError:
                lost, at = lost + 1, data.find(_MARK, at + 1)
            else:
                yield at, item
                at = file.tell()
    if lost and warn:
        log.warning("%s: skipped %d torn or damaged chunk(s) of a few seconds each", path, lost)
