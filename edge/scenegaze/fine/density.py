"""Densities over yaw, from -90 to 90 degrees in steps of one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scenegaze.fine import _levels

ANGLES_DEG = np.arange(-90, 91, dtype=np.float32)
# Half the step between poses: the narrowest kernel under which two neighbouring poses make one
# peak.
KERNEL_DEG = 7.5


def kernel_density(poses: np.ndarray, centres_deg: np.ndarray) -> np.ndarray:
    """A Gaussian kernel for each of the 13 poses, at its centre and weighted by its posterior.

    Centres that lie closer together than the poses would hide the posterior's doubt, so the
    kernels are widened until the density has the variance that it would have on the poses."""
    density = np.empty_like(ANGLES_DEG)
    _levels.kernel_density(poses, centres_deg, KERNEL_DEG, density)
    return density


def peak_deg(density: np.ndarray) -> float:
    """The paper's MAP estimate, between whole degrees: the centroid of the upper half of the
    highest peak."""
    return _levels.peak(density) - 90


class Estimate(NamedTuple):
    yaw_deg: float
    density: np.ndarray
    pitch_deg: float | None = None  # positive upward

    @classmethod
    def of(cls, density: np.ndarray, pitch_deg: float | None = None) -> "Estimate":
        return cls(peak_deg(density), density, pitch_deg)

    @classmethod
    def pooled(cls, views: Sequence["Estimate"]) -> "Estimate":
        """From several views of one picture. The geometric mean is no surer than each view."""
        density = np.exp(np.log([view.density for view in views]).mean(0))
        pitches_deg = [view.pitch_deg for view in views if view.pitch_deg is not None]
        return cls.of(density / density.sum(), float(np.mean(pitches_deg)) if pitches_deg else None)

    @property
    def confidence(self) -> float:
        """The chance that the true yaw lies within 22.5 degrees."""
        return min(1.0, float(self.density[np.abs(ANGLES_DEG - self.yaw_deg) <= 22.5].sum()))
