"""Track archives: the .npz files through which people bring their own tracker."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenegaze.errors import ScenegazeError, require, require_array
from scenegaze.forest import HEAD_SHAPE

MAX_HEADS = 5_000_000  # about 15 GB in memory


@dataclass(frozen=True, eq=False)
class Tracks:
    """Parallel arrays with a row for each head seen, in any order."""

    track: np.ndarray
    t: np.ndarray
    velocity: np.ndarray
    heads: np.ndarray
    gaze: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.t)

    def take(self, rows: np.ndarray | slice) -> "Tracks":
        gaze = None if self.gaze is None else self.gaze[rows]
        return Tracks(self.track[rows], self.t[rows], self.velocity[rows], self.heads[rows], gaze)

    def sorted(self) -> "Tracks":
        """By track, then time. Rows that are in that order already are not copied."""
        order = np.lexsort((self.t, self.track))
        return self if (np.diff(order) == 1).all() else self.take(order)


def load_archive(path: Path, with_gaze: bool = False) -> Tracks:
    """Reads and checks an archive. `gaze` is not even read unless it is asked for."""
    with path.open("rb") as file:
        try:
            require(zipfile.is_zipfile(file), "it is not a whole .npz track archive")
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                return _read(archive, with_gaze)
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise ScenegazeError(f"{path}: {error}") from None


def _read(archive: np.lib.npyio.NpzFile, with_gaze: bool) -> Tracks:
    names = ("track", "t", "velocity", "heads")
    missing = [name for name in names if name not in archive]
    require(not missing, f"it has no '{', '.join(missing)}'; an archive needs {', '.join(names)}")
    assert archive.zip is not None
    require(
        max(entry.file_size for entry in archive.zip.infolist()) <= MAX_HEADS * np.prod(HEAD_SHAPE),
        f"it holds over {MAX_HEADS:,} heads; split it",
    )
    track, t, velocity = (_numbers(archive, name) for name in names[:3])
    require_array("track", track, np.number, (None,))
    rows = len(track)
    require((track == np.round(track)).all(), "'track' must hold whole numbers")
    require_array("t", t, np.number, (rows,))
    require_array("velocity", velocity, np.number, (rows, 2))
    order = np.lexsort((t, track))
    twice = order[1:][(np.diff(track[order]) == 0) & (np.diff(t[order]) == 0)]
    if len(twice):
        raise ScenegazeError(
            f"track {track[twice[0]]} has two rows at t = {t[twice[0]]}; keep one row for each "
            "track and time"
        )
    heads = np.asarray(archive["heads"])
    require_array("heads", heads, np.uint8, (rows, *HEAD_SHAPE))
    gaze = None
    if with_gaze and "gaze" in archive:
        gaze = _numbers(archive, "gaze").astype(float)
        require_array("gaze", np.where(np.isnan(gaze), 0, gaze), np.number, (rows,))
    velocity = np.ascontiguousarray(velocity, float)
    return Tracks(track.astype(np.int64), t.astype(float), velocity, heads, gaze)


def _numbers(archive: np.lib.npyio.NpzFile, name: str) -> np.ndarray:
    array = np.asarray(archive[name])
    require(array.dtype.kind in "iuf", f"'{name}' holds {array.dtype}, but must hold numbers")
    return array
