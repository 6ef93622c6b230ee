"""Continuous angles, from a linear regression for each pose.

Levels 1 and 2 choose among poses that are 15 degrees apart. Near any one pose, the angle is almost
linear in the landmark cue's features. YuNet learned those from everyday photographs, so they carry
over from the few people of a training set better than the other cues do.
"""

from dataclasses import dataclass

import numpy as np

from scenegaze.base.errors import require, require_array
from scenegaze.fine.cues import (
    COLUMNS,
    FEWEST_ROWS,
    LANDMARK,
    LANDMARK_ROWS,
    POSES,
    SIFT,
    STATISTICS,
    Aligned,
    Codebook,
    peak_of_votes_deg,
)

INPUTS = LANDMARK_ROWS * COLUMNS[LANDMARK] + 10 + 1  # the features, the landmarks and a constant
PITCH_KINDS = (SIFT, LANDMARK)
_CONSTANT = np.ones(1, np.float32)


def inputs(face: Aligned) -> np.ndarray | None:
    """(INPUTS,), or None if the landmark cue failed."""
    if len(face.features) != LANDMARK_ROWS:
        return None
    return np.concatenate([face.features.ravel(), face.landmarks, _CONSTANT], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Regression:
    """weights: (13, INPUTS), in degrees."""

    weights: np.ndarray

    def __post_init__(self) -> None:
        require_array("weights", self.weights, np.float32, (POSES, INPUTS))
        require(np.abs(self.weights).max() < 1e5, "a regression is out of range")

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """(13,) the answer of each pose."""
        return self.weights @ inputs


@dataclass(frozen=True, eq=False)
class PitchModel:
    """Words vote for the pitch as they do for the yaw. Each pose of yaw then scales the peak of
    those votes by its gain, and adds its regression.

    codebooks: one for each of PITCH_KINDS. gains: (13,).
    held_out_deg: the mean error on people whom the words and regressions had not seen.
    """

    codebooks: tuple[Codebook, ...]
    gains: np.ndarray
    regression: Regression
    held_out_deg: float

    def __post_init__(self) -> None:
        require(
            [len(book.projection) for book in self.codebooks] == [COLUMNS[k] for k in PITCH_KINDS],
            "the pitch's codebooks do not match the descriptors",
        )
        require_array("gains", self.gains, np.float32, (POSES,))
        require(np.abs(self.gains).max() < 100, "'gains' is out of range")

    def pitch_deg(
        self, rows: dict[int, np.ndarray], inputs: np.ndarray | None, poses: np.ndarray
    ) -> float:
        """From a face's descriptors by kind, its `inputs`, and the posterior over its yaw."""
        votes = np.zeros((len(PITCH_KINDS), STATISTICS), np.float32)
        for kind, codebook, own in zip(PITCH_KINDS, self.codebooks, votes, strict=True):
            if len(rows[kind]) >= FEWEST_ROWS:
                codebook.pool(rows[kind], own)
        pitch_deg = float(peak_of_votes_deg(votes[0] + votes[1])[0])
        if inputs is not None:
            pitch_deg = float(poses @ (self.gains * pitch_deg + self.regression.predict(inputs)))
        return min(90.0, max(-90.0, pitch_deg))
