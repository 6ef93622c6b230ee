"""Records tracks and head patches, for the trainer to learn from."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scenegaze import recording
from scenegaze.config import Config
from scenegaze.detect.choice import open_detector
from scenegaze.errors import require
from scenegaze.heads import Method
from scenegaze.observer import Sighting, observe
from scenegaze.view import UNNAMED, View

_CHUNK_S = 2.0  # of footage, or of waiting for it: what a kill can lose
_AHEAD_S = 0.5  # nobody waits for a recording, so its velocities are centred
_ROW_S = 0.095  # faster cameras are thinned to about 10 rows a second
# From this age of a track, its patches are this far apart: a cashier is in view all day.
_THINNING_S = ((300.0, 2.0), (30.0, 0.5), (0.0, 0.0))
_FORGET_S = 10.0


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
    """Takes sightings whose crops are patches, and writes them a chunk at a time."""

    def __init__(self, folder: Path, config: Config, size: tuple[int, int], detector: str) -> None:
        self.tally = Tally()
        self._folder, self._name = folder, config.camera.name or UNNAMED
        self._size, self._method = size, Method(detector)
        self._given = config.camera.given(size)
        self._writer: recording.Writer | None = None
        self._thinner = _Thinner()
        self._rows: list[tuple] = []
        self._patches: list[np.ndarray] = []
        self._row_t, self._flushed_at = -np.inf, time.monotonic()

    def add(self, seen: Sighting) -> None:
        self.tally.frames += 1
        if seen.fingerprint is not None:
            self._fingerprint = seen.fingerprint
        if seen.t - self._row_t >= _ROW_S:
            self._row_t = seen.t
            for i in np.flatnonzero(seen.found & ~np.isnan(seen.rate[:, 0])):
                keep = self._thinner.keeps(seen.id[i], seen.t, seen.visible[i])
                self._rows.append(
                    (seen.id[i], seen.t, seen.box[i], seen.rate[i], seen.head[i], keep)
                )
                if keep:
                    self._patches.append(seen.crops[i])
                if len(self._rows) == recording.MAX_ROWS:
                    self._flush()
        waited_s = time.monotonic() - self._flushed_at
        if self._rows and max(seen.t - self._rows[0][1], waited_s) >= _CHUNK_S:
            self._flush()

    def _flush(self) -> None:
        if self._writer is None:
            view = View(self._name, self._size, self._fingerprint)
            header = recording.Header(view, self._method, self._given, time.time())
            self._writer = recording.Writer(self._folder, header)
        rows, patches, self._rows, self._patches = self._rows, self._patches, [], []
        track, t, *boxes, kept = (np.array(column) for column in zip(*rows, strict=True))
        box, rate, head = np.array(boxes, np.float32)
        jpeg = recording.encode_patches(np.array(patches))
        self._writer.append(
            recording.Chunk(self._fingerprint, track, t, box, rate, head, kept, jpeg)
        )
        self._flushed_at = time.monotonic()
        self.tally.tracks, self.tally.heads = self._thinner.tracks, self.tally.heads + len(patches)

    def close(self) -> None:
        if self._rows:
            self._flush()
        if self._writer:
            self._writer.close()


def collect(
    frames: Iterable[tuple[float, np.ndarray]], size: tuple[int, int], folder: Path, config: Config
) -> Tally:
    """Adds a file to the recording in `folder`, unless nobody is seen."""
    files = recording.recording_files(folder) if folder.is_dir() else []
    earlier = next(filter(None, map(recording.read_header, reversed(files))), None)
    if earlier:
        require(
            earlier.view.camera == (config.camera.name or UNNAMED),
            f"{folder} holds recordings of the camera '{earlier.view.camera}'; give that name "
            "under [camera] in the config, or collect into another folder",
        )
    detector = open_detector(config, earlier.method if earlier else None, str(folder))
    recorder = Recorder(folder, config, size, detector.name)
    recording.make_folder(folder)
    try:
        for seen in observe(frames, detector, _AHEAD_S, recording.PATCH_SIDE):
            recorder.add(seen)
    finally:
        recorder.close()
    return recorder.tally
