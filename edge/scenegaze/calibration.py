"""Estimates the camera from the people whom it sees.

How their size varies over the picture gives the horizon and the camera's height. That they walk
equally fast in every direction gives the focal length. Weak priors settle what the footage does not.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from scenegaze.boxes import cut_off
from scenegaze.camera import LIMITS, STATURE_M, Camera

MAX_SAMPLES = 1500
TYPICAL = Camera(height_m=3.5, tilt_deg=20, hfov_deg=60)
# The fit's unknowns, in the order of LIMITS, and then the crowd's usual walking speed.
_IS_LOG = np.array([True, False, True, False, False, True])
_PRIOR_SD = np.array([0.8, 25, 0.45, 3, 0.08, 0.15])
_WALKING_MPS = 1.2
_WALK_S = 2.5  # over less time, a box's jitter passes for speed and shortens the focal length
_SIZE_SD, _SPEED_SD = 0.06, 0.2  # as fractions
# One person's samples share their stature and pace, so a track counts as one sample, and one more
# for each few seconds, up to a limit.
_FRESH_S, _SAMPLES_A_TRACK = 3.0, 8
_STATURE_DOUBT = 0.06  # how far a crowd's boxes may be from STATURE_M, which no fit can see


class Samples(NamedTuple):
    """Tracked boxes, with how fast their four numbers change."""

    track: np.ndarray
    t: np.ndarray
    box: np.ndarray
    rate: np.ndarray

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples(*(column[rows] for column in self))

    def whole(self, size: tuple[int, int]) -> "Samples":
        """Those of moving, upright people who are clear of the frame's edge: not posters."""
        height = self.box[:, 3]
        pace = np.abs(self.rate[:, :2] + self.rate[:, 2:] / 2).sum(1) + np.abs(self.rate[:, 3])
        upright = height > 1.3 * self.box[:, 2]
        return self.take(upright & (pace > 0.06 * height) & ~cut_off(self.box, size).any(1))


@dataclass(frozen=True)
class Calibration:
    camera: Camera
    sd: dict[str, float]  # of each estimated value; given ones are absent
    samples: int

    def __str__(self) -> str:
        return ", ".join(
            f"{name} {value:.3g}" + (f" ± {self.sd[name]:.2g}" if name in self.sd else " (given)")
            for name, value in zip(LIMITS, astuple(self.camera), strict=True)
        )


def _unknowns(values: tuple[float, ...]) -> np.ndarray:
    return np.where(_IS_LOG, np.log(np.abs(values) + 1e-12), values)


_LOW, _HIGH = (_unknowns(ends) for ends in zip(*LIMITS.values(), (0.5, 2.0), strict=True))
_PRIOR = _unknowns((*astuple(TYPICAL), _WALKING_MPS))


def _walks(samples: Samples) -> tuple[Samples, Samples]:
    """The starts and ends of up to MAX_SAMPLES stretches of about _WALK_S."""
    samples = samples.take(np.lexsort((samples.t, samples.track)))
    key = samples.track + 1j * samples.t  # complex numbers sort by real part, then imaginary
    end = np.searchsorted(key, key + 1j * _WALK_S, "right") - 1
    start = np.flatnonzero(samples.t[end] - samples.t > _WALK_S / 3)
    start = start[np.linspace(0, len(start) - 1, min(len(start), MAX_SAMPLES)).astype(int)]
    return samples.take(start), samples.take(end[start])


class _Fit:
    """Robust least squares over the unknowns that were not given."""

    def __init__(self, samples: Samples, size: tuple[int, int], given: Mapping[str, float]) -> None:
        self.size, self.given = size, given
        samples, ends = _walks(samples)
        self.ends, self.seconds = np.concatenate([samples.box, ends.box]), ends.t - samples.t
        self.free = np.array([name not in given for name in LIMITS] + [True])
        _, which, counts = np.unique(samples.track, return_inverse=True, return_counts=True)
        mean_t = np.bincount(which, samples.t) / counts
        span_s = np.sqrt(12 * np.bincount(which, (samples.t - mean_t[which]) ** 2) / counts)
        worth = np.minimum(1 + span_s / _FRESH_S, _SAMPLES_A_TRACK)
        self.share = np.tile(np.minimum(1, worth / counts)[which], 2)

    def camera(self, x: np.ndarray) -> Camera:
        values = np.where(_IS_LOG, np.exp(np.where(_IS_LOG, x, 0)), x)
        fitted = {
            name: float(np.clip(value, *LIMITS[name]))
            for name, value in zip(LIMITS, values, strict=False)
        }
        return Camera(**{**fitted, **self.given})

    def residuals(self, x: np.ndarray) -> np.ndarray:
        """In standard deviations: the stature at each walk's start, then each walk's speed."""
        camera, walks = self.camera(x), len(self.seconds)
        sight = camera.sight(self.ends, self.size)
        span = np.maximum(sight.foot - sight.top, 1e-6)
        stature = (STATURE_M * sight.foot / (camera.height_m * span) - 1)[:walks]
        place = camera.distances(sight, np.False_) * np.exp(1j * sight.bearing)
        speed = np.log(np.abs(place[walks:] - place[:walks]) / self.seconds + 0.05) - x[-1]
        return np.concatenate([stature / _SIZE_SD, speed / _SPEED_SD])

    def cost(self, x: np.ndarray, residuals: np.ndarray) -> float:
        """Cauchy's loss, so that children, dawdlers and hidden feet hardly pull on the fit."""
        prior = ((x - _PRIOR) / _PRIOR_SD)[self.free]
        return float(2 * self.share @ np.log1p(residuals**2 / 2) + prior @ prior)

    def solve(self, start: Camera) -> tuple[float, np.ndarray, np.ndarray]:
        """Gauss-Newton with reweighting. Returns the cost, the unknowns and their curvature."""
        x = _unknowns((*astuple(start), _WALKING_MPS))
        residuals = self.residuals(x)
        cost = self.cost(x, residuals)
        scale = np.diag(_PRIOR_SD)[self.free]  # steps are in units of the prior
        for _ in range(40):
            slope = np.array([self.residuals(x + 1e-3 * s) - residuals for s in scale]) * 1e3
            weighted = slope * self.share / (1 + residuals**2 / 2)
            curvature = weighted @ slope.T + np.eye(len(scale))
            pull = weighted @ residuals + ((x - _PRIOR) / _PRIOR_SD)[self.free]
            step = -np.linalg.solve(curvature, pull) @ scale
            before = cost
            for length in (2, 1, 0.3, 0.1):  # reweighting steps short, so a double one comes first
                trial = np.clip(
                    x + length * step, _LOW + 1e-3 * _PRIOR_SD, _HIGH - 2e-3 * _PRIOR_SD
                )
                trial_residuals = self.residuals(trial)
                if (trial_cost := self.cost(trial, trial_residuals)) < cost:
                    x, residuals, cost = trial, trial_residuals, trial_cost
                    break
            if before - cost < 0.02:
                break
        return cost, x, curvature


def calibrate(samples: Samples, size: tuple[int, int], given: Mapping[str, float]) -> Calibration:
    """Fits the values that are not `given`."""
    samples = samples.whole(size)
    fit = _Fit(samples, size, given)
    starts = [Camera(2, 5, 45), Camera(7, 20, 45), Camera(3.5, 40, 90)]
    _, x, curvature = min((fit.solve(camera) for camera in starts), key=lambda found: found[0])
    camera = fit.camera(x)
    spread = np.zeros(len(x))
    spread[fit.free] = np.sqrt(np.diag(np.linalg.inv(curvature))) * _PRIOR_SD[fit.free]
    spread[0] = np.hypot(spread[0], _STATURE_DOUBT)
    sd = {
        name: float(spread[i] * (getattr(camera, name) if _IS_LOG[i] else 1))
        for i, name in enumerate(LIMITS)
        if fit.free[i]
    }
    return Calibration(camera, sd, len(samples.track))


class LiveCalibration:
    """Calibrates while running, for want of a trained camera. Refits grow rarer as samples mount,
    and stop once the fit has all that it can use."""

    _SPACING_S = 0.25
    _ENOUGH = 4 * MAX_SAMPLES

    def __init__(self, size: tuple[int, int], given: Mapping[str, float]) -> None:
        self._size, self._given = size, given
        self.camera = Camera(**{**dict(zip(LIMITS, astuple(TYPICAL), strict=True)), **given})
        self._parts: list[Samples] = []
        self._count, self._next_fit, self._t = 0, 4, -np.inf

    def wants(self, t: float) -> bool:
        return t - self._t >= self._SPACING_S and self._count < self._ENOUGH

    def see(self, t: float, samples: Samples) -> None:
        self._t, samples = t, samples.whole(self._size)
        if len(samples.track):
            self._parts.append(samples)
            self._count += len(samples.track)
        if self._count >= self._next_fit:
            self._next_fit = min(2 * self._count, self._ENOUGH)
            seen = Samples(*map(np.concatenate, zip(*self._parts, strict=True)))
            self.camera = calibrate(seen, self._size, self._given).camera
