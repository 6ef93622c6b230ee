"""Level 2: the energy of equation 9, over every subset of the four cues.

These functions take one face, or any number along leading axes, so the trainer uses them too.
"""

from itertools import combinations

import numpy as np

from scenegaze.coarse.chain import softmax
from scenegaze.fine.cues import CUES, POSES, POSES_DEG

CLIQUES = [c for size in range(1, 5) for c in combinations(range(len(CUES)), size)]
MEMBERS = np.array([[cue in clique for cue in range(len(CUES))] for clique in CLIQUES], np.float32)
JOINT = slice(len(CUES), None)  # the cliques of several cues; a cue's own forest serves it alone
CLIQUE_VALUES = 2 * len(CLIQUES)
NO_VOTE = POSES  # of a cue that failed, or is outside the clique
_DIRICHLET = 2.0
_DIGITS = (POSES + 1) ** np.arange(len(CUES))
_INSIDE = (MEMBERS * _DIGITS).astype(np.intp).T
_OUTSIDE = NO_VOTE * (_DIGITS.sum() - _INSIDE.sum(0))
_MOMENTS = np.column_stack([POSES_DEG, POSES_DEG**2])
_POOLING = MEMBERS / np.sqrt(MEMBERS.sum(1, keepdims=True))  # the cues' errors are partly shared


def patch_cue(kinds: np.ndarray, found: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Equation 15, from (..., 2, 13) log posteriors. Without colour, SIFT stands alone."""
    shares = weights * found
    shares *= weights.sum() / (shares.sum(-1, keepdims=True) + np.float32(1e-9))
    return (shares[..., None, :] @ kinds)[..., 0, :]


def clique_values(cues: np.ndarray) -> np.ndarray:
    """What the cliques' forests read, from (..., 4, 13) log posteriors: the mean and the variance
    of each subset's pooled distribution."""
    results = softmax(_POOLING @ cues) @ _MOMENTS
    results[..., 1] -= results[..., 0] ** 2
    return results.reshape(*cues.shape[:-2], CLIQUE_VALUES)


def whole_cliques(found: np.ndarray) -> np.ndarray:
    """(..., 15) whether all of a clique's cues are among the (..., 4) that were found."""
    return ~found @ MEMBERS.T == 0


def count_votes(votes: np.ndarray) -> np.ndarray:
    """k(pose, votes) for every clique, from rows of the four cues' votes and the true pose."""
    events = (votes[:, :-1] @ _INSIDE + _OUTSIDE) * POSES + votes[:, -1:]
    counted = events[whole_cliques(votes[:, :-1] != NO_VOTE)]
    counts = np.bincount(counted, minlength=(POSES + 1) ** len(CUES) * POSES)
    return counts.reshape(-1, POSES).astype(np.uint32)


def log_counts(counts: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """(..., 15, 13) the Dirichlet-smoothed joint of the pose and each clique's votes."""
    return np.log(counts[cues.argmax(-1) @ _INSIDE + _OUTSIDE] + _DIRICHLET, dtype=np.float32)


def clique_weights(weights: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The betas, when the cliques of failed cues have handed their weight to the others."""
    kept = weights * whole
    return kept * (weights.sum() / (kept.sum(-1, keepdims=True) + np.float32(1e-12)))
