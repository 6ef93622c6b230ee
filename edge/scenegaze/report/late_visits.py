"""Counts the visits whose summary never came, as after a power cut."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby
from operator import itemgetter

from scenegaze.attention.totals import Totals, visit_totals
from scenegaze.records import Visit
from scenegaze.report.figures import Figures
from scenegaze.report.selection import Selection


def late_figures(selection: Selection) -> Iterator[tuple[str | None, int, Figures]]:
    """A target, an hour, and what some such visits add to them."""
    summed_to: dict[str | None, int] = defaultdict(lambda: -1)  # the seq of each's last summary
    targets: dict[str, set[str | None]] = defaultdict(set)  # by config
    intervals: dict[str, int] = defaultdict(int)
    for counting, seq, count in selection.last_summaries():
        summed_to[counting.target] = max(summed_to[counting.target], seq)
        targets[counting.config_revision].add(counting.target)
        intervals[counting.config_revision] += count * (counting.target is None)
    # A cut can fall among the first interval's summaries, so only the second proves all the names.
    settled = {config for config, count in intervals.items() if count > 1}
    after = min(summed_to.values()) if targets and settled == set(targets) else -1
    released_targets = cache(lambda: _released_targets(selection, after))
    for (hour, unsynced), rows in groupby(selection.visits_after(after), itemgetter(1, 2)):
        added: dict[str | None, list[Totals]] = defaultdict(list)
        for visit, _, _ in rows:
            config = visit.config_revision
            known = released_targets()(visit) if visit.targets is None else ()
            for name, totals in visit_totals(visit, known):
                # A visit can outlast its target, and the daemon does not count it then either.
                deleted = config in settled and name not in targets[config]
                if visit.seq > summed_to[name] and not deleted:
                    added[name].append(totals)
        for name, own in added.items():
            sums = map(sum, zip(*own, strict=True))
            yield name, hour, Figures._make([0.0, 0.0, *sums, unsynced * len(own)])


def _released_targets(selection: Selection, after: int) -> Callable[[Visit], list[str]]:
    """A visit of the first release does not list its targets, nor a summary its target's zone.

    So a target is taken to have the zone whose visits equal its impressions in every interval,
    unless these were of everyone. One that no summary names counts everyone, if anyone looked.
    """
    # By config and target, the zones that it may have. None stands for the whole view.
    zones: dict[str, dict[str, set[str | None]]] = defaultdict(dict)
    counts: dict[str | None, int] = {}
    for counting, impressions, entered in selection.summaries():
        if counting.target is None:  # it comes first in its interval
            counts = dict([(None, impressions), *entered.items()])
        else:
            equal = {zone for zone, count in counts.items() if count == impressions}
            own = zones[counting.config_revision]
            own[counting.target] = own.get(counting.target, equal) & equal if counts else {None}
    named = {config for config, own in zones.items() if own}
    for visit, _, _ in selection.visits_after(after):
        if visit.config_revision not in named:
            zones[visit.config_revision].update({name: {None} for name in visit.attention_s})

    def targets_of(visit: Visit) -> list[str]:
        own = zones[visit.config_revision]
        return [name for name in own if None in own[name] or own[name] & visit.zones_s.keys()]

    return targets_of
