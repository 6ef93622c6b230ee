"""Takes each person's habits out of the labels.

Told to face a mark, one person always turns too far and another sits a little askew. Words fitted
to such labels learn to recognise the people, and then misjudge everyone else.
"""

import numpy as np

from scenegaze_trainer.fine.examples import Examples

_HABIT_DEG = 20  # a larger error is the model's, not the label's
_HABIT_EXAMPLES = 6  # with this few of a person, half of what they suggest is believed


def without_habits(
    examples: Examples, labels_deg: np.ndarray, seen_deg: np.ndarray, sign: np.ndarray
) -> np.ndarray:
    """Labels nearer to how heads really pointed; NaN where there was none.

    seen_deg: what a rough model says of people whom it has not seen.
    sign: -1 where mirroring has turned the angle round, and with it the way a person sits askew.
    """
    terms = np.column_stack([sign, np.sin(np.radians(1.5 * labels_deg))])
    # The model's own shrinking towards the middle is everyone's, and no habit.
    curve, given = (seen_deg[:, None] / 90) ** [1, 3, 5], examples.plain & ~np.isnan(labels_deg)
    seen_deg = curve @ np.linalg.lstsq(curve[given], labels_deg[given], rcond=None)[0]
    error, corrected_deg = (seen_deg - labels_deg).clip(-_HABIT_DEG, _HABIT_DEG), labels_deg.copy()
    for person in range(len(examples.names)):
        theirs = examples.person == person
        own = theirs & given
        gram = terms[own].T @ terms[own] + _HABIT_EXAMPLES * np.eye(2)
        corrected_deg[theirs] += terms[theirs] @ np.linalg.solve(gram, terms[own].T @ error[own])
    return corrected_deg
