"""Scripted looks at displays, and the check that nobody's head rests on one unscripted."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .behaviour import NECK_LIMIT, STEP_S, Motion, turned
from .furniture import Line

EYES = np.radians(12)  # a head points up to this far from what its eyes look at
SIGHT_M = 9.0
_RESTING_S = 0.5  # a head that sweeps over a display faster than this is not looking at it


class Script(NamedTuple):
    display: str
    start_s: float
    end_s: float


def _wrap(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def heading_to(point: np.ndarray, motion: Motion) -> np.ndarray:
    return np.arctan2(point[0] - motion.x_m, motion.y_m - point[1])


def off_path(point: np.ndarray, motion: Motion) -> np.ndarray:
    return _wrap(heading_to(point, motion) - motion.path)


def _faces(motion: Motion, line: Line, margin: float) -> np.ndarray:
    """At each time, whether the head points within `margin` of the line."""
    first, last = (heading_to(line.at(share), motion) for share in (0, 1))
    half = _wrap(last - first) / 2
    seen = (line.out_m(motion.ground_m) > 0) & (line.distance_m(motion.ground_m) < SIGHT_M)
    return seen & (np.abs(_wrap(motion.gaze - first - half)) < np.abs(half) + margin)


def strays(
    motion: Motion, displays: Mapping[str, Line], scripts: list[Script], margin: float = EYES
) -> bool:
    """Whether the head rests on a display outside its scripted looks, making the truth unclear."""
    free = np.ones(len(motion.t), bool)
    for _, start_s, end_s in scripts:
        free &= (motion.t < start_s) | (motion.t > end_s)
    run = np.ones(round(_RESTING_S / STEP_S) + 1)
    return any(
        np.convolve(_faces(motion, line, margin) & free, run).max() >= len(run)
        for line in displays.values()
    )


def scripted(
    rng: np.random.Generator, motion: Motion, displays: Mapping[str, Line], scripts: list[Script]
) -> Motion:
    """The head is on each display from the script's start to its end, and turns before and after.

    Someone who stands to look also turns their body, by anything from all the way to as little
    as the neck allows.
    """
    t, offset = motion.t, motion.gaze - motion.path
    neck = np.full(len(t), NECK_LIMIT)
    attention_s: dict[str, float] = {}
    for name, start_s, end_s in scripts:
        aim = np.unwrap(off_path(displays[name].at(rng.uniform(0.15, 0.85)), motion))
        first, last = np.searchsorted(t, [start_s, end_s]).clip(max=len(t) - 1)
        aim += _wrap(aim[first]) - aim[first]
        short = rng.uniform(0, EYES)
        aim -= np.clip(aim, -short, short)
        to_s, from_s = (0.3 + abs(aim[k] - offset[k]) / np.radians(170) for k in (first, last))
        u = np.interp(t, [start_s - to_s, start_s, end_s, end_s + from_s], [0, 1, 1, 0])
        weight = u * u * (3 - 2 * u)
        offset = offset + weight * (aim - offset)
        neck *= 1 - rng.random() * weight * np.clip(1 - motion.speed_mps / 0.3, 0, 1)
        attention_s[name] = attention_s.get(name, 0) + end_s - start_s
    return replace(turned(motion, offset, neck), attention_s=attention_s)
