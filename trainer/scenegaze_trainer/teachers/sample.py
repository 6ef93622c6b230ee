"""Picks the heads that the slow teachers are asked about, with the rows round them."""

from dataclasses import dataclass

import numpy as np

from scenegaze_trainer.data.dataset import gaps_s
from scenegaze_trainer.data.shards import Shard

MOST_HEADS = 6000
_CLEAR_PX = 18  # smaller heads are picked less, steeply
_FRESH_S = 0.5  # and so are frames that are closer together
_FRESH_ROWS = 20  # and those of a longer track
_CONTEXT_S = 1.5  # how far along a track a label is carried


@dataclass(frozen=True, eq=False)
class Sample:
    """Stretches of tracks, sorted by track and time, and where each of their rows is kept.

    asked: the rising numbers of those rows that the teachers see.
    """

    rows: np.ndarray
    shard: np.ndarray
    row: np.ndarray
    asked: np.ndarray

    def patches(self, shards: list[Shard], numbers: np.ndarray) -> np.ndarray:
        """Of these rising rows."""
        shard, rows = self.shard[numbers], self.rows[numbers]
        return np.concatenate([shards[k].patches(rows[shard == k]) for k in np.unique(shard)])


def _priorities(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The highest few are a sample in proportion to each row's worth, with all users' labels."""
    fresh, track = np.minimum(gaps_s(rows) / _FRESH_S, 1), rows["track"] - rows["track"][0]
    worth = fresh * np.fmin(rows["head_px"] / _CLEAR_PX, 1).clip(0.1) ** 4
    worth /= np.sqrt(np.maximum(np.bincount(track, fresh), _FRESH_ROWS))[track]
    return np.where(np.isnan(rows["given_deg"]), worth / rng.exponential(size=len(rows)), np.inf)


def draw(shards: list[Shard], seed: int) -> Sample:
    def priorities(number: int) -> np.ndarray:
        return _priorities(shards[number].rows(), np.random.default_rng([seed, number]))

    best = np.empty(0)
    for number in range(len(shards)):
        best = np.sort(np.append(best, priorities(number)))[-MOST_HEADS:]
    parts = []
    for number, shard in enumerate(shards):
        rows, asked = shard.rows(), priorities(number) >= best[0]
        key = rows["track"] + 1j * rows["t"]  # complex numbers sort by real part, then imaginary
        after, before = (
            np.searchsorted(key[asked], key + 1j * s) for s in (_CONTEXT_S, -_CONTEXT_S)
        )
        near = np.flatnonzero(after > before)
        parts.append((rows[near], np.full(len(near), number), near, asked[near]))
    rows, shard_of, row, asked = map(np.concatenate, zip(*parts, strict=True))
    return Sample(rows, shard_of, row, np.flatnonzero(asked))
