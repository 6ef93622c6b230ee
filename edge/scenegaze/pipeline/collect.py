"""Records tracks and head patches, for the trainer to learn from."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec import UNSET

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.packing import pack
from scenegaze.config.schema import Config
from scenegaze.fine.near_faces import NearFaces
from scenegaze.formats import recording
from scenegaze.pipeline.frame_sample import FrameSample
from scenegaze.pipeline.tracked_frame import TrackedFrame
from scenegaze.pipeline.tracking_stage import TrackingSettings, TrackingStage
from scenegaze.view.fingerprint import GRID, View
from scenegaze.view.orientation import OrientationCheck, advice
from scenegaze.vision.crop import PATCH_SHAPE
from scenegaze.vision.detect.choice import open_detector
from scenegaze.vision.detect.scene import with_finder
from scenegaze.vision.downloads import model_folder
from scenegaze.vision.finder import Finder
from scenegaze.vision.heads import Method

_CHUNK_S = 2.0  # of footage, or of waiting for it: what a kill can lose
_AHEAD_S, _MOST_AHEAD_S = 0.5, 2.0  # nobody waits for a recording, so its velocities are centred
_ROW_S = 0.095  # faster cameras are thinned to about 10 rows a second
# From this age of a track, its patches are this far apart: a cashier is in view all day.
_THINNING_S = ((300.0, 2.0), (30.0, 0.5), (0.0, 0.0))
_FORGET_S = 10.0
_FILE_S = 3600.0  # retention deletes whole files
_HEADER_BYTES = 1024  # more than a file's header and a chunk's framing


@dataclass
class Tally:
    frames: int = 0
    tracks: int = 0
    heads: int = 0


class _Thinner:
    def __init__(self) -> None:
        self.tracks = 0
        self._times: dict[int, list[float]] = {}  # first seen, last seen, last patch

    def keeps(self, track: int, t: float, visible: bool) -> bool:
        if track not in self._times:
            self._times = {k: v for k, v in self._times.items() if t - v[1] < _FORGET_S}
            self._times[track] = [t, t, -np.inf]
            self.tracks += 1
        times = self._times[track]
        times[1] = t
        spacing_s = next(spacing for age, spacing in _THINNING_S if t - times[0] >= age)
        if visible and t - times[2] >= spacing_s - 1e-6:
            times[2] = t
            return True
        return False


class Recorder:
    """Takes tracked frames whose crops are patches, and writes them a chunk at a time.

    room: the bytes that it may still write. paths: its latest file, once it has one.
    """

    def __init__(
        self, folder: Path, config: Config, detector: str, group: bool = False, footage: str = ""
    ) -> None:
        self.tally, self.room = Tally(), math.inf
        self.paths: list[Path] = []
        self._folder, self._camera, self._name = folder, config.camera, config.camera_name
        self._method, self._group = Method(detector), group
        self._writer: recording.Writer | None = None
        self._thinner, self._footage = _Thinner(), footage
        self._frames: FrameSample | None = None
        if config.record.frames:
            self._frames = FrameSample(folder, config.record.max_mb, config.mask, group)
        self._rows: list[tuple] = []
        self._patches: list[np.ndarray] = []
        self._fingerprint = np.zeros((*GRID, 2), np.int8)
        self._size, self._grey = (0, 0), False
        self._row_t, self._file_t, self._flushed_at = -np.inf, 0.0, time.monotonic()

    def add(self, seen: TrackedFrame) -> None:
        self.tally.frames += 1
        if (seen.size, seen.grey) != (self._size, self._grey) or seen.t - self._file_t >= _FILE_S:
            self.close()
            self._size, self._grey, self._file_t = seen.size, seen.grey, seen.t
            self._given = self._camera.given(seen.size)
        if seen.sample and seen.sample.fingerprint is not None:
            self._fingerprint = seen.sample.fingerprint
        if self._frames and seen.picture is not None and seen.found.any() and self.room > 0:
            self.room -= self._frames.add(seen.t, seen.picture, self._header())
        if seen.t - self._row_t >= _ROW_S:
            self._row_t = seen.t
            for i in np.flatnonzero(seen.found & ~np.isnan(seen.rate[:, 0])):
                keep = self._thinner.keeps(seen.id[i], seen.t, seen.visible[i])
                face_deg = round(seen.face_deg.get(seen.id[i], recording.NO_FACE))
                self._rows.append(
                    (seen.id[i], seen.t, seen.box[i], seen.rate[i], seen.head[i], keep, face_deg)
                )
                if keep:
                    self._patches.append(seen.crops[i])
                if len(self._rows) == recording.MAX_PATCHES:
                    self._flush()
        if self._rows and seen.t - self._rows[0][1] >= _CHUNK_S:
            self._flush()

    def _header(self) -> recording.Header:
        view = View(self._name, self._size, self._fingerprint, self._grey or UNSET)
        return recording.Header(view, self._method, self._given, time.time(), footage=self._footage)

    def _flush(self) -> None:
        rows, patches, self._rows, self._patches = self._rows, self._patches, [], []
        track, t, *boxes, kept, yaws = (np.array(column) for column in zip(*rows, strict=True))
        box, rate, head = np.array(boxes, np.float32)
        jpeg = recording.encode_patches(np.array(patches))
        face_deg = yaws.astype(np.int8) if (yaws != recording.NO_FACE).any() else None
        chunk = recording.Chunk(self._fingerprint, track, t, box, rate, head, kept, jpeg, face_deg)
        self.room -= len(pack(chunk)) + _HEADER_BYTES
        if self.room < 0:
            self.close()
            raise ScenegazeError(
                f"{self._folder} has reached max_mb under [record]; pull it and empty it, raise "
                "the cap, or set keep_days"
            )
        if self._writer is None:
            self._writer = recording.Writer(self._folder, self._header(), self._group)
            self.paths = [self._writer.path]
        self._writer.append(chunk)
        self._flushed_at = time.monotonic()
        self.tally.tracks, self.tally.heads = self._thinner.tracks, self.tally.heads + len(patches)

    def flush_if_due(self) -> None:
        """For a wait between frames. A file has none, so its chunks never depend on the clock."""
        if self._rows and time.monotonic() - self._flushed_at >= _CHUNK_S:
            self._flush()

    def close(self) -> None:
        """Ends the file. Further frames start another."""
        if self._rows:
            self._flush()
        if self._frames:
            self._frames.close()
        if self._writer:
            self._writer.close()
            self._writer = None


def earlier_method(folder: Path, config: Config) -> Method | None:
    """How the folder's heads were found. Refuses a folder of another camera's."""
    files = recording.recording_files(folder) if folder.is_dir() else []
    earlier = next(filter(None, map(recording.read_header, reversed(files))), None)
    if earlier:
        require(
            earlier.view.camera == config.camera_name,
            f"{folder} holds recordings of the camera '{earlier.view.camera}'; give that name "
            "under [camera] in the config, or collect into another folder",
        )
    return earlier.method if earlier else None


def collect(
    frames: Iterable[tuple[float, np.ndarray] | None],
    folder: Path,
    config: Config,
    footage: str = "",
    finder: Finder | None = None,
) -> Tally:
    """Adds to the recording in `folder`, unless nobody is seen. None is a wait for a frame.
    `footage` is the id of stored frames."""
    general = open_detector(config, earlier_method(folder, config), str(folder))
    recorder, faces = Recorder(folder, config, general.name, footage=footage), NearFaces()
    faces.use(config.fine, None, model_folder(config.model_dir))
    detector = with_finder(general, finder, config.threads) or general
    settings = TrackingSettings(
        detector,
        _AHEAD_S,
        PATCH_SHAPE,
        config.mask,
        _MOST_AHEAD_S,
        sample_pictures=config.record.frames,
    )
    tracking = TrackingStage(settings, faces)
    orientation: dict[tuple[int, int], OrientationCheck] = {}  # by the frames' size
    recording.make_folder(folder)

    def record(seen: TrackedFrame) -> None:
        if seen.sample and not config.camera.upright:
            if seen.size not in orientation:
                orientation[seen.size] = OrientationCheck(general)
            (check := orientation[seen.size]).update(seen.sample)
            if check.is_turned:
                raise ScenegazeError(advice(check.turns, config.picture))
        recorder.add(seen)
        faces.finish(seen.t)

    try:
        for frame in frames:
            for seen in tracking.push(*frame) if frame else ():
                record(seen)
            if not frame:
                recorder.flush_if_due()
        for seen in tracking.flush():
            record(seen)
    finally:
        recorder.close()
    return recorder.tally
