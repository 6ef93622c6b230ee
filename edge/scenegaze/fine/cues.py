"""From an aligned face to what each kind of descriptor says about its pose (section 2.1)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenegaze.base.errors import require, require_array
from scenegaze.fine import _levels
from scenegaze.fine._cues import DESCRIPTOR_LENGTHS, PLACE_COLUMNS, Picture
from scenegaze.fine._levels import PROJECTED
from scenegaze.fine._levels import STATISTICS as STATISTICS

CUES = ("patch", "edge", "region", "landmark")
KINDS = (*DESCRIPTOR_LENGTHS, "landmark")  # of descriptor; the first two make up the patch cue
SIFT, LANDMARK = KINDS.index("sift"), KINDS.index("landmark")
CUE_OF_KIND = np.array([0, 0, 1, 2, 3])
COLUMNS = [length + PLACE_COLUMNS for length in (*DESCRIPTOR_LENGTHS.values(), 64)]
LANDMARK_ROWS = 16
NO_LANDMARKS = np.empty((0, COLUMNS[LANDMARK]), np.float32)
POSES_DEG = np.linspace(-90, 90, 13, dtype=np.float32)
POSES = len(POSES_DEG)
VALUES = len(KINDS) * STATISTICS + 10  # that level 1's forests read
FEWEST_ROWS = 8  # with fewer, a cue has failed
_MAX_WORDS = 1024


class Aligned(NamedTuple):
    crop: np.ndarray  # (64, 64, 3)
    features: np.ndarray  # the landmark cue's rows; none if it failed
    landmarks: np.ndarray  # (10,) from their mean, in face heights
    mirrored: bool = False  # all three show the face's mirror image


def describe(face: Aligned, kinds: Iterable[int]) -> dict[int, np.ndarray]:
    """The rows of each of these kinds of descriptor."""
    picture = Picture(face.crop)
    makers = picture.sift, picture.colour_sift, picture.edge, picture.region, lambda: face.features
    return {kind: makers[kind]() for kind in kinds}


@dataclass(frozen=True, eq=False)
class Codebook:
    """A hierarchical k-means vocabulary, with what each word says about the pose.

    projection: (columns, 48) from a row to its descriptor's main axes and its weighted place.
    centres: (2 * words - 1, 48) a complete binary tree, level by level.
    statistics: (words, 49, 16) int16, in units of `scale`: the votes for each of the 13 poses, and
        for the angle itself, of a unit of offset from the word along each axis, then of the word.
    """

    projection: np.ndarray
    centres: np.ndarray
    statistics: np.ndarray
    scale: float

    def __post_init__(self) -> None:
        require_array("statistics", self.statistics, np.int16, (None, PROJECTED + 1, STATISTICS))
        words = len(self.statistics)
        require(0 < words <= _MAX_WORDS and not words & (words - 1), "a codebook is not whole")
        require_array("centres", self.centres, np.float32, (2 * words - 1, PROJECTED))
        require_array("projection", self.projection, np.float32, (None, PROJECTED))
        largest = max(np.abs(self.centres).max(), np.abs(self.projection).max(initial=0))
        require(largest < 1e3 and 0 < self.scale < 1, "a codebook is out of range")

    def pool(self, rows: np.ndarray, out: np.ndarray) -> None:
        _levels.pool(rows, self.projection, self.centres, self.statistics, out)
        out *= self.scale


def peak_of_votes_deg(pooled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where (..., 16) pooled statistics peak among the poses, and how high."""
    votes = np.square(np.square(np.maximum(pooled[..., :POSES], 0)))
    height = votes.sum(-1) + 1e-9
    return votes @ POSES_DEG / height, height


def forest_values(pooled: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """(..., VALUES) from (..., kinds, 16) pooled statistics, whose last two columns are filled
    with the place and the height of the votes' peak. A tree could not work those out."""
    pooled[..., -2], pooled[..., -1] = peak_of_votes_deg(pooled)
    flat = pooled.reshape(*pooled.shape[:-2], -1)
    return np.concatenate([flat, landmarks], -1, dtype=np.float32)
