"""Training data stays on disk. A shard is a few thousand rows, and the way to their crops."""

import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from scenegaze.base.errors import ScenegazeError, require, require_array
from scenegaze.formats import recording
from scenegaze.vision.crop import HEAD_SHAPE, PATCH_SHAPE, as_patches, crops_in

FOLDS = 4
ROW = np.dtype(
    [
        ("track", np.int64),  # numbered from 0 over the whole dataset
        ("t", float),
        ("velocity", float, 2),
        ("weight", float),  # how much its walking direction should teach; 0 when standing
        ("label_weight", float),  # how much `label_deg` should teach
        ("label_deg", float),  # the best that is known of its yaw; at worst, its walking direction
        ("face_deg", np.float32),  # its near face's fine yaw, or NaN
        ("given_deg", np.float32),  # a user's label, or NaN
        ("head_px", np.float32),  # NaN in an archive
        ("place", np.int64),  # where the shard's reader finds its crop
    ]
)
_HEAD_BYTES = int(np.prod(HEAD_SHAPE))


@dataclass(frozen=True)
class ArchiveHeads:
    """Crops that lie raw in a file from `offset` on. A place is a row number."""

    path: Path
    offset: int

    @classmethod
    def locate(cls, archive: zipfile.ZipFile, path: Path, rows: int, spare: Path) -> "ArchiveHeads":
        """The crops of the archive at `path`. Compressed ones are unpacked into `spare` first."""
        require("heads.npy" in archive.namelist(), "'heads' is not an array")
        entry = archive.getinfo("heads.npy")
        with archive.open(entry) as member:
            old = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, by_column, dtype = read_header(member)
            stand_in = np.broadcast_to(np.zeros((), dtype), shape)
            require(dtype.kind != "f", f"'heads' holds {dtype}, but must hold uint8")
            require_array("heads", stand_in, np.uint8, (rows, *HEAD_SHAPE))
            start = member.tell()
            require(entry.file_size - start == rows * _HEAD_BYTES, "'heads' is cut short")
            if by_column:
                np.frombuffer(member.read(), np.uint8).reshape(shape, order="F").tofile(spare)
                return cls(spare, 0)
            # Reading to the end checks the CRC, whether or not the bytes need a new home.
            with spare.open("wb") as out:
                while block := member.read(1 << 22):
                    if entry.compress_type != zipfile.ZIP_STORED:
                        out.write(block)
        if entry.compress_type != zipfile.ZIP_STORED:
            return cls(spare, 0)
        with path.open("rb") as file:
            file.seek(entry.header_offset)
            name_bytes, extra_bytes = struct.unpack("<26xHH", file.read(30))  # the local header
        return cls(path.resolve(), entry.header_offset + 30 + name_bytes + extra_bytes + start)

    def read(self, places: np.ndarray, whole: bool = False) -> np.ndarray:
        heads = np.empty((len(places), *HEAD_SHAPE), np.uint8)
        starts = np.flatnonzero(np.diff(places, prepend=-2) != 1).tolist()
        with self.path.open("rb") as file:
            for start, end in zip(starts, [*starts[1:], len(places)], strict=False):
                file.seek(self.offset + int(places[start]) * _HEAD_BYTES)
                filled = file.readinto(heads[start:end].data) == (end - start) * _HEAD_BYTES
                require(filled, f"{self.path} changed during training; train again")
        return as_patches(heads) if whole else heads


@dataclass(frozen=True)
class RecordingHeads:
    """A place is a chunk's offset times MAX_ROWS, plus the patch's number in the chunk."""

    path: Path

    def read(self, places: np.ndarray, whole: bool = False) -> np.ndarray:
        heads = np.empty((len(places), *(PATCH_SHAPE if whole else HEAD_SHAPE)), np.uint8)
        offsets, numbers = np.divmod(places, recording.MAX_ROWS)
        with self.path.open("rb") as file:
            for offset in np.unique(offsets).tolist():
                try:
                    patches = recording.read_chunk(file, offset).patches()
                except ScenegazeError as error:
                    raise ScenegazeError(
                        f"{self.path} is damaged ({error}); leave it out"
                    ) from None
                rows = offsets == offset
                heads[rows] = (as_patches if whole else crops_in)(patches[numbers[rows]])
        return heads


@dataclass(frozen=True, eq=False)
class Shard:
    """Small enough to send to a worker, which reads the rows and crops for itself."""

    index: Path
    reader: ArchiveHeads | RecordingHeads
    coverage: np.ndarray  # (FOLDS, 32) its rows' label weights, by fold and direction

    def rows(self, without_fold: int | None = None) -> np.ndarray:
        """Sorted by track, then time."""
        rows = np.load(self.index)
        return rows if without_fold is None else rows[rows["track"] % FOLDS != without_fold]

    def heads(self, rows: np.ndarray) -> np.ndarray:
        return self.reader.read(rows["place"])

    def patches(self, rows: np.ndarray) -> np.ndarray:
        """Whatever was not recorded of them is their edge, repeated."""
        return self.reader.read(rows["place"], whole=True)


def kept_folds(without_fold: int | None) -> np.ndarray:
    return np.arange(FOLDS) != without_fold
