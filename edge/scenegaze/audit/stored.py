"""Runs the product on stored footage: all of it if it is short, or else on random stretches."""

import logging
import math
import random
import time
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from scenegaze.attention.counter import AttentionCounter
from scenegaze.audit.watched import Stretch, Watched
from scenegaze.base.clock import Clock
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.schema import Config
from scenegaze.config.stateless import without_storage
from scenegaze.formats.answers import HeadPlace
from scenegaze.pipeline.loading import LoadedModels, load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.records import Event, Frame, Visit
from scenegaze.sources.identity import footage_id
from scenegaze.sources.opening import open_stored
from scenegaze.sources.stored import StoredSource

log = logging.getLogger(__name__)

STRETCH_S = 90.0
WARM_UP_S = 10.0  # after a jump, while the background and the tracks form, nothing is sampled
_WHOLE_WITHIN = 1.25  # of the budget: footage that is hardly longer is not worth cutting
_PROGRESS_S = 10.0


def plan_stretches(duration_s: float, budget_s: float, footage: str) -> list[tuple[float, float]]:
    """Starts and lengths: one stretch at a random place in each equal part of the footage. The
    same footage always gets the same ones, so that an audit can be resumed."""
    if duration_s <= _WHOLE_WITHIN * budget_s:
        return [(0.0, math.inf if duration_s else budget_s)]
    count = max(round(budget_s / STRETCH_S), 1)
    part_s, length_s, rng = duration_s / count, budget_s / count, random.Random(footage)
    return [(k * part_s + rng.uniform(0, part_s - length_s), length_s) for k in range(count)]


def watch_stored(
    config: Config, budget_s: float, labels: Iterable[HeadPlace] = (), new_view: bool = False
) -> Watched:
    """The frames of `labels` are among those that are kept."""
    config = without_storage(config)
    with closing(open_stored(config)) as source:
        footage, loaded = footage_id(source.path), load_models(config, new_view)
        keys = loaded.bundle.training.labels if loaded.bundle else ()
        trained_on = [p for p in map(HeadPlace.from_key, keys) if p.may_be_in(footage)]
        labelled = {place.frame for place in (*labels, *trained_on)}
        plan = plan_stretches(source.duration_s, budget_s, footage)
        if not source.duration_s:
            log.warning("%s does not tell its length, so only its start is sampled", source.name)
        watcher, stretches = _Watcher(source, labelled, new_view), list[Stretch]()
        for start_s, length_s in plan:
            # A detector remembers the frames before, so each stretch gets its own.
            loaded = load_models(config, new_view) if stretches else loaded
            stretches.append(watcher.watch(loaded, start_s, length_s))
    require(any(s.frames for s in stretches), f"{source.name} has no frames that can be read")
    return Watched(footage, watcher.size, stretches, partial(_pictures, config), trained_on)


class _Watcher:
    def __init__(self, source: StoredSource, labelled: Container[int], new_view: bool) -> None:
        self._source, self._labelled, self._new_view = source, labelled, new_view
        self._reported_at = time.monotonic()
        self._numbers: list[int] = []  # in the footage, of each frame of the present stretch
        self._first_t = 0.0
        self.size = 0, 0

    def watch(self, loaded: LoadedModels, start_s: float, length_s: float) -> Stretch:
        counter, stretch = AttentionCounter(loaded.config, Clock(0, False)), Stretch()
        events: list[Event] = []
        too_early: set[int] = set()  # the ids of those who came during the warm-up, or before
        pipeline = Pipeline(loaded, new_view=self._new_view)
        for result in pipeline.run(self._frames(start_s, length_s)):
            events += counter.update(result)
            record, self.size = result.record, result.size
            record.frame = self._numbers[record.frame]
            if start_s and record.t < self._first_t + min(WARM_UP_S, length_s / 2):
                too_early.update(person.id for person in record.people)
            elif stretch.wants(record) or record.frame in self._labelled:
                stretch.frames.append(record)
        events += counter.close()
        stretch.visits = [e for e in events if isinstance(e, Visit) and e.id not in too_early]
        return stretch

    def _frames(self, start_s: float, length_s: float) -> Iterator[tuple[float, np.ndarray]]:
        self._numbers = []
        self._source.skip_to(start_s)
        for t, picture in self._source:
            if not self._numbers:
                self._first_t = t
            if t >= self._first_t + length_s:
                return
            self._numbers.append(self._source.frame_number)
            self._report_progress(t)
            yield t, picture

    def _report_progress(self, t: float) -> None:
        if time.monotonic() - self._reported_at > _PROGRESS_S:
            self._reported_at = time.monotonic()
            log.info("watching minute %.0f of %.0f", t / 60, self._source.duration_s / 60)


def _pictures(config: Config, frames: Sequence[Frame]) -> Iterator[np.ndarray]:
    with closing(open_stored(config)) as source:
        for record in frames:
            source.skip_to(record.t)
            if (frame := source.read()) is None:
                raise ScenegazeError(f"{source.name} changed while it was read; audit a copy of it")
            yield frame[1]
