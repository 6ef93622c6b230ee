"""What each visit adds to the totals. The daemon's summaries and the report both count here."""

from collections.abc import Collection, Iterator
from operator import add
from typing import NamedTuple

from scenegaze.records import Visit


class Totals(NamedTuple):
    """The fields of `Summary` that add up over visits."""

    impressions: int = 0
    judged: int = 0
    watchers: int = 0
    dwell_s: float = 0.0
    attention_s: float = 0.0
    set_aside: int = 0

    def plus(self, other: "Totals") -> "Totals":
        return Totals._make(map(add, self, other))


_SET_ASIDE, _UNJUDGED, _NO_LOOK = Totals(set_aside=1), Totals(1), Totals(1, 1)


def visit_totals(
    visit: Visit, known_targets: Collection[str] = ()
) -> Iterator[tuple[str | None, Totals]]:
    """What a visit adds to the whole view, named None, and to each of its targets.

    A visit of the first release lists no targets. That release counted it for all of them, so it
    counts for those it looked at and for `known_targets`, which are the others of its config.
    """
    judged, targets = visit.judged, visit.targets
    if targets is None:
        targets = dict.fromkeys((*known_targets, *visit.attention_s), judged)
        judged = judged and bool(targets)
    yield None, _totals(visit, judged, sum(visit.attention_s.values()))
    for name, judged in targets.items():
        yield name, _totals(visit, judged, visit.attention_s.get(name, 0))


def _totals(visit: Visit, judged: bool, attention_s: float) -> Totals:
    if visit.set_aside:
        return _SET_ASIDE
    if attention_s:
        return Totals(1, 1, 1, visit.dwell_s, attention_s)
    return _NO_LOOK if judged else _UNJUDGED
