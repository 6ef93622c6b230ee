"""Robust least squares over a camera's values, with weak priors for what the data leaves open."""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from scenegaze.geometry.camera import LIMITS, Camera

TYPICAL = Camera(height_m=3.5, tilt_deg=20, hfov_deg=60)
STARTS = Camera(2, 5, 45), Camera(7, 20, 45), Camera(3.5, 45, 90)
# The unknowns are the camera's values, in the order of LIMITS, and the crowd's walking speed.
_IS_LOG = np.array([True, False, True, False, False, True])
_PRIOR_SD = np.array([0.8, 25, 0.45, 3, 0.08, 0.3])  # the speed's allows for a wrong frame rate
_WALKING_MPS = 1.2


def _unknowns(values: tuple[float, ...]) -> np.ndarray:
    return np.where(_IS_LOG, np.log(np.abs(values) + 1e-12), values)


_LOW, _HIGH = (_unknowns(ends) for ends in zip(*LIMITS.values(), (0.4, 3.5), strict=True))
_PRIOR = _unknowns((*astuple(TYPICAL), _WALKING_MPS))


class Solution(NamedTuple):
    cost: float
    camera: Camera
    sd: dict[str, float]  # of each value that was not given


@dataclass
class CameraFit:
    """`residuals` takes a camera and the log of the walking speed, and gives standard deviations.
    Each counts for its `share` of an independent measurement."""

    residuals: Callable[[Camera, float], np.ndarray]
    share: np.ndarray
    given: Mapping[str, float]

    def __post_init__(self) -> None:
        self._free = np.array([name not in self.given for name in LIMITS] + [True])

    def best(self, starts: tuple[Camera, ...] = STARTS) -> Solution:
        return min(map(self._solve, starts), key=lambda solution: solution.cost)

    def _camera(self, x: np.ndarray) -> Camera:
        values = np.where(_IS_LOG, np.exp(x * _IS_LOG), x).tolist()
        return Camera(**{**dict(zip(LIMITS, values, strict=False)), **self.given})

    def _try(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """Cauchy's loss, so that children, dawdlers and false boxes hardly pull on the fit."""
        residuals = self.residuals(self._camera(x), x[-1])
        prior = ((x - _PRIOR) / _PRIOR_SD)[self._free]
        return float(2 * self.share @ np.log1p(residuals**2 / 2) + prior @ prior), residuals

    def _solve(self, start: Camera) -> Solution:
        """Gauss-Newton with reweighting, in units of the priors' spreads."""
        inside = _LOW + 1e-3 * _PRIOR_SD, _HIGH - 2e-3 * _PRIOR_SD
        x = np.clip(_unknowns((*astuple(start), _WALKING_MPS)), *inside)
        cost, residuals = self._try(x)
        scale = np.diag(_PRIOR_SD)[self._free]
        for _ in range(60):
            slope = np.array([self._try(x + 1e-3 * s)[1] - residuals for s in scale]) * 1e3
            weighted = slope * self.share / (1 + residuals**2 / 2)
            curvature = weighted @ slope.T + np.eye(len(scale))
            pull = weighted @ residuals + ((x - _PRIOR) / _PRIOR_SD)[self._free]
            step, before = -np.linalg.solve(curvature, pull) @ scale, cost
            for length in (1.7, 1, 0.3, 0.1):  # reweighting steps short, so a long one comes first
                trial = np.clip(x + length * step, *inside)
                if (outcome := self._try(trial))[0] < cost:
                    x, (cost, residuals) = trial, outcome
                    break
            if before - cost < 0.02:
                break
        camera, spread = self._camera(x), np.zeros(len(x))
        spread[self._free] = np.sqrt(np.diag(np.linalg.inv(curvature))) * _PRIOR_SD[self._free]
        sd = {
            name: float(spread[i] * (getattr(camera, name) if _IS_LOG[i] else 1))
            for i, name in enumerate(LIMITS)
            if self._free[i]
        }
        return Solution(cost, camera, sd)
