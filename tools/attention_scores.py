"""Scores looks and visits against a simulated scene's script."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from scenegaze.attention.counter import GONE_S, AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.config.schema import Config
from scenegaze.geometry.angles import BIN_CENTRES_DEG, wrap_deg
from scenegaze.geometry.boxes import centres
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.records import Event, Look, Summary, Visit
from scenegaze_trainer.simulate import Truth

_WALK_SD_DEG = 15.0


def events_of(
    results: Iterable[FrameResult], config: Config, origin: float = 0.0, gone_s: float = GONE_S
) -> list[Event]:
    counter = AttentionCounter(config, Clock(origin, True), gone_s)
    return [event for result in results for event in counter.update(result)] + counter.close()


def total(events: list[Event], field: str, target: str | None = None) -> float:
    return sum(getattr(e, field) for e in events if isinstance(e, Summary) and e.target == target)


def by_walking(results: Iterable[FrameResult]) -> Iterator[FrameResult]:
    """As if heads pointed the way that people walk, or last walked."""
    bell = np.exp(-0.5 * (wrap_deg(BIN_CENTRES_DEG) / _WALK_SD_DEG) ** 2)
    last: dict[int, float] = {}
    for result in results:
        for person, (x, y) in zip(result.record.people, result.place_m, strict=True):
            if person.walk_deg is not None:
                last[person.id] = person.walk_deg - np.degrees(np.arctan2(x, y))
        known = np.isin(result.id, list(last))[:, None]
        people = [structs.replace(p, walk_deg=None) for p in result.record.people]
        yield replace(
            result,
            record=structs.replace(result.record, people=people),  # or the path would be discounted
            posterior=np.where(known, bell / bell.sum(), 1 / len(bell)),
            origin_deg=np.array([last.get(id, 0.0) for id in result.id.tolist()]),
        )


def identities(
    results: list[FrameResult], truths: list[Truth]
) -> dict[int, list[tuple[float, int]]]:
    """For each track, the true person whose head is nearest at each time, if within two heads."""
    out = defaultdict(list)
    for result, truth in zip(results, truths, strict=True):
        for person in result.record.people if len(truth.id) else ():
            off = np.hypot(*(centres(truth.head) - centres(np.array([person.head]))).T)
            if (off / truth.head[:, 3]).min() < 2:
                out[person.id].append((truth.t, int(truth.id[(off / truth.head[:, 3]).argmin()])))
    return out


@dataclass(frozen=True)
class Scores:
    """A watcher is a person and a target. Each can be found once, so one who is split over two
    visits also makes a false watcher."""

    people: int = 0
    visits: float = 0
    true: int = 0
    claimed: int = 0
    right: int = 0
    true_s: float = 0.0
    claimed_s: float = 0.0

    def __add__(self, other: "Scores") -> "Scores":
        return Scores(*(value + getattr(other, name) for name, value in vars(self).items()))

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.true + self.claimed, 1)

    def __str__(self) -> str:
        counts = f"{self.people} people, {self.visits:.0f} visits"
        return (
            f"{counts}, {self.true} true watchers: F1 {self.f1:.3f} (precision "
            f"{self.right / max(self.claimed, 1):.2f}, recall {self.right / self.true:.2f}), "
            f"attention {self.claimed_s / self.true_s - 1:+.0%}"
        )


def watchers(events: list[Event], who: dict[int, list[tuple[float, int]]]) -> list[tuple[int, str]]:
    """The true person, or -1, and the target of each watcher that the visits claim."""
    visit_of = {track: e.id for e in events if isinstance(e, Visit) for track in e.tracks}
    votes: dict[tuple[int, str], Counter[int]] = defaultdict(Counter)
    for look in events:
        if isinstance(look, Look) and look.duration_s is not None:
            during = (p for t, p in who.get(look.id, ()) if 0 <= look.t - t <= look.duration_s)
            votes[visit_of.get(look.id, look.id), look.target].update(during)
    return [(max(count, key=count.__getitem__, default=-1), k[1]) for k, count in votes.items()]


def score(
    events: list[Event],
    who: dict[int, list[tuple[float, int]]],
    script: dict[int, dict[str, float]],
) -> Scores:
    found = watchers(events, who)
    true = {(person, name): s for person, looks in script.items() for name, s in looks.items()}
    return Scores(
        people=len(script),
        visits=total(events, "impressions"),
        true=len(true),
        claimed=len(found),
        right=len(set(found) & set(true)),
        true_s=sum(true.values()),
        claimed_s=total(events, "attention_s"),
    )
