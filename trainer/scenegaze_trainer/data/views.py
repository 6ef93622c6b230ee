"""Sorts a recording's chunks by the view that they show, and calibrates each view on its own."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.schema import CameraConfig
from scenegaze.formats.recording import Chunk, Header, read_chunks
from scenegaze.geometry.calibration import Calibration, Samples, calibrate
from scenegaze.geometry.camera import Camera
from scenegaze.geometry.camera_fit import TYPICAL
from scenegaze.view.fingerprint import SAME_VIEW, View, similarity

log = logging.getLogger(__name__)

_MONOCHROME = 0.8
MIN_SAMPLES = 100  # boxes of moving people; a view with fewer cannot be calibrated
_MAX_SAMPLES = 100_000


@dataclass(eq=False)
class Viewpoint:
    """One position of the camera. Holds the boxes of an even sample of its tracks."""

    first: View
    given: dict[str, float]
    total: np.ndarray  # of its chunks' fingerprints
    chunks: int = 0
    rows: int = 0
    calibration: Calibration | None = None
    camera: Camera | None = None  # the calibration's, or a guess where nobody walks
    _parts: list[Samples] = field(default_factory=list)
    _held: int = 0
    _stride: int = 1

    @property
    def fingerprint(self) -> np.ndarray:
        return np.round(self.total / max(1, self.chunks)).astype(np.int8)

    @property
    def view(self) -> View:
        return View(self.first.camera, self.first.size, self.fingerprint, self.first.grey)

    def add(self, chunk: Chunk, header: Header, file_number: int) -> None:
        self.total += chunk.fingerprint
        self.chunks, self.rows = self.chunks + 1, self.rows + len(chunk.t)
        zoom = np.float64(self.first.size[0] / header.view.size[0])
        boxes = (column.astype(float) * zoom for column in (chunk.box, chunk.rate))
        samples = Samples(chunk.track + (file_number << 32), chunk.t, *boxes)
        self._parts.append(self._thinned(samples.moving(self.first.size)))
        self._held += len(self._parts[-1].t)
        if self._held > _MAX_SAMPLES or len(self._parts) > 1000:
            self._stride *= 2 if self._held > _MAX_SAMPLES else 1
            self._parts = [self._thinned(self.samples())]
            self._held = len(self._parts[0].t)

    def _thinned(self, samples: Samples) -> Samples:
        # A minute of a track at a time, or one person who is there all day could not be thinned.
        return samples.take((samples.track + (samples.t // 60).astype(int)) % self._stride == 0)

    def samples(self) -> Samples:
        return Samples.join(self._parts)


def of_one_kind(files: Mapping[Path, Header], monochrome: bool | None) -> dict[Path, Header]:
    """The grey files or those in colour, as a forest cannot serve both. Unless `monochrome` says
    which, they are the ones in colour, or the grey ones if nearly all are."""
    grey = {path for path, header in files.items() if header.view.grey is True}
    sizes = {path: path.stat().st_size for path in files}
    if monochrome is None:
        monochrome = sum(sizes[path] for path in grey) > _MONOCHROME * sum(sizes.values())
    kept = {path: header for path, header in files.items() if (path in grey) == monochrome}
    kind = "colour" if monochrome else "grey (night)"
    require(
        kept or not files,
        f"the bundle cannot learn from {kind} footage too; train another for it, without --update",
    )
    if len(kept) < len(files):
        log.info("left out %d file(s) of %s footage", len(files) - len(kept), kind)
    return kept


def sort_by_view(
    files: Mapping[Path, Header], config: CameraConfig
) -> tuple[list[Viewpoint], dict[Path, list[Viewpoint]]]:
    """The viewpoints, latest last, and for each file the viewpoint of each of its chunks."""
    viewpoints: list[Viewpoint] = []
    by_file: dict[Path, list[Viewpoint]] = {}
    for number, (path, header) in enumerate(sorted(files.items(), key=lambda f: f[1].started)):
        ours = by_file.setdefault(path, [])
        for _, chunk in read_chunks(path):
            found = _recognise(chunk, header, viewpoints)
            if found is None:
                found = Viewpoint(header.view, {}, np.zeros(chunk.fingerprint.shape))
            else:
                viewpoints.remove(found)
            viewpoints.append(found)
            found.given = {**found.given, **header.given}
            found.add(chunk, header, number)
            ours.append(found)
    _calibrate(viewpoints, config)
    return viewpoints, by_file


def _calibrate(viewpoints: list[Viewpoint], config: CameraConfig) -> None:
    """The config describes the camera as it is now: the latest view that is more than a glimpse."""
    lasting = [v for v in viewpoints if v.rows >= MIN_SAMPLES]
    for viewpoint in lasting:
        latest, samples = viewpoint is lasting[-1], viewpoint.samples()
        given = {**viewpoint.given, **(config.given(viewpoint.first.size) if latest else {})}
        if len(samples.t) >= MIN_SAMPLES or given.keys() >= {"height_m", "tilt_deg", "hfov_deg"}:
            try:
                viewpoint.calibration = calibrate(samples, viewpoint.first.size, given)
            except ScenegazeError:
                if latest:  # an earlier view that is unsupported is only left out
                    raise
            viewpoint.camera = viewpoint.calibration.camera if viewpoint.calibration else None
    if lasting and not any(viewpoint.camera for viewpoint in lasting):
        lasting[-1].camera = replace(TYPICAL, **given)


def _recognise(chunk: Chunk, header: Header, viewpoints: list[Viewpoint]) -> Viewpoint | None:
    """A picture too dark or bare to judge is taken to be the view that it follows."""
    shaped = [v for v in viewpoints[-20:] if v.first.same_shape(header.view.size)]
    likeness = {v: similarity(chunk.fingerprint, v.fingerprint) for v in shaped}
    best = max(likeness, key=lambda v: likeness[v] or 0, default=None)
    if best and (likeness[best] or 0) >= SAME_VIEW:
        return best
    return shaped[-1] if shaped and likeness[shaped[-1]] is None else None
