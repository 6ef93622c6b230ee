"""When a camera was watching, when each target existed, and when the counting changed."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from scenegaze.report.counting import counting_changes
from scenegaze.report.local_time import Span
from scenegaze.report.selection import HourPart

_SLEW_S = 1.5  # intervals that are this close follow one another


class Change(NamedTuple):
    unix: float
    what: list[str]  # such as "the bundle"
    alters_counts: bool


def observed_spans(intervals: Iterable[tuple[float, float, float]]) -> list[Span]:
    """From the start, length and observed seconds of intervals, in order. What an interval missed
    is taken to lie next to the outage that it borders."""
    spans: list[list[float]] = []
    last_end = None
    for start, length_s, observed_s in intervals:
        if last_end is not None and abs(start - last_end) < _SLEW_S:
            spans[-1][1] = start + observed_s
        else:
            spans.append([start + length_s - observed_s, start + length_s])
        last_end = start + length_s
    return [Span(*span) for span in spans]


def outages(observed: Iterable[Span], due: Span) -> list[Span]:
    gaps, reached = [], due.start
    for span in [*sorted(observed), Span(due.end, due.end)]:
        gaps.append(Span(reached, span.start).within(due))
        reached = max(reached, span.end)
    return [gap for gap in gaps if gap.seconds]


def target_spans(own: Sequence[HourPart], whole: Sequence[HourPart], span: Span) -> list[Span]:
    """The parts of its camera's `span` in which a target was in the config."""
    configs = {part.counting.config for part in own}
    if not configs:  # only visits name it
        return [span] if span.seconds else []
    turns = [
        (next(parts).start or 0, present)
        for present, parts in groupby(whole, lambda part: part.counting.config in configs)
    ] or [(span.start, True)]
    edges = [span.start, *(start for start, _ in turns[1:]), span.end]
    spans = (Span(*ends).within(span) for ends in pairwise(edges))
    return [s for s, (_, present) in zip(spans, turns, strict=True) if present and s.seconds]


def changes(whole: Sequence[HourPart], view_changes: Iterable[float]) -> list[Change]:
    """In order, from the parts of a camera's totals for any target."""
    found = [Change(unix, ["the view"], True) for unix in view_changes]
    observed = [part for part in whole if part.figures.observed_s]
    for old, new in pairwise(observed):
        if what := counting_changes(old.counting, new.counting):
            found.append(Change(new.start or 0, what, True))
        elif old.counting.config_revision != new.counting.config_revision:
            found.append(Change(new.start or 0, ["the config"], False))
    return sorted(found)
