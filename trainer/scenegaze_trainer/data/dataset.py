"""Turns recordings and archives into shards, without reading their crops into memory."""

import hashlib
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from scenegaze.base.errors import require
from scenegaze.config.schema import CameraConfig
from scenegaze.formats import recording
from scenegaze.formats.answers import HeadLabel
from scenegaze.formats.archive import open_archive, read_paths
from scenegaze.geometry.angles import BIN_DEG, BINS, FASTEST_MPS, is_walking, speed_mps, walk_deg
from scenegaze.geometry.boxes import centres
from scenegaze.geometry.calibration import Calibration
from scenegaze.view.fingerprint import View
from scenegaze.vision.heads import Method
from scenegaze_trainer.data.shards import FOLDS, ROW, ArchiveHeads, RecordingHeads, Shard
from scenegaze_trainer.data.views import Viewpoint, of_one_kind, sort_by_view

log = logging.getLogger(__name__)

SHARD_ROWS = 16_000
MIN_HEADS, MIN_TRACKS = 200, 6
_FRAME_S = 0.1  # a row weighs 1 at this interval or more, and less on faster cameras
_TRACK_WEIGHT = 60.0  # the most that one track weighs: its frames share one face and one habit
_SETTING_OFF_S = 0.6  # people who have just stood are still turning to face their way
_LABEL_S = 0.26  # between a user's label and the recorded head that it is given to

TimedLabel = tuple[float, HeadLabel]


@dataclass(eq=False)
class Dataset:
    folder: Path  # where the shards' rows are kept
    shards: list[Shard] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # what names each file's rows
    tracks: int = 0
    heads: int = 0
    walking_heads: int = 0
    seconds: int = 0  # in which somebody was in view
    # The tracks that teach, by fold, and by each eighth of a turn that they face.
    teaching: np.ndarray = field(default_factory=lambda: np.zeros(FOLDS, int))
    facing: np.ndarray = field(default_factory=lambda: np.zeros(8, int))
    labels: list[str] = field(default_factory=list)  # the keys of the users' labels that were used
    method: Method | None = None
    view: View | None = None
    calibration: Calibration | None = None
    footprints: np.ndarray | None = None  # boxes from the view, for the report

    def add(self, rows: np.ndarray, reader: ArchiveHeads | RecordingHeads, source: str) -> None:
        """Adds one file's rows, which are sorted by track and time."""
        self.sources.append(source)
        rows["track"] = np.cumsum(np.diff(rows["track"], prepend=rows["track"][:1]) != 0)
        _weigh(rows)
        rows["track"] += self.tracks
        self.tracks, self.heads = int(rows["track"][-1]) + 1, self.heads + len(rows)
        self.walking_heads += int(np.count_nonzero(rows["weight"]))
        self.seconds += len(np.unique(rows["t"].astype(int)))
        self._count(rows)
        for part in np.array_split(rows, -(-len(rows) // SHARD_ROWS)):
            self.shards.append(_saved(part, self.folder / f"rows-{len(self.shards)}.npy", reader))

    def _count(self, rows: np.ndarray) -> None:
        rows = rows[rows["label_weight"] > 0]
        self.teaching += np.bincount(np.unique(rows["track"]) % FOLDS, minlength=FOLDS)
        facing = np.round(rows["label_deg"] / 45).astype(int) % 8
        pairs, counts = np.unique(rows["track"] * 8 + facing, return_counts=True)
        self.facing += np.bincount(pairs[counts >= 3] % 8, minlength=8)

    def relabelled(self, shard: np.ndarray, row: np.ndarray, label_deg: np.ndarray) -> "Dataset":
        """A copy in which these rows of these shards have the teachers' labels."""
        data = replace(self, shards=[], teaching=0 * self.teaching, facing=0 * self.facing)
        for number, old in enumerate(self.shards):
            rows, ours = old.rows(), shard == number
            rows["label_deg"][row[ours]] = label_deg[ours]
            teaches = rows["label_weight"] > 0
            teaches[row[ours]] = True
            rows["label_weight"] = _weights(rows, teaches)
            data._count(rows)
            data.shards.append(_saved(rows, self.folder / f"taught-{number}.npy", old.reader))
        return data

    @property
    def _labelled_heads(self) -> int:
        return sum(
            int(np.count_nonzero(shard.rows()["label_weight"])) for shard in self.shards[:100]
        )

    @property
    def is_enough(self) -> bool:
        folds, tracks = np.count_nonzero(self.teaching), self.teaching.sum()
        return bool(self._labelled_heads >= MIN_HEADS and tracks >= MIN_TRACKS and folds > 1)

    def require_enough(self) -> None:
        mass = self._labelled_heads
        require(
            mass,
            f"nobody walks faster than 0.7 m/s in these {self.heads} heads, and nothing else shows "
            "where they point; add footage of people walking, or check the frame rate (--fps) and "
            "that velocities are in m/s",
        )
        require(
            self.is_enough,
            f"too little data: {mass} heads of {self.teaching.sum()} people whose direction shows, "
            f"where {MIN_HEADS} heads of {MIN_TRACKS} are the least; collect more footage",
        )


def _saved(rows: np.ndarray, index: Path, reader: ArchiveHeads | RecordingHeads) -> Shard:
    np.save(index, rows)
    cell = rows["track"] % FOLDS * BINS + label_bins(rows)
    coverage = np.bincount(cell, rows["label_weight"], FOLDS * BINS).reshape(FOLDS, BINS)
    return Shard(index, reader, coverage)


def label_bins(rows: np.ndarray) -> np.ndarray:
    return np.round(rows["label_deg"] / BIN_DEG).astype(int) % BINS


def gaps_s(rows: np.ndarray) -> np.ndarray:
    """Since each row's track was last seen; infinite at its start."""
    return np.where(np.diff(rows["track"], prepend=-1) == 0, np.diff(rows["t"], prepend=0), np.inf)


def _weights(rows: np.ndarray, teaches: np.ndarray) -> np.ndarray:
    track, weight = (
        rows["track"] - rows["track"][0],
        np.minimum(gaps_s(rows) / _FRAME_S, 1) * teaches,
    )
    return weight * (_TRACK_WEIGHT / np.maximum(np.bincount(track, weight), _TRACK_WEIGHT))[track]


def _weigh(rows: np.ndarray) -> None:
    """For sorted rows. A user's label teaches; or else a face that was near enough to have a fine
    yaw; or else a walker's path."""
    track, t = rows["track"], rows["t"]
    walking = is_walking(rows["velocity"])
    stood = np.maximum.accumulate(np.where(walking, 0, np.arange(len(t))))
    setting_off = ~walking[stood] & (track[stood] == track) & (t - t[stood] <= _SETTING_OFF_S)
    rows["weight"] = _weights(
        rows, walking & ~setting_off & (speed_mps(rows["velocity"]) < FASTEST_MPS)
    )
    seen_deg = np.where(np.isnan(rows["given_deg"]), rows["face_deg"], rows["given_deg"])
    unseen = np.isnan(seen_deg)
    rows["label_weight"] = rows["weight"] * unseen + _weights(rows, ~unseen)
    rows["label_deg"] = np.where(unseen, walk_deg(rows["velocity"]), seen_deg)


def _rows(track: np.ndarray, t: np.ndarray, velocity: np.ndarray, place: np.ndarray) -> np.ndarray:
    rows = np.zeros(len(t), ROW)
    rows["track"], rows["t"], rows["velocity"], rows["place"] = track, t, velocity, place
    rows["face_deg"] = rows["given_deg"] = rows["head_px"] = np.nan
    return rows


def recording_files(path: Path, suffix: str = recording.SUFFIX) -> list[Path]:
    """Also those in the folder for each camera that `pull` makes."""
    return recording.recording_files(path, suffix) or sorted(path.glob(f"*/*{suffix}"))


def source_name(header: recording.Header) -> str:
    """A recording may have grown since it was learned, so a source is this name and then a time.
    Footage has one name, however often it is copied and collected."""
    return footage_name(header.footage) if header.footage else f"{header.started!r} to "


def footage_name(footage_id: str) -> str:
    return f"{footage_id} to "


def read_headers(paths: Iterable[Path]) -> dict[Path, recording.Header]:
    """Of the recordings' files. Heads from different cameras or detectors cannot be mixed."""
    headers: dict[Path, recording.Header] = {}
    for path in paths:
        files = recording_files(path)
        require(files, f"{path} holds no recording; make one with `scenegaze collect`")
        headers |= {file: header for file in files if (header := recording.read_header(file))}
    kinds = {(h.view.camera, h.method): file for file, h in headers.items()}
    require(
        len(kinds) < 2,
        " and ".join(f"{f} (camera '{c}', {m.detector}, {m.crop})" for (c, m), f in kinds.items())
        + " were not recorded alike; train a bundle for each, and see `scenegaze merge`",
    )
    return headers


def recording_rows(
    path: Path, header: recording.Header, viewpoints: list[Viewpoint], labels: Sequence[TimedLabel]
) -> tuple[np.ndarray, list[str]]:
    """The rows that have a patch and a camera model, and the keys of the labels on them."""
    parts, heads = [np.zeros(0, ROW)], [np.zeros((0, 4), np.float32)]
    chunks = recording.read_chunks(path, warn=False)  # the first reading has warned
    for viewpoint, (offset, chunk) in zip(viewpoints, chunks, strict=False):
        if viewpoint.camera:
            kept = chunk.has_patch
            box, rate = (column[kept].astype(float) for column in (chunk.box, chunk.rate))
            velocity = viewpoint.camera.ground(box, rate, header.view.size).velocity
            place = offset * recording.MAX_ROWS + np.arange(kept.sum())
            parts.append(_rows(chunk.track[kept], chunk.t[kept], velocity, place))
            parts[-1]["head_px"] = chunk.head[kept, 3]
            heads += [chunk.head[kept]] * bool(labels)
            if chunk.face_deg is not None:
                face_deg = chunk.face_deg[kept]
                parts[-1]["face_deg"] = np.where(face_deg == recording.NO_FACE, np.nan, face_deg)
    rows, head, keys = np.concatenate(parts), np.concatenate(heads), []
    for t, label in labels:
        near = np.flatnonzero(np.abs(rows["t"] - t) < _LABEL_S)
        apart = np.hypot(*(centres(head[near]) - (label.x, label.y)).T) / head[near, 3]
        if (apart < 1).any():
            rows["given_deg"][near[np.argmin(apart + np.abs(rows["t"][near] - t))]] = label.yaw_deg
            keys.append(label.key)
    return rows, keys


def survey(
    paths: Sequence[Path],
    folder: Path,
    camera: CameraConfig,
    known: Collection[str] = (),
    grey: bool | None = None,
    labels: Mapping[str, Sequence[TimedLabel]] | None = None,
) -> Dataset:
    """`known` are the sources to leave out. `grey` is the kind of footage to keep, if that is
    settled. `labels` are by footage id."""
    data = Dataset(folder)
    headers = of_one_kind(read_headers(filter(recording.is_recording, paths)), grey)
    if headers:
        viewpoints, by_file = sort_by_view(headers, camera)
        _describe_view(data, [v for v in viewpoints if v.camera], len(viewpoints))
        for path, header in headers.items():
            data.method, name = header.method, source_name(header)
            ends = [float(s[len(name) :]) for s in (*known, *data.sources) if s.startswith(name)]
            rows, keys = recording_rows(
                path, header, by_file[path], (labels or {}).get(header.footage, ())
            )
            rows = rows[rows["t"] > max(ends, default=-1)]
            if len(rows):
                source = f"{name}{float(rows['t'].max())!r}"
                rows = rows[np.lexsort((rows["t"], rows["track"]))]
                data.add(rows, RecordingHeads(path.resolve()), source)
                data.labels += keys
            elif ends:
                log.info("left out %s, which has been learned already", path)
    for number, path in enumerate(paths):
        if not recording.is_recording(path):
            rows, reader, source = read_archive(path, folder / f"heads-{number}")
            if source in (*known, *data.sources):
                log.info("left out %s, which has been learned already", path)
            elif len(rows):
                data.add(rows, reader, source)
    return data


def read_archive(path: Path, spare: Path) -> tuple[np.ndarray, ArchiveHeads, str]:
    """Its sorted rows, the way to their crops, and its name as a source."""
    with open_archive(path) as archive:
        track, t, velocity = read_paths(archive)
        assert archive.zip is not None
        reader = ArchiveHeads.locate(archive.zip, path, len(t), spare)
    order = np.lexsort((t, track))
    rows = _rows(track[order], t[order], velocity[order], order)
    del track, t, velocity, order
    digest = hashlib.sha256(reader.read(rows["place"][:: len(rows) // 16 + 1]).tobytes())
    for name in ("track", "t", "velocity"):
        digest.update(rows[name].tobytes())
    return rows, reader, digest.hexdigest()


def _describe_view(data: Dataset, calibrated: list[Viewpoint], views: int) -> None:
    require(calibrated, "too little data: the recording holds hardly anyone; collect more footage")
    latest = calibrated[-1]
    data.view, data.calibration = latest.view, latest.calibration
    data.footprints = latest.samples().box
    if views > 1:
        log.warning(
            "the recordings show %d different views; %d had enough people to be calibrated, each "
            "on its own, and the bundle is for the latest of those",
            *(views, len(calibrated)),
        )
    if data.calibration:
        log.info("camera: %s", data.calibration)
    else:
        log.warning(
            "too few people walked in full view to calibrate the camera; for targets on the floor, "
            "give height_m, tilt_deg and hfov_deg in the config"
        )
