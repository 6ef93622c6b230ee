"""Fits the hierarchy from the bottom up. Each stage learns from what the one below predicts for
people whom that stage has not seen, since that is what it will be given in use."""

import logging
from typing import NamedTuple

import numpy as np

from scenegaze.coarse.chain import softmax
from scenegaze.fine import cliques
from scenegaze.fine._levels import STATISTICS
from scenegaze.fine.cliques import JOINT, MEMBERS, NO_VOTE
from scenegaze.fine.cues import CUES, KINDS, VALUES, Codebook, forest_values
from scenegaze.fine.density import KERNELS, peak_deg
from scenegaze.fine.model import FineModel, Origin
from scenegaze_trainer.fine.codebooks import DEPTHS, Vocabulary
from scenegaze_trainer.fine.examples import Examples
from scenegaze_trainer.fine.forests import grow_forests, pose_shares
from scenegaze_trainer.fine.weights import Energy, fit_betas, fit_patch_weights

log = logging.getLogger(__name__)

_READ = np.array([0, 3, 6, 9, 12, 13, 14, 15])  # of a kind's statistics: neighbours say the same
_HABIT_DEG = 20  # a larger error is the model's, not the label's
_HABIT_EXAMPLES = 6  # with this few of a person, half of what they suggest is believed


class Learned(NamedTuple):
    model: FineModel
    held_out_deg: dict[str, np.ndarray]  # for the plain examples: by cue, "full" and "default"


def peaks_deg(poses: np.ndarray) -> np.ndarray:
    return np.array([peak_deg(density) for density in poses @ KERNELS])


def without_habits(examples: Examples, seen_deg: np.ndarray) -> np.ndarray:
    """Labels nearer to how heads really pointed.

    Told to face a mark, one person always turns too far and another sits a little askew. Words
    fitted to such labels learn to recognise the people, and then misjudge everyone else."""
    yaw_deg = examples.yaw_deg.copy()
    terms = np.column_stack([examples.sign, np.sin(np.radians(1.5 * yaw_deg))])
    # The model's own shrinking towards the middle is everyone's, and no habit.
    curve, plain = (seen_deg[:, None] / 90) ** [1, 3, 5], examples.plain
    seen_deg = curve @ np.linalg.lstsq(curve[plain], yaw_deg[plain], rcond=None)[0]
    error = (seen_deg - yaw_deg).clip(-_HABIT_DEG, _HABIT_DEG)
    for person in range(len(examples.names)):
        theirs = examples.person == person
        own = theirs & plain
        gram = terms[own].T @ terms[own] + _HABIT_EXAMPLES * np.eye(2)
        yaw_deg[theirs] += terms[theirs] @ np.linalg.solve(gram, terms[own].T @ error[own])
    return yaw_deg


def _words(examples: Examples, seed: int) -> tuple[tuple[Codebook, ...], np.ndarray, np.ndarray]:
    """The codebooks, the held-out values for level 1's forests, and which kinds were found."""
    vocabularies = [Vocabulary.learn(examples, kind, seed) for kind in range(len(KINDS))]
    landmarks = np.array([face.landmarks for face in examples.faces])
    rough = np.sum([v.fit(DEPTHS[0], examples.yaw_deg).held_out for v in vocabularies], 0)
    seen_deg = forest_values(rough[:, None], landmarks)[:, STATISTICS - 2]
    yaw_deg = without_habits(examples, seen_deg)
    fits = []
    for kind, vocabulary in zip(KINDS, vocabularies, strict=True):
        fits.append(vocabulary.best(yaw_deg))
        log.info("%s: %d words", kind.replace("_", " "), len(fits[-1].codebook.statistics))
    values = forest_values(np.stack([fit.held_out for fit in fits], 1), landmarks)
    found = np.column_stack([vocabulary.found for vocabulary in vocabularies])
    return tuple(fit.codebook for fit in fits), values, found


def learn(examples: Examples, seed: int = 0, credit: str = "") -> Learned:
    shares = pose_shares(examples.yaw_deg)
    codebooks, values, found = _words(examples, seed)

    columns = [kind * STATISTICS + _READ for kind in range(len(KINDS))]
    columns[-1] = np.append(columns[-1], np.arange(len(KINDS) * STATISTICS, VALUES))  # landmarks
    cue_forests, cues = grow_forests(examples, values, columns, found, seed)
    patch_weights = fit_patch_weights(cues[:, :2], found[:, :2], shares)
    cues[:, 1] = cliques.patch_cue(cues[:, :2], found[:, :2], patch_weights)
    found[:, 1] |= found[:, 0]
    cues, found = cues[:, 1:], found[:, 1:]

    log.info("fitting the cliques")
    within = MEMBERS[JOINT] @ MEMBERS.T == MEMBERS.sum(1)  # [clique, another that is part of it]
    columns = [np.flatnonzero(parts.repeat(2)) for parts in within]
    clique_forests, joint = grow_forests(
        examples, cliques.clique_values(cues), columns, cliques.whole_cliques(found)[:, JOINT], seed
    )
    posteriors = np.concatenate([cues, joint], 1)
    votes = np.column_stack([np.where(found, cues.argmax(-1), NO_VOTE), shares.argmax(-1)])
    counts = np.empty_like(posteriors)
    for held in examples.splits():
        counts[held] = cliques.log_counts(cliques.count_votes(votes[~held]), cues[held])
    energy = Energy(posteriors, counts, found)
    weights, count_weight = fit_betas(energy, shares, examples.plain, seed)

    plain = examples.plain
    log_p = dict(zip(CUES, cues[plain].swapaxes(0, 1), strict=True))
    for name, betas in ("full", weights[1]), ("default", weights[0]):
        log_p[name] = energy.take(plain).log_posteriors(betas, count_weight)
    held_out = {name: peaks_deg(softmax(terms)) for name, terms in log_p.items()}
    error = float(np.abs(held_out["default"] - examples.yaw_deg[plain]).mean())
    origin = Origin(int(plain.sum()), len(examples.names), round(error, 2), credit)
    model = FineModel(
        codebooks,
        cue_forests,
        patch_weights,
        clique_forests,
        votes.astype(np.uint8),
        count_weight,
        weights,
        origin,
    )
    return Learned(model, held_out)
