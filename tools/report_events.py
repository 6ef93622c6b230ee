"""Made-up events of shops' cameras, summed by the product's own intervals."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from scenegaze.attention.interval import Interval
from scenegaze.base.clock import Clock, utc_text
from scenegaze.config.schema import Config
from scenegaze.config.shapes import AttentionConfig, Target
from scenegaze.records import Event, Look, Visit

LINES = {"window": ((-4.0, 12.0), (-1.0, 12.5)), "poster": ((4.0, 9.0), (4.4, 7.5))}
RATES = {"window": 0.22, "poster": 0.08}


def _visit(
    rng: np.random.Generator, id: int, judged: bool, rates: Mapping[str, float], stamp: dict
) -> Visit:
    lane, way = rng.normal(8.5, 1.3), rng.choice([-90, 90])
    draw, seconds = rng.random(2).tolist()
    name = [*rates, None][np.searchsorted(np.cumsum([*rates.values()]), draw)]
    looks = {name: round(0.7 + 5 * seconds**2, 2)} if name and judged else {}
    x, y = np.linspace(-5.5, 3.5, 16) + rng.normal(0, 0.3), lane + rng.normal(0, 0.15, 16)
    heading = way + rng.normal(0, 20, 16)
    for name in looks:
        (to_x, to_y), near = np.mean(LINES[name], 0), np.s_[3:9] if name == "window" else np.s_[12:]
        heading[near] = np.degrees(np.arctan2(to_x - x, y - to_y))[near]
    rows = np.column_stack([x, y, np.full(16, 0.5), heading]).round(1).tolist()
    path = [(*row[:3], row[3] if judged else None) for row in rows]
    dwell_s, targets = round(8 + sum(looks.values()), 2), dict.fromkeys(rates, judged)
    return Visit(id, dwell_s, looks, {}, judged, None, path, targets=targets, **stamp)


def _events(
    clock: Clock,
    seconds: float,
    timezone: str,
    busy: float,
    summary_s: float,
    rates: Mapping[str, float],
    seed: int,
) -> Iterator[Event]:
    rng, zone, t, count = np.random.default_rng(seed), ZoneInfo(timezone), 0.0, 0
    targets = tuple(Target(name, ((0, 0), (1, 1))) for name in rates)
    config = Config(target=targets, attention=AttentionConfig(summary_s=summary_s))
    while t < seconds:
        interval = Interval(t, config, clock, None)
        end_t, when = min(interval.end_t, seconds), datetime.fromtimestamp(clock.unix(t), zone)
        hour, light = when.hour + when.minute / 60, 6 <= when.hour < 22
        crowd = 0.03 + sum(math.exp(-(((hour - peak) / 2.6) ** 2)) for peak in (12.5, 17.5))
        interval.observe(end_t - t, rates if light else ())
        visits = rng.poisson(busy * crowd * (1 + 0.5 * (when.weekday() == 5)) * (end_t - t) / 60)
        for at in np.sort(rng.uniform(t, end_t, visits)).round(3).tolist():
            stamp = {"t": at, "time": utc_text(clock.unix(at)), "clock_synced": clock.synced}
            visit = _visit(rng, count := count + 1, light, rates, stamp)
            for name, duration_s in visit.attention_s.items():
                yield Look(count, name, "start", None, **stamp)
                yield Look(count, name, "end", duration_s, **stamp)
            interval.add(visit)
            yield visit
        yield from interval.summaries(end_t, timezone, LINES)
        t = end_t


def shop_events(
    start: str,
    hours: float,
    *,
    site: str = "High Street",
    camera: str = "door",
    timezone: str = "Europe/London",
    busy: float = 3.0,
    summary_s: float = 60.0,
    synced: bool = True,
    rates: Mapping[str, float] = RATES,
    bundle: str = "5d41402abc4b",
    seed: int = 0,
) -> Iterator[Event]:
    """One run. `busy` is the visits a minute at the peak; from 22:00 to 06:00 none is judged.
    `rates` has the targets, of those in LINES, and the share of visits that look at each."""
    clock = Clock(datetime.fromisoformat(start).timestamp(), synced)
    events = _events(clock, hours * 3600, timezone, busy, summary_s, rates, seed)
    for seq, event in enumerate(events):
        event.run, event.seq, event.config_revision = f"{seed:012x}", 40 * seq, "0a1b2c3d"
        event.site, event.camera, event.bundle = site, camera, bundle
        yield event
