"""From the answers to a sample to the audit's four figures, each with its 95% interval."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scenegaze.audit.sample import Sample
from scenegaze.base.intervals import Measured, clustered_share, mean_interval, wilson
from scenegaze.formats.answers import Answer
from scenegaze.formats.audit_result import Finding
from scenegaze.geometry.angles import wrap_deg

FEWEST_HEADS = 10  # the spread of fewer says too little about the interval
_DRAWS = 20_000


class Findings(NamedTuple):
    """As in `AuditResult`."""

    direction_error_deg: Finding | None
    precision: Finding | None
    recall: Finding | None
    found: Finding | None


def score(sample: Sample, answers: Mapping[str, Answer]) -> Findings:
    """`answers` are by question. What the user could not tell counts for nothing."""
    said: dict[bool, list[bool]] = {True: [], False: []}  # by whether the product counted them
    for clip in sample.clips:
        if (answer := answers.get(clip.id)) and answer.looked is not None:
            said[clip.counted].append(answer.looked)
    return Findings(
        _direction_error(sample, answers),
        _finding(wilson(sum(said[True]), len(said[True])), len(said[True])) if said[True] else None,
        _recall([(sample.counted, said[True]), (sample.passed, said[False])]),
        _found(sample, answers),
    )


def _finding(measured: Measured, answers: int) -> Finding:
    value, low, high = (round(x, 4) for x in (measured.value, measured.low, measured.high))
    return Finding(value, low, high, answers)


def _direction_error(sample: Sample, answers: Mapping[str, Answer]) -> Finding | None:
    """A few errors are far larger than the rest, so Student's interval is taken for the mean's
    logarithm, which leaves more room above."""
    given = [
        (head.sighting, answers[head.id].yaw_deg) for head in sample.heads if head.id in answers
    ]
    pairs = [(s.person.yaw_deg, yaw) for s, yaw in (*given, *sample.labelled) if yaw is not None]
    if len(pairs) < FEWEST_HEADS:
        return None
    estimated, true = np.array(pairs, float).T
    mean = mean_interval(np.abs(wrap_deg(estimated - true)))
    factor = math.exp((mean.high - mean.value) / mean.value) if mean.value else 1.0
    interval = Measured(mean.value, mean.value / factor, min(mean.value * factor, 180.0))
    return _finding(interval, len(pairs))


def _recall(groups: Sequence[tuple[int, list[bool]]]) -> Finding | None:
    """`groups` are the counted impressions and the rest: how many there are of each, and the
    answers on those that were shown. Each group's true watchers are its size times its share of
    yeses. The interval comes from draws of both shares, under Jeffreys's prior."""
    if any(size and not said for size, said in groups) or not any(any(s) for _, s in groups):
        return None
    rng = np.random.default_rng(0)
    caught, missed = (size * sum(said) / max(len(said), 1) for size, said in groups)
    caught_draws, missed_draws = (
        size * rng.beta(sum(said) + 0.5, said.count(False) + 0.5, _DRAWS) for size, said in groups
    )
    value = caught / (caught + missed)
    low, high = np.quantile(caught_draws / (caught_draws + missed_draws), [0.025, 0.975]).tolist()
    answers = sum(len(said) for _, said in groups)
    return _finding(Measured(value, min(low, value), max(high, value)), answers)


def _found(sample: Sample, answers: Mapping[str, Answer]) -> Finding | None:
    found, present = [], []
    for frame in sample.frames:
        if (answer := answers.get(frame.id)) and answer.missed is not None:
            found.append(max(len(frame.record.people) - (answer.not_people or 0), 0))
            present.append(found[-1] + answer.missed)
    return _finding(clustered_share(found, present), len(found)) if any(present) else None
