"""Fits the hierarchy from the bottom up. Each stage learns from what the one below predicts for
people whom that stage has not seen, since that is what it will be given in use."""

import logging
from typing import NamedTuple

import numpy as np
from msgspec import UNSET

from scenegaze.coarse.chain import softmax
from scenegaze.fine import cliques
from scenegaze.fine._levels import STATISTICS
from scenegaze.fine.cliques import JOINT, MEMBERS, NO_VOTE
from scenegaze.fine.cues import CUES, KINDS, VALUES, Codebook, forest_values, peak_of_votes_deg
from scenegaze.fine.density import kernel_density, peak_deg
from scenegaze.fine.model import FineModel, Origin
from scenegaze_trainer.fine.codebooks import DEPTHS, Vocabulary
from scenegaze_trainer.fine.examples import Examples
from scenegaze_trainer.fine.forests import grow_forests, pose_shares
from scenegaze_trainer.fine.habits import without_habits
from scenegaze_trainer.fine.pitch import fit_pitch
from scenegaze_trainer.fine.regressions import Design, fit_offsets
from scenegaze_trainer.fine.weights import Energy, fit_betas, fit_patch_weights

log = logging.getLogger(__name__)

_READ = np.array([0, 3, 6, 9, 12, 13, 14, 15])  # of a kind's statistics: neighbours say the same


class Learned(NamedTuple):
    """The held-out angles are those of the plain examples."""

    model: FineModel
    held_out_deg: dict[str, np.ndarray]  # yaw: by cue, "full" and "default"
    held_out_pitch_deg: np.ndarray | None


def _peaks_deg(poses: np.ndarray, centres_deg: np.ndarray) -> np.ndarray:
    pairs = zip(poses.astype(np.float32), centres_deg.astype(np.float32), strict=True)
    return np.array([peak_deg(kernel_density(*pair)) for pair in pairs])


def _true_yaws_deg(examples: Examples, vocabularies: list[Vocabulary]) -> np.ndarray:
    rough = np.sum([v.fit(DEPTHS[0], examples.yaw_deg).held_out for v in vocabularies], 0)
    return without_habits(examples, examples.yaw_deg, peak_of_votes_deg(rough)[0], examples.sign)


def _words(
    examples: Examples, vocabularies: list[Vocabulary], yaw_deg: np.ndarray
) -> tuple[tuple[Codebook, ...], np.ndarray]:
    """The codebooks, and the held-out values for level 1's forests."""
    fits = []
    for kind, vocabulary in zip(KINDS, vocabularies, strict=True):
        fits.append(vocabulary.best(yaw_deg))
        log.info("%s: %d words", kind.replace("_", " "), len(fits[-1].codebook.statistics))
    landmarks = np.array([face.landmarks for face in examples.faces])
    values = forest_values(np.stack([fit.held_out for fit in fits], 1), landmarks)
    return tuple(fit.codebook for fit in fits), values


def learn(examples: Examples, seed: int = 0, credit: str = "") -> Learned:
    shares = pose_shares(examples.yaw_deg)
    vocabularies = [Vocabulary.learn(examples, kind, seed) for kind in range(len(KINDS))]
    found = np.column_stack([vocabulary.found for vocabulary in vocabularies])
    yaw_deg = _true_yaws_deg(examples, vocabularies)
    codebooks, values = _words(examples, vocabularies, yaw_deg)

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

    log_p = dict(zip(CUES, cues.swapaxes(0, 1), strict=True))
    for name, betas in ("full", weights[1]), ("default", weights[0]):
        log_p[name] = energy.log_posteriors(betas, count_weight)

    log.info("fitting the regressions")
    design, plain = Design.of(examples), examples.plain
    offsets, centres_deg = fit_offsets(design, yaw_deg)
    pitch, pitch_deg = None, None
    if not np.isnan(examples.pitch_deg).all():
        pitch, pitch_deg = fit_pitch(vocabularies, design, yaw_deg, softmax(log_p["default"]))
        pitch_deg = pitch_deg[plain]

    held_out = {
        name: _peaks_deg(softmax(terms[plain]), centres_deg[plain]) for name, terms in log_p.items()
    }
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
        offsets,
        pitch or UNSET,
    )
    return Learned(model, held_out, pitch_deg)
