"""What a bundle makes of fixed synthetic crops, to compare between two machines."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from scenegaze.base.errors import require
from scenegaze.fine.cues import NO_LANDMARKS, Aligned
from scenegaze.fine.model import FineModel
from scenegaze.formats.archive import Tracks
from scenegaze.formats.bundle import Bundle
from scenegaze.geometry.angles import wrap_deg
from scenegaze.pipeline.predict import predict
from scenegaze.vision.crop import CROP_SIDE, HEAD_SHAPE
from scenegaze.vision.finder import NUMBERS, QUARTERS, Finder

TOLERANCE_DEG = 0.1
_TOLERANCE = 0.002  # of a confidence
_DENSITY_TOLERANCE = 0.05
_MAP_TOLERANCE, _MAP_CELLS = 0.01, 256  # of what a finder says, and at how many places
_FRAMES = 16  # of a track


@dataclass(frozen=True, eq=False)
class KnownAnswers:
    leaves: np.ndarray  # (N, trees) int64
    estimates: np.ndarray  # (N, 3) yaw_deg, confidence and interval_deg, with any head network
    densities: np.ndarray  # (people, 181) from the user's own fine model, if there is one
    maps: np.ndarray = field(default_factory=lambda: np.empty(0))  # from any finder


def synthetic_tracks(people: int = 12, seed: int = 0) -> Tracks:
    """Heads whose faces slide round them; every third person stands. They come from a hash and
    whole numbers alone, so every processor and release of NumPy makes the same bytes."""
    count = people * _FRAMES

    def draw(label: str, *shape: int) -> np.ndarray:
        data = hashlib.shake_128(f"{seed} {label}".encode()).digest(int(np.prod(shape)))
        return np.frombuffer(data, np.uint8).reshape(shape).astype(np.int64)

    track, frame = np.divmod(np.arange(count), _FRAMES)
    y, x = 2 * np.indices((CROP_SIDE, CROP_SIDE))[..., None] - (CROP_SIDE - 1)
    wall, hair, skin = draw("colours", 3, people, 1, 1, 3)[:, track]
    face_x = ((draw("face", people)[track] + 2 * frame) % 80 - 40).reshape(-1, 1, 1, 1)
    head = np.where((x - face_x) ** 2 + (y - 6) ** 2 < 18**2, skin // 4 + (70, 100, 150), hair // 3)
    picture = np.where(x**2 + y**2 < 22**2, head, wall // 2 + 60)
    heads = (picture + draw("noise", count, *HEAD_SHAPE) // 12).astype(np.uint8)
    velocity = (draw("velocity", people, 2)[track] - 128) / 64 * (track % 3 > 0)[:, None]
    return Tracks(track, frame / 8, velocity, heads)


def answer(model: Bundle | FineModel, tracks: Tracks | None = None) -> KnownAnswers:
    tracks = tracks or synthetic_tracks()
    if isinstance(model, FineModel):
        return KnownAnswers(np.empty(0, np.int64), np.empty((0, 3)), _densities(model, tracks))
    leaves = model.forest.classify(tracks.heads)[1].astype(np.int64)
    maps = _maps(model.finder, tracks.heads) if model.finder else np.empty(0)
    return KnownAnswers(leaves, predict(tracks, model), _densities(model.fine, tracks), maps)


def _maps(finder: Finder, heads: np.ndarray) -> np.ndarray:
    """At some cells of a picture that is tiled with these heads."""
    from scenegaze.vision.runtime import ConvNetRunner  # onnxruntime is slow to load

    width, height = finder.size
    y, x = np.ogrid[:height, :width]
    picture = heads[
        (y // CROP_SIDE * 37 + x // CROP_SIDE * 5) % len(heads), y % CROP_SIDE, x % CROP_SIDE
    ]
    maps = ConvNetRunner(finder.net, height, width)(picture[None])[0, : QUARTERS + NUMBERS]
    cells = maps.reshape(len(maps), -1)
    return cells[:, :: cells.shape[1] // _MAP_CELLS + 1].astype(float)


def _densities(fine: FineModel | None, tracks: Tracks) -> np.ndarray:
    crops = tracks.heads[::_FRAMES].repeat(2, 1).repeat(2, 2)
    faces = (Aligned(crop, NO_LANDMARKS, np.zeros(10, np.float32)) for crop in crops)
    return np.array([fine.density(face, full=True) for face in faces] if fine else [])


def require_same(here: KnownAnswers, expected: KnownAnswers) -> None:
    failed = "the known-answer check failed: {}; install the same release on both machines"
    require(
        np.array_equal(here.leaves, expected.leaves)
        and here.estimates.shape == expected.estimates.shape
        and here.densities.shape == expected.densities.shape,
        failed.format("the test crops reach other leaves here"),
    )
    off = here.estimates - expected.estimates
    worst_deg = np.abs(wrap_deg(off[:, 0])).max(initial=0)
    require(worst_deg <= TOLERANCE_DEG, failed.format(f"a direction is {worst_deg:.1f}° off"))
    require(np.abs(off[:, 1]).max(initial=0) <= _TOLERANCE, failed.format("a confidence differs"))
    require(
        here.maps.shape == expected.maps.shape
        and np.allclose(here.maps, expected.maps, _MAP_TOLERANCE, _MAP_TOLERANCE),
        failed.format("the finder's answers differ"),
    )
    if len(here.densities):
        # These forests split on floats, so rounding may send the odd face another way.
        apart = np.median(np.abs(here.densities - expected.densities).sum(1))
        require(apart <= _DENSITY_TOLERANCE, failed.format("the fine model's answers differ"))
