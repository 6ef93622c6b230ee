"""Track archives: the .npz files through which people bring their own tracker."""

import logging
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from scenegaze.base.errors import ScenegazeError, require, require_array
from scenegaze.geometry.angles import FASTEST_MPS
from scenegaze.vision.crop import HEAD_SHAPE

log = logging.getLogger(__name__)

MAX_HEADS = 10_000_000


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


@contextmanager
def open_archive(path: Path) -> Iterator[NpzFile]:
    """Whatever is found wrong while the archive is open is reported under its name."""
    with path.open("rb") as file:
        try:
            require(zipfile.is_zipfile(file), "it is not a whole .npz track archive")
            with NpzFile(file, allow_pickle=False) as archive:
                names = ("track", "t", "velocity", "heads")
                missing = ", ".join(name for name in names if name not in archive)
                require(not missing, f"it has no '{missing}'; an archive needs {', '.join(names)}")
                assert archive.zip is not None
                largest = max(entry.file_size for entry in archive.zip.infolist())
                require(
                    largest < (MAX_HEADS + 1) * np.prod(HEAD_SHAPE),
                    f"it holds over {MAX_HEADS:,} heads; split it",
                )
                yield archive
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise ScenegazeError(f"{path}: {error}") from None


def read_paths(archive: NpzFile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The checked `track`, `t` and `velocity`."""
    track, t, velocity = (_numbers(archive, name) for name in ("track", "t", "velocity"))
    require_array("track", track, np.number, (None,))
    whole = (track == np.round(track)) & (np.abs(track.astype(float)) < 2.0**63)
    require(
        whole.all(),
        "'track' must hold whole numbers that fit in 64 bits",
    )
    require_array("t", t, np.number, (len(track),))
    require_array("velocity", velocity, np.number, (len(track), 2))
    order = np.lexsort((t, track))
    twice = order[1:][(np.diff(track[order]) == 0) & (np.diff(t[order]) == 0)]
    if len(twice):
        raise ScenegazeError(
            f"track {track[twice[0]]} has two rows at t = {t[twice[0]]}; keep one row for each "
            "track and time"
        )
    gaps = np.diff(t[order])[np.diff(track[order]) == 0]
    require(
        not len(gaps) or np.median(gaps) < 10,
        "a track's rows are mostly over 10 apart in 't', which must be in seconds",
    )
    if len(t) and np.mean(np.abs(velocity).max(1) > FASTEST_MPS) > 0.3:
        log.warning("many velocities are over %g; they must be in metres a second", FASTEST_MPS)
    return np.asarray(track, np.int64), np.asarray(t, float), np.ascontiguousarray(velocity, float)


def load_archive(path: Path, with_gaze: bool = False) -> Tracks:
    """Reads a whole archive into memory. `gaze` is not even read unless it is asked for."""
    with open_archive(path) as archive:
        track, t, velocity = read_paths(archive)
        heads = np.asarray(archive["heads"])
        require_array("heads", heads, np.uint8, (len(t), *HEAD_SHAPE))
        gaze = None
        if with_gaze and "gaze" in archive:
            gaze = _numbers(archive, "gaze").astype(float)
            require_array("gaze", np.where(np.isnan(gaze), 0, gaze), np.number, (len(t),))
        return Tracks(track, t, velocity, heads, gaze)


def _numbers(archive: NpzFile, name: str) -> np.ndarray:
    array = np.asarray(archive[name])
    require(array.dtype.kind in "iuf", f"'{name}' holds {array.dtype}, but must hold numbers")
    return array
