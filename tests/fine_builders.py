"""Small fine models, and footage made from the Pointing'04 portraits."""

import csv
from dataclasses import replace

import cv2
import numpy as np

from scenegaze.fine.cliques import CLIQUE_VALUES, CLIQUES, JOINT
from scenegaze.fine.cues import COLUMNS, KINDS, POSES, VALUES, Aligned, Codebook
from scenegaze.fine.density import ANGLES_DEG, Estimate
from scenegaze.fine.forests import Forests
from scenegaze.fine.model import FineModel, Origin
from scenegaze.fine.regression import INPUTS, PITCH_KINDS, PitchModel, Regression


def _forests(rng, forests, values, trees=2, depth=2):
    shape, leaves = (forests, trees, 2**depth - 1), forests * trees << depth
    return Forests(
        rng.integers(0, values, shape, np.uint8),
        rng.standard_normal(shape, np.float32),
        np.full(leaves, depth, np.uint8),
        rng.integers(0, 40, (leaves, 13), np.uint8),
    )


def random_codebook(rng, columns, words=2):
    return Codebook(
        rng.standard_normal((columns, 48), np.float32) / 8,
        rng.standard_normal((2 * words - 1, 48), np.float32),
        rng.integers(-999, 999, (words, 49, 16), np.int16),
        1e-4,
    )


def random_fine_model(seed=0):
    rng = np.random.default_rng(seed)
    return FineModel(
        tuple(random_codebook(rng, columns) for columns in COLUMNS),
        _forests(rng, len(KINDS), VALUES),
        np.ones(2, np.float32),
        _forests(rng, len(CLIQUES[JOINT]), CLIQUE_VALUES),
        rng.integers(0, 13, (50, 5), np.uint8),
        0.3,
        rng.random((2, len(CLIQUES)), np.float32) / 8,
        Origin(50, 2, 40.0),
    )


def with_regressions(model, seed=0):
    """As version 2 of the format holds it."""
    rng = np.random.default_rng(seed)
    offsets, weights = rng.standard_normal((2, POSES, INPUTS), np.float32) / 8
    codebooks = tuple(random_codebook(rng, COLUMNS[kind]) for kind in PITCH_KINDS)
    pitch = PitchModel(codebooks, rng.random(POSES, np.float32), Regression(weights), 30.0)
    return replace(model, offsets=Regression(offsets), pitch=pitch)


def random_face(seed=0):
    rng = np.random.default_rng(seed)
    crop = cv2.resize(rng.integers(0, 256, (12, 12, 3), np.uint8), (64, 64))
    return Aligned(crop, rng.random((16, COLUMNS[-1]), np.float32), rng.normal(0, 0.2, 10))


def bell(centre_deg, deviation_deg=9):
    density = np.exp(-0.5 * ((ANGLES_DEG - centre_deg) / deviation_deg) ** 2)
    return (density / density.sum()).astype(np.float32)


def measured(centre_deg, deviation_deg=9, pitch_deg=None):
    return Estimate.of(bell(centre_deg, deviation_deg), pitch_deg)


def portraits(shared, person, pitch_deg=0):
    """The path of each yaw, from one sitting."""
    folder = shared / "data/pointing04"
    with (folder / "labels.csv").open() as file:
        rows = [r for r in csv.DictReader(file) if int(r["person"]) == person]
    level = (r for r in rows if int(r["pitch_deg"]) == pitch_deg)
    return {int(row["yaw_deg"]): folder / row["image"] for row in level}


def staged(path, zoom=1.0, x=320):
    """A portrait that stands on the lower edge of a 640x480 frame, before a wall of tiles."""
    image = cv2.resize(cv2.imread(str(path)), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    tiles = np.random.default_rng(0).integers(110, 200, (15, 20, 3), np.uint8)
    frame = tiles.repeat(32, 0).repeat(32, 1)
    left = x - image.shape[1] // 2
    frame[-len(image) :, left : left + image.shape[1]] = image
    return frame
