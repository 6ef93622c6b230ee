"""Fits a ridge regression for each pose, on the examples near that pose."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenegaze.fine.cues import POSES, POSES_DEG
from scenegaze.fine.regression import INPUTS, Regression, inputs
from scenegaze_trainer.fine.examples import Examples

# These were chosen on Pointing'04's held-out people and on everyday photographs.
_AXES = 200  # principal axes of the inputs, scaled to a total variance of 1
_NEAR_DEG = 16  # an example's weight falls with its distance from the pose, as a Gaussian
_RIDGE = 3.0
_PLAIN_WEIGHT = 3  # of a picture as it was given, against a varied one
_CONSTANT = 10  # so large that the ridge hardly holds back the intercept
_SAMPLE = 8000


class FittedRegression(NamedTuple):
    regression: Regression
    gains: np.ndarray  # (13, extra columns)
    held_out: np.ndarray  # (examples, 13) each pose's answer, from a fit without the example's fold


@dataclass(frozen=True, eq=False)
class Design:
    """The examples' inputs, along their principal axes. `found` is false where there are none."""

    examples: Examples
    found: np.ndarray
    projection: np.ndarray  # (INPUTS, axes + 1)
    rows: np.ndarray

    @classmethod
    def of(cls, examples: Examples) -> "Design":
        values = np.zeros((len(examples.faces), INPUTS), np.float32)
        for row, face in zip(values, examples.faces, strict=True):
            if (own := inputs(face)) is not None:
                row[:] = own
        found = values[:, -1] > 0  # the constant
        sample = values[found][:: 1 + len(values) // _SAMPLE, :-1]
        mean = sample.sum(0) / max(len(sample), 1)
        variance, axes = np.linalg.eigh((sample - mean).T @ (sample - mean) / max(len(sample), 1))
        projection = np.zeros((INPUTS, _AXES + 1), np.float32)
        projection[:-1, :-1] = axes[:, -_AXES:] / np.sqrt(variance.sum() + 1e-3)
        projection[-1] = np.append(-mean @ projection[:-1, :-1], _CONSTANT)
        return cls(examples, found, projection, values @ projection)

    def fit(
        self, targets: np.ndarray, yaw_deg: np.ndarray, weights: np.ndarray, extra: np.ndarray
    ) -> FittedRegression:
        """targets: (examples, 13), or one column for all poses. weights: of the examples.
        extra: (examples, any) further inputs, whose coefficients are the gains."""
        rows = np.column_stack([self.rows, extra]).astype(float)
        targets = np.broadcast_to(targets, (len(rows), POSES))
        weights = weights * self.found * np.where(self.examples.plain, _PLAIN_WEIGHT, 1)
        folds, ridge = list(self.examples.splits()), _RIDGE * np.eye(rows.shape[1])
        held_out, fits = np.empty((len(rows), POSES), np.float32), []
        for pose, pose_deg in enumerate(POSES_DEG):
            near = weights * np.exp(-0.5 * ((yaw_deg - pose_deg) / _NEAR_DEG) ** 2)
            grams, moments = [], []
            for fold in folds:
                used = fold & (near > 0.01)
                weighted = rows[used].T * near[used]
                grams.append(weighted @ rows[used])
                moments.append(weighted @ targets[used, pose])
            gram, moment = sum(grams) + ridge, sum(moments)
            for fold, own_gram, own_moment in zip(folds, grams, moments, strict=True):
                without = np.linalg.solve(gram - own_gram, moment - own_moment)
                held_out[fold, pose] = rows[fold] @ without
            fits.append(np.linalg.solve(gram, moment))
        along_axes, gains = np.hsplit(np.array(fits, np.float32), [_AXES + 1])
        return FittedRegression(Regression(along_axes @ self.projection.T), gains, held_out)


def fit_offsets(design: Design, yaw_deg: np.ndarray) -> tuple[Regression, np.ndarray]:
    """The yaw's offset from each pose, and the (examples, 13) held-out centres of the kernels."""
    # A head that is bent far up or down has an ill-defined yaw.
    weights = np.interp(np.abs(np.nan_to_num(design.examples.pitch_deg)), (30, 60, 90), (1, 0.3, 0))
    fit = design.fit(yaw_deg[:, None] - POSES_DEG, yaw_deg, weights, np.empty((len(yaw_deg), 0)))
    return fit.regression, POSES_DEG + fit.held_out * design.found[:, None]
