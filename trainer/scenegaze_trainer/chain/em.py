"""What the recipes share of section 3: the expectation step, and fitting phi."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from scenegaze.coarse._chain import MAX_GAP_S
from scenegaze.coarse.chain import ChainModel, Smoothed, smooth

CHANGE_SKIPS = np.array([1, 2, 4])  # phi is learned for images this many frames apart
_CHANGE_PSEUDO_COUNT = 20


def changed_trees(leaves: np.ndarray, skip: int = 1) -> np.ndarray:
    """Equation 5: the trees in which each row reaches another leaf than the row `skip` before."""
    changed = np.full(len(leaves), -1, np.int32)
    changed[skip:] = np.count_nonzero(leaves[skip:] != leaves[:-skip], axis=1)
    return changed


def expect(
    chain: ChainModel,
    rows: np.ndarray,
    log_like: np.ndarray,
    leaves: np.ndarray | None = None,
    blind: bool = False,
) -> Smoothed:
    """Posteriors for a shard's rows. `blind` hides their walking, as if everyone stood."""
    track, t, velocity = (np.ascontiguousarray(rows[k]) for k in ("track", "t", "velocity"))
    changed = np.full(len(rows), -1, np.int32) if leaves is None else changed_trees(leaves)
    return smooth(chain, track, t, velocity * (not blind), log_like, changed)


def count_changes(
    rows: np.ndarray, leaves: np.ndarray, still: np.ndarray, interval_s: float
) -> np.ndarray:
    """(skips, 2, trees + 1) expected counts of still heads and of all heads, by how many trees
    changed. Counts of different shards add up."""
    counts = np.zeros((len(CHANGE_SKIPS), 2, leaves.shape[1] + 1))
    for out, skip in zip(counts, CHANGE_SKIPS, strict=True):
        gap_s = rows["t"][skip:] - rows["t"][:-skip]
        linked = (rows["track"][skip:] == rows["track"][:-skip]) & (gap_s < MAX_GAP_S)
        pairs = skip + np.flatnonzero(linked & (np.abs(gap_s / (skip * interval_s) - 1) < 0.25))
        changed = changed_trees(leaves, skip)[pairs]
        out[:] = [np.bincount(changed, w, out.shape[1]) for w in (still[pairs], None)]
    return counts


def fit_change(chain: ChainModel, counts: np.ndarray, interval_s: float) -> ChainModel:
    """The maximisation step for phi, with its prior divided out."""
    held, total = gaussian_filter1d(counts, counts.shape[2] / 40).transpose(1, 0, 2)
    prior = (held.sum(1, keepdims=True) + 1) / (total.sum(1, keepdims=True) + 2)
    phi = (held + _CHANGE_PSEUDO_COUNT * prior) / (total + _CHANGE_PSEUDO_COUNT)
    ratio = (phi / (1 - phi) * (1 - prior) / prior).clip(0.01, 100)
    intervals = (CHANGE_SKIPS * interval_s).astype(np.float32)
    return replace(chain, change_interval_s=intervals, change=ratio.astype(np.float32))


def usual_interval_s(rows: np.ndarray) -> float:
    gaps_s = np.diff(rows["t"])[np.diff(rows["track"]) == 0]
    return float(np.clip(np.median(gaps_s), 0.002, MAX_GAP_S)) if len(gaps_s) else 0.1
