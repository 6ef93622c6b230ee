"""Estimates the camera from the people whom it sees.

How their size varies over the picture gives the horizon and the camera's height. That they walk
equally fast in every direction gives the focal length.
"""

import logging
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np

from scenegaze.base.errors import require
from scenegaze.geometry.boxes import centres, cut_off
from scenegaze.geometry.camera import LIMITS, STATURE_M, SUPPORTED, Camera
from scenegaze.geometry.camera_fit import STARTS, TYPICAL, CameraFit

log = logging.getLogger(__name__)

MAX_SAMPLES = 1500
_SAMPLES_TO_DOUBT = 60
_WALK_S = 2.5  # over less time, a box's jitter passes for speed and shortens the focal length
# Of the median pace. Shoppers dawdle across a corridor and stride along it, which would pass for a
# wider lens.
_DAWDLING = 0.4
_SIZE_SD, _SPEED_SD = 0.06, 0.2  # as fractions
# One person's samples share their stature and pace, so a track counts as one sample, and one more
# for each few seconds, up to a limit.
_FRESH_S, _SAMPLES_A_TRACK = 3.0, 8
_STATURE_DOUBT = 0.06  # how far a crowd's boxes may be from STATURE_M, which no fit can see
_TRACKS_TO_REFUSE = 25  # fewer people are too little evidence that a view is unsupported


class Samples(NamedTuple):
    """Tracked boxes, with how fast their four numbers change."""

    track: np.ndarray
    t: np.ndarray
    box: np.ndarray
    rate: np.ndarray

    @classmethod
    def join(cls, parts: list["Samples"]) -> "Samples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples(*(column[rows] for column in self))

    def moving(self, size: tuple[int, int]) -> "Samples":
        """Those that are clear of the frame's edge, and not of posters or people seated."""
        pace = np.abs(self.rate[:, :2] + self.rate[:, 2:] / 2).sum(1) + np.abs(self.rate[:, 3])
        return self.take((pace > 0.06 * self.box[:, 3]) & ~cut_off(self.box, size).any(1))


@dataclass(frozen=True)
class Calibration:
    camera: Camera
    sd: dict[str, float]  # of each estimated value; given ones are absent
    samples: int

    def agrees_with(self, given: Mapping[str, float]) -> bool:
        return all(
            math.isclose(getattr(self.camera, name), value, rel_tol=1e-3, abs_tol=1e-3)
            for name, value in given.items()
        )

    def __str__(self) -> str:
        return ", ".join(
            f"{name} {value:.3g}" + (f" ± {self.sd[name]:.2g}" if name in self.sd else " (given)")
            for name, value in zip(LIMITS, astuple(self.camera), strict=True)
        )


def _walks(samples: Samples) -> tuple[Samples, Samples]:
    """The starts and ends of up to MAX_SAMPLES stretches of real walking, about _WALK_S long."""
    samples = samples.take(np.lexsort((samples.t, samples.track)))
    key = samples.track + 1j * samples.t  # complex numbers sort by real part, then imaginary
    end = np.searchsorted(key, key + 1j * _WALK_S, "right") - 1
    start = np.flatnonzero(samples.t[end] - samples.t > _WALK_S / 3)
    moved = centres(samples.box[end[start]]) - centres(samples.box[start])
    pace = np.hypot(*moved.T) / samples.box[start, 3] / (samples.t[end] - samples.t)[start]
    start = start[pace >= _DAWDLING * (np.median(pace) if len(pace) else 0)]
    start = start[np.linspace(0, len(start) - 1, min(len(start), MAX_SAMPLES)).astype(int)]
    return samples.take(start), samples.take(end[start])


def _fit(samples: Samples, size: tuple[int, int], given: Mapping[str, float]) -> CameraFit:
    starts, ends = _walks(samples)
    boxes, walks = np.concatenate([starts.box, ends.box]), len(starts.t)

    def residuals(camera: Camera, log_speed: float) -> np.ndarray:
        """The stature at each walk's start, then each walk's speed."""
        sight = camera.sight(boxes, size)
        usual_top = sight.foot * (1 - STATURE_M / camera.height_m)
        # Compared in the image plane: on the ground, a wider lens would shrink every error.
        below_axis = np.arctan([sight.top, sight.foot, usual_top]) - np.radians(camera.tilt_deg)
        top, foot, usual = np.tan(below_axis[:, :walks].clip(-1.4, 1.4))
        stature = (top - usual) / np.maximum(foot - top, 1e-6)
        place = sight.distance_m * np.exp(1j * sight.bearing)
        speed = np.log(np.abs(place[walks:] - place[:walks]) / (ends.t - starts.t) + 0.05)
        return np.concatenate([stature / _SIZE_SD, (speed - log_speed) / _SPEED_SD])

    _, which, counts = np.unique(starts.track, return_inverse=True, return_counts=True)
    mean_t = np.bincount(which, starts.t) / counts
    span_s = np.sqrt(12 * np.bincount(which, (starts.t - mean_t[which]) ** 2) / counts)
    worth = np.minimum(1 + span_s / _FRESH_S, _SAMPLES_A_TRACK)
    return CameraFit(residuals, np.tile(np.minimum(1, worth / counts)[which], 2), given)


def _doubt_given(camera: Camera, box: np.ndarray, size: tuple[int, int]) -> None:
    stature_m = np.median(camera.statures_m(camera.sight(box, size)))
    if not 1.3 < stature_m < 2.2:
        log.warning(
            "with the config's [camera] values, people are %.1f m tall; unless their feet are "
            "hidden, those values are wrong, and so are speeds and directions",
            stature_m,
        )


def calibrate(
    samples: Samples,
    size: tuple[int, int],
    given: Mapping[str, float],
    starts: tuple[Camera, ...] = STARTS,
) -> Calibration:
    """Fits the values that are not `given`. Refuses a view in which people are not upright."""
    samples = samples.moving(size)
    slimness = samples.box[:, 3] / samples.box[:, 2]
    # Hidden feet make a box squat. The slimmest give a first fit, which then tells them apart.
    whole = slimness >= (np.percentile(slimness, 70) if len(slimness) else 0)
    _, camera, sd = _fit(samples.take(whole), size, given).best(starts)
    for _ in range(6):
        sight = camera.sight(samples.box, size)
        build = (sight.foot - sight.top) / np.maximum(sight.breadth, 1e-6)  # without perspective
        full_length = build > 0.68 * np.median(build[whole]) if whole.any() else whole
        before, whole = whole, full_length & (slimness > 1) & ~sight.feet_hidden
        if (before != whole).sum() <= 0.01 * len(whole):
            break
        _, camera, sd = _fit(samples.take(whole), size, given).best((camera,))
    if given and len(slimness) >= _SAMPLES_TO_DOUBT:
        _doubt_given(camera, samples.box[slimness >= np.median(slimness)], size)
    if "height_m" in sd:
        sd["height_m"] = float(np.hypot(sd["height_m"], _STATURE_DOUBT * camera.height_m))
    if "tilt_deg" in sd and len(np.unique(samples.track)) >= _TRACKS_TO_REFUSE:
        require(
            np.mean(slimness > 1.3) > 0.25
            and camera.tilt_deg - 2 * sd["tilt_deg"] < 66
            and camera.hfov_deg - 2 * sd.get("hfov_deg", np.inf) < 120,
            f"people are not upright in this view, which looks straight down or through a fisheye; "
            f"{SUPPORTED}. If it does, give tilt_deg under [camera] in the config",
        )
    return Calibration(camera, sd, int(whole.sum()))


class LiveCalibration:
    """Calibrates while running, for want of a trained camera. Refits grow rarer as samples mount,
    and stop once the fit has all that it can use."""

    _SPACING_S = 0.25
    _EACH, _ENOUGH = 120, 4 * MAX_SAMPLES  # samples of one track, and of all

    def __init__(self, size: tuple[int, int], given: Mapping[str, float]) -> None:
        self._size, self._given = size, given
        self.camera = replace(TYPICAL, **given)
        self._parts: list[Samples] = []
        self._seen: Counter[int] = Counter()
        self._count, self._next_fit, self._t = 0, 8, -np.inf

    def wants(self, t: float) -> bool:
        return t - self._t >= self._SPACING_S and self._count < self._ENOUGH

    def see(self, t: float, samples: Samples) -> None:
        self._t, samples = t, samples.moving(self._size)
        # Someone who sways in one place all morning must not use up the fit.
        samples = samples.take(np.array([self._seen[k] < self._EACH for k in samples.track], bool))
        if len(samples.track):
            self._parts.append(samples)
            self._seen.update(samples.track.tolist())
            self._count += len(samples.track)
        if self._count >= self._next_fit:
            self._next_fit = min(3 * self._count, self._ENOUGH)
            seen = Samples.join(self._parts)
            self.camera = calibrate(seen, self._size, self._given, (self.camera,)).camera
