"""Learns the pitch, from the examples that have one."""

import numpy as np

from scenegaze.fine.cues import peak_of_votes_deg
from scenegaze.fine.regression import PITCH_KINDS, PitchModel
from scenegaze_trainer.fine.codebooks import DEPTHS, Vocabulary
from scenegaze_trainer.fine.habits import without_habits
from scenegaze_trainer.fine.regressions import Design

_UNIT_DEG = 20  # brings the peak of the votes to the scale of the regression's other inputs


def fit_pitch(
    vocabularies: list[Vocabulary], design: Design, yaw_deg: np.ndarray, poses: np.ndarray
) -> tuple[PitchModel, np.ndarray]:
    """The model, and its held-out answer for each example. `poses` are held-out posteriors."""
    examples = design.examples
    known = ~np.isnan(examples.pitch_deg)
    own = [vocabularies[kind].on(known) for kind in PITCH_KINDS]
    rough = np.sum([v.fit(DEPTHS[0], np.nan_to_num(examples.pitch_deg)).held_out for v in own], 0)
    seen_deg = peak_of_votes_deg(rough)[0]
    pitch_deg = without_habits(examples, examples.pitch_deg, seen_deg, np.ones(len(known)))
    pitch_deg = np.nan_to_num(pitch_deg)

    words = [vocabulary.best(pitch_deg) for vocabulary in own]
    peak_deg = peak_of_votes_deg(np.sum([fit.held_out for fit in words], 0))[0]
    # It learns what to add to the peak, so that a pose with few examples leaves the peak alone.
    fit = design.fit((pitch_deg - peak_deg)[:, None], yaw_deg, known, peak_deg / _UNIT_DEG)
    held_out = (peak_deg + (fit.held_out * poses).sum(1) * design.found).clip(-90, 90)
    error_deg = float(np.abs(held_out - examples.pitch_deg)[known & examples.plain].mean())
    codebooks, gains = tuple(fit.codebook for fit in words), 1 + fit.gains[:, 0] / _UNIT_DEG
    return PitchModel(codebooks, gains, fit.regression, round(error_deg, 2)), held_out
