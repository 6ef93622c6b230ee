"""Joins a fine estimate with the coarse one into the one direction of a person."""

import math
from typing import NamedTuple

import numpy as np

from scenegaze.fine.density import ANGLES_DEG
from scenegaze.fine.near_faces import Near
from scenegaze.geometry.angles import BIN_CENTRES_DEG, BIN_DEG, BINS

_CIRCLE_DEG = np.arange(-180, 180)
# The model knows nothing past profile, where YuNet still finds faces, with falling scores. So the
# density is carried on past its ends, and dies away over more degrees as the score falls.
_SCORES, _OVERRUNS_DEG = (0.7, 0.88), (30, 3)
_PAST_DEG = np.arange(1, 90)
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
    fine = near.estimate.density
    tail = np.exp(-_PAST_DEG / np.interp(near.score, _SCORES, _OVERRUNS_DEG))
    p = np.concatenate([[0], fine[0] * tail[::-1], fine, fine[-1] * tail])
    if coarse:
        at = coarse.origin_deg + BIN_CENTRES_DEG
        wide = np.interp(_CIRCLE_DEG, at, coarse.posterior, period=360)
        wide /= wide.sum()
        p *= (wide + _COARSE_FLOOR) ** _COARSE_SAY
    p /= p.sum()
    yaw_deg = near.estimate.yaw_deg + float(p @ _CIRCLE_DEG - fine @ ANGLES_DEG)
    if coarse:
        yaw_deg += (1 - near.share) * math.remainder(coarse.yaw_deg - yaw_deg, 360)
        p = near.share * p + (1 - near.share) * wide
    elif near.lost:  # most likely because the head has turned away
        p = near.share * p + (1 - near.share) / len(p)
    yaw_deg = math.remainder(yaw_deg, 360)
    offset_deg = (_CIRCLE_DEG - yaw_deg + 180) % 360 - 180
    # The mass within 0.5, 1.5 and more degrees of the estimate.
    within = np.bincount(np.rint(np.abs(offset_deg)).astype(np.intp), p, 181).cumsum()
    posterior = np.bincount(np.rint(offset_deg / BIN_DEG).astype(np.intp) % BINS, p, BINS)
    interval_deg = float(np.interp(_INTERVAL_MASS, within, np.arange(181) + 0.5))
    confidence = min(1.0, float(within[int(_WITHIN_DEG)]))
    return Direction(yaw_deg, posterior, yaw_deg, confidence, interval_deg)
