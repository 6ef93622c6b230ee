"""Turns recordings and archives into shards, without reading their crops into memory."""

import hashlib
import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from scenegaze.base.errors import require
from scenegaze.config.schema import CameraConfig
from scenegaze.formats import recording
from scenegaze.formats.archive import open_archive, read_paths
from scenegaze.geometry.angles import BIN_DEG, BINS, FASTEST_MPS, is_walking, speed_mps, walk_deg
from scenegaze.geometry.calibration import Calibration
from scenegaze.view.fingerprint import View
from scenegaze.vision.heads import Method
from scenegaze_trainer.data.shards import FOLDS, ROW, ArchiveHeads, RecordingHeads, Shard
from scenegaze_trainer.data.views import Viewpoint, of_one_kind, sort_by_view

log = logging.getLogger(__name__)

SHARD_ROWS = 16_000
MIN_WALKING_HEADS, MIN_WALKERS = 200, 6
_FRAME_S = 0.1  # a row weighs 1 at this interval or more, and less on faster cameras
_TRACK_WEIGHT = 60.0  # the most that one track weighs: its frames share one face and one habit
_SETTING_OFF_S = 0.6  # people who have just stood are still turning to face their way


@dataclass(eq=False)
class Dataset:
    folder: Path  # where the shards' rows are kept
    shards: list[Shard] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # what names each file's rows
    tracks: int = 0
    heads: int = 0
    walking_heads: int = 0
    walkers: np.ndarray = field(default_factory=lambda: np.zeros(FOLDS, int))  # tracks, by fold
    walkers_facing: np.ndarray = field(default_factory=lambda: np.zeros(8, int))  # by 45 degrees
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
        walking = rows[rows["weight"] > 0]
        self.walking_heads += len(walking)
        self.walkers += np.bincount(np.unique(walking["track"]) % FOLDS, minlength=FOLDS)
        facing = np.round(walk_deg(walking["velocity"]) / 45).astype(int) % 8
        pairs, counts = np.unique(walking["track"] * 8 + facing, return_counts=True)
        self.walkers_facing += np.bincount(pairs[counts >= 3] % 8, minlength=8)
        for part in np.array_split(rows, -(-len(rows) // SHARD_ROWS)):
            index = self.folder / f"rows-{len(self.shards)}.npy"
            np.save(index, part)
            cell = part["track"] % FOLDS * BINS + label_bins(part)
            coverage = np.bincount(cell, part["label_weight"], FOLDS * BINS).reshape(FOLDS, BINS)
            walked = np.bincount(part["track"] % FOLDS, part["weight"], FOLDS)
            self.shards.append(Shard(index, reader, coverage, walked))

    def require_enough(self) -> None:
        require(self.heads, "the data holds no heads to learn; collect more footage with people")
        require(
            self.walking_heads,
            f"nobody walks faster than 0.7 m/s in these {self.heads} heads, and walking direction "
            "is what teaches the model; add footage of people walking, or check the frame rate "
            "(--fps) and that velocities are in m/s",
        )
        require(
            self.walking_heads >= MIN_WALKING_HEADS
            and self.walkers.sum() >= MIN_WALKERS
            and np.count_nonzero(self.walkers) > 1,
            f"too little data: {self.walking_heads} heads of {self.walkers.sum()} people walking, "
            f"where {MIN_WALKING_HEADS} heads of {MIN_WALKERS} are the least; collect more footage",
        )


def label_bins(rows: np.ndarray) -> np.ndarray:
    return np.round(rows["label_deg"] / BIN_DEG).astype(int) % BINS


def _weigh(rows: np.ndarray) -> None:
    """For sorted rows whose tracks are numbered from 0. A face that was near enough to have a
    fine yaw teaches that; otherwise a walker teaches their path."""
    track, t = rows["track"], rows["t"]
    walking = is_walking(rows["velocity"])
    stood = np.maximum.accumulate(np.where(walking, 0, np.arange(len(t))))
    setting_off = ~walking[stood] & (track[stood] == track) & (t - t[stood] <= _SETTING_OFF_S)
    gap_s = np.where(np.diff(track, prepend=-1) == 0, np.diff(t, prepend=0), _FRAME_S)

    def capped(teaches: np.ndarray) -> np.ndarray:
        weight = np.minimum(gap_s / _FRAME_S, 1) * teaches
        return (
            weight * (_TRACK_WEIGHT / np.maximum(np.bincount(track, weight), _TRACK_WEIGHT))[track]
        )

    rows["weight"] = capped(walking & ~setting_off & (speed_mps(rows["velocity"]) < FASTEST_MPS))
    faceless = np.isnan(rows["label_deg"])
    rows["label_weight"] = rows["weight"] * faceless + capped(~faceless)
    rows["label_deg"][faceless] = walk_deg(rows["velocity"][faceless])


def _rows(track: np.ndarray, t: np.ndarray, velocity: np.ndarray, place: np.ndarray) -> np.ndarray:
    rows = np.zeros(len(t), ROW)
    rows["track"], rows["t"], rows["velocity"], rows["place"] = track, t, velocity, place
    rows["label_deg"] = np.nan
    return rows


def read_headers(paths: Iterable[Path]) -> dict[Path, recording.Header]:
    """Of the recordings' files. Heads from different cameras or detectors cannot be mixed."""
    headers: dict[Path, recording.Header] = {}
    for path in paths:
        # `pull` makes a folder for each camera.
        files = recording.recording_files(path) or sorted(path.glob(f"*/*{recording.SUFFIX}"))
        require(files, f"{path} holds no recording; make one with `scenegaze collect`")
        headers |= {file: header for file in files if (header := recording.read_header(file))}
    kinds = {(h.view.camera, h.method): file for file, h in headers.items()}
    require(
        len(kinds) < 2,
        " and ".join(f"{f} (camera '{c}', {m.detector}, {m.crop})" for (c, m), f in kinds.items())
        + " were not recorded alike; train a bundle for each, and see `scenegaze merge`",
    )
    return headers


def recording_rows(path: Path, header: recording.Header, viewpoints: list[Viewpoint]) -> np.ndarray:
    """The rows that have a patch and a calibrated view."""
    parts = [np.zeros(0, ROW)]
    chunks = recording.read_chunks(path, warn=False)  # the first reading has warned
    for viewpoint, (offset, chunk) in zip(viewpoints, chunks, strict=False):
        if viewpoint.calibration:
            kept = chunk.has_patch
            box, rate = (column[kept].astype(float) for column in (chunk.box, chunk.rate))
            velocity = viewpoint.calibration.camera.ground(box, rate, header.view.size).velocity
            place = offset * recording.MAX_ROWS + np.arange(kept.sum())
            parts.append(_rows(chunk.track[kept], chunk.t[kept], velocity, place))
            if chunk.face_deg is not None:
                face_deg = chunk.face_deg[kept]
                parts[-1]["label_deg"] = np.where(face_deg == recording.NO_FACE, np.nan, face_deg)
    return np.concatenate(parts)


def survey(
    paths: Sequence[Path], folder: Path, camera: CameraConfig, known: Collection[str] = ()
) -> Dataset:
    """`known` are the sources to leave out."""
    data = Dataset(folder)
    headers = of_one_kind(read_headers(filter(recording.is_recording, paths)))
    if headers:
        viewpoints, by_file = sort_by_view(headers, camera)
        _describe_view(data, [v for v in viewpoints if v.calibration], len(viewpoints))
        for path, header in headers.items():
            data.method = header.method
            # A recording may have grown since it was learned, so it is known up to a time.
            name = f"{header.started!r} to "
            ends = [float(s[len(name) :]) for s in (*known, *data.sources) if s.startswith(name)]
            rows = recording_rows(path, header, by_file[path])
            rows = rows[rows["t"] > max(ends, default=-1)]
            if len(rows):
                source = f"{name}{float(rows['t'].max())!r}"
                data.add(
                    rows[np.lexsort((rows["t"], rows["track"]))],
                    RecordingHeads(path.resolve()),
                    source,
                )
            elif ends:
                log.info("left out %s, which has been learned already", path)
    for number, path in enumerate(paths):
        if not recording.is_recording(path):
            _add_archive(data, path, folder / f"heads-{number}", known)
    return data


def _add_archive(data: Dataset, path: Path, spare: Path, known: Collection[str]) -> None:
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
    if digest.hexdigest() in (*known, *data.sources):
        log.info("left out %s, which has been learned already", path)
    elif len(rows):
        data.add(rows, reader, digest.hexdigest())


def _describe_view(data: Dataset, calibrated: list[Viewpoint], views: int) -> None:
    require(
        calibrated,
        "too little data: the recording has too few people walking in full view to calibrate "
        "the camera; collect more footage, or give height_m, tilt_deg and hfov_deg in the config",
    )
    latest = calibrated[-1]
    data.view, data.calibration = latest.view, latest.calibration
    data.footprints = latest.samples().box
    if views > 1:
        log.warning(
            "the recordings show %d different views; %d had enough people to be calibrated, each "
            "on its own, and the bundle is for the latest of those",
            *(views, len(calibrated)),
        )
    log.info("camera: %s", data.calibration)
