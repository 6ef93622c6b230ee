"""Joins a fine estimate with the coarse one into the one direction of a person."""

import math
from typing import NamedTuple

import numpy as np

from scenegaze.angles import BIN_CENTRES_DEG, BIN_DEG, BINS
from scenegaze.fine.density import ANGLES_DEG
from scenegaze.fine.near import Near

_CIRCLE_DEG = np.arange(-180, 180)
_FACING = slice(90, 271)  # the degrees of the circle that the fine model covers
_COARSE_SAY = 0.5  # the coarse estimate has seen the same head, and at this range it is often wrong
_COARSE_FLOOR = 0.1 / 360
_WITHIN_DEG, _INTERVAL_MASS = 22.5, 0.8


class Direction(NamedTuple):
    """`posterior` is over the 32 directions from `origin_deg` on."""

    origin_deg: float
    posterior: np.ndarray
    yaw_deg: float
    confidence: float
    interval_deg: float


def fuse(near: Near, coarse: Direction | None) -> Direction:
    """With a full share this is the product of the two. Below that it is mixed with the coarse
    posterior, and the angle moves steadily from one to the other, so the hand-over has no jump."""
    p, yaw_deg = np.zeros(len(_CIRCLE_DEG)), near.estimate.yaw_deg
    p[_FACING] = fine = near.estimate.density
    if coarse:
        at = coarse.origin_deg + BIN_CENTRES_DEG
        wide = np.interp(_CIRCLE_DEG, at, coarse.posterior, period=360)
        wide /= wide.sum()
        p *= (wide + _COARSE_FLOOR) ** _COARSE_SAY
        p /= p.sum()
        yaw_deg += float((p[_FACING] - fine) @ ANGLES_DEG)
        yaw_deg += (1 - near.share) * math.remainder(coarse.yaw_deg - yaw_deg, 360)
        p = near.share * p + (1 - near.share) * wide
    yaw_deg = math.remainder(yaw_deg, 360)
    offset_deg = (_CIRCLE_DEG - yaw_deg + 180) % 360 - 180
    # The mass within 0.5, 1.5 and more degrees of the estimate.
    within = np.bincount(np.rint(np.abs(offset_deg)).astype(np.intp), p, 181).cumsum()
    posterior = np.bincount(np.rint(offset_deg / BIN_DEG).astype(np.intp) % BINS, p, BINS)
    interval_deg = float(np.interp(_INTERVAL_MASS, within, np.arange(181) + 0.5))
    confidence = min(1.0, float(within[int(_WITHIN_DEG)]))
    return Direction(yaw_deg, posterior, yaw_deg, confidence, interval_deg)
