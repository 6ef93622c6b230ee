"""Fits the behaviour priors to labelled tracks (the paper's "model data")."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import lognorm, norm

from scenegaze.base.csv_table import read_table
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.coarse.priors import Priors, offset_components
from scenegaze.geometry.angles import wrap_deg

log = logging.getLogger(__name__)

_WALKING = ("walking", "running")
STEP_S = 0.04  # tracks are resampled to this
LAG_STEPS = 5  # A is counted this many steps apart, beyond the reach of the label smoothing
LABEL_SMOOTHING_S = 0.08  # labellers hold a value and then jump; heads do not
PATH_SMOOTHING_S = 0.3  # about half a stride
MAX_GAP_S = 0.6
STALE_S = 5.0  # a walker's label that is held for longer was most likely not being updated
MIN_FLOOR = 0.02  # left for walking backwards and false tracks, whatever the labels show
MIN_WALKING_S = 20
_EM_ROUNDS = 300


@dataclass(frozen=True)
class Stretch:
    """Unbroken walking, sampled every STEP_S."""

    offset_deg: np.ndarray  # gaze relative to the path
    turning_deg_s: np.ndarray  # its rate of change


def read_stretches(path: Path, fps: float | None) -> list[Stretch]:
    table = read_table(path, ("id", "body_x", "body_y", "gaze_image_deg", "movement"))
    if "t" in table.columns:
        t = table.numbers("t")
    elif "frame" in table.columns and fps:
        t = table.numbers("frame") / fps
    else:
        raise ScenegazeError(f"{path} needs a column t, in seconds, or a column frame and --fps")
    position = np.column_stack([table.numbers("body_x"), -table.numbers("body_y")])
    gaze = table.numbers("gaze_image_deg", may_be_empty=True)
    movements = [word.lower().strip(".") for word in table.columns["movement"]]
    moving = [word in _WALKING for word in movements]
    if others := sorted(set(movements) - set(_WALKING))[:10]:
        log.info("left out the rows whose movement is one of %s", others)
    clips = table.columns.get("clip", [""] * len(t))
    tracks: dict[tuple[str, str], list[int]] = {}
    for row in np.argsort(t, kind="stable"):
        name = clips[row].lower(), table.columns["id"][row].lower()
        require(name[1], f"{path}, line {table.lines[row]}: id is empty; fill it on every row")
        if moving[row] and not np.isnan(gaze[row]):
            rows = tracks.setdefault(name, [])
            if rows and t[rows[-1]] == t[row]:
                raise ScenegazeError(
                    f"{path}, lines {table.lines[rows[-1]]} and {table.lines[row]}: one track is "
                    "there twice at one time; give each person their own id or clip"
                )
            rows.append(row)
    stretches = []
    for _, rows in sorted(tracks.items()):
        fresh = np.array(rows)[_held_s(t[rows], gaze[rows]) < STALE_S]
        for run in np.split(fresh, np.flatnonzero(np.diff(t[fresh]) > MAX_GAP_S) + 1):
            if t[run[-1]] - t[run[0]] >= 1:
                stretches.append(_stretch(t[run], position[run], gaze[run]))
    walked_s = sum(len(s.offset_deg) for s in stretches) * STEP_S
    require(
        walked_s >= MIN_WALKING_S,
        f"{path} has {walked_s:.0f} s of people whose movement is 'walking', labelled at least "
        f"twice a second; at least {MIN_WALKING_S} s are needed",
    )
    return stretches


def _held_s(t: np.ndarray, gaze: np.ndarray) -> np.ndarray:
    """For how long each label has stood unchanged."""
    changed = np.r_[True, np.diff(gaze) != 0]
    return t - t[changed][np.cumsum(changed) - 1]


def _stretch(t: np.ndarray, position: np.ndarray, gaze_deg: np.ndarray) -> Stretch:
    grid = np.arange(t[0], t[-1], STEP_S)

    def resampled(values: np.ndarray) -> np.ndarray:
        return np.interp(grid, t, values)

    vx, vy = (
        gaussian_filter1d(np.gradient(resampled(p)), PATH_SMOOTHING_S / STEP_S) for p in position.T
    )
    path = np.unwrap(np.degrees(np.arctan2(vy, vx)), period=360)
    gaze = gaussian_filter1d(resampled(np.unwrap(gaze_deg, period=360)), LABEL_SMOOTHING_S / STEP_S)
    return Stretch(wrap_deg(gaze - path), np.gradient(gaze - path, STEP_S))


def fit_steady_state(offset_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """EM for the weights of the narrow, wide and even parts, and the first two's spreads."""
    weights, sd = np.array([0.6, 0.35, 0.05]), np.array([15.0, 50.0])
    for _ in range(_EM_ROUNDS):
        share = offset_components(offset_deg, sd) * weights
        share /= share.sum(1, keepdims=True)
        sd = np.sqrt(offset_deg**2 @ share[:, :2] / (share[:, :2].sum(0) + 1e-9)).clip(3, 90)
        weights = np.maximum(share.mean(0), MIN_FLOOR)
        weights /= weights.sum()
    return weights, sd


def fit_velocity_mixture(deg_s: np.ndarray) -> tuple[float, float, float, np.ndarray]:
    """EM for figure 5: the still spread, the turning median and log spread, and (N, 3) shares."""
    speed = np.abs(deg_s).clip(1e-3)
    still_sd, median, log_sd, still = 10.0, 50.0, 0.7, 0.6
    for _ in range(_EM_ROUNDS):
        p_still = still * norm.pdf(speed, scale=still_sd) + 1e-300
        p_turn = (1 - still) / 2 * lognorm.pdf(speed, log_sd, scale=median)
        turning = np.clip(p_turn / (p_still + p_turn), 1e-9, 1 - 1e-9)
        still = 1 - turning.mean()
        still_sd = np.sqrt(np.average(speed**2, weights=1 - turning)).clip(0.1, 30)
        median = np.exp(np.average(np.log(speed), weights=turning)).clip(5, 300)
        log_sd = np.sqrt(np.average(np.log(speed / median) ** 2, weights=turning)).clip(0.05, 2)
    shares = np.column_stack([1 - turning, turning * (deg_s > 0), turning * (deg_s <= 0)])
    return still_sd, median, log_sd, shares


def fit_priors(stretches: list[Stretch], credit: str) -> Priors:
    weights, sd = fit_steady_state(np.concatenate([s.offset_deg for s in stretches]))
    *mixture, shares = fit_velocity_mixture(np.concatenate([s.turning_deg_s for s in stretches]))
    ends = np.cumsum([len(s.offset_deg) for s in stretches])
    pairs = (s[:-LAG_STEPS].T @ s[LAG_STEPS:] for s in np.split(shares, ends[:-1]))
    counts = sum(pairs, np.ones((3, 3)))
    mirror = [0, 2, 1]
    counts = counts + counts[mirror][:, mirror]
    still_sd, median, log_sd = np.round(mixture, 3).tolist()
    return Priors(
        credit=credit,
        offset_weights=tuple(weights.round(4).tolist()),
        offset_sd_deg=tuple(sd.round(2).tolist()),
        still_sd_deg_s=still_sd,
        turn_median_deg_s=median,
        turn_log_sd=log_sd,
        acceleration=tuple((counts / counts.sum(1, keepdims=True)).round(5).tolist()),
        acceleration_interval_s=LAG_STEPS * STEP_S,
    )
