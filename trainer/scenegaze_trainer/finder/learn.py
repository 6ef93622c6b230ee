"""From a sample of whole frames to a finder, which is kept only if it is good enough."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import logit

from scenegaze.config.schema import Config
from scenegaze.geometry.boxes import centres
from scenegaze.vision.detector import START_SCORE
from scenegaze.vision.finder import (
    MAX_PIXELS,
    SIDE_STEP_PX,
    Finder,
    FinderRunner,
    at_brightness,
    brightness,
    resized,
)
from scenegaze.vision.heads import head_heights_px, statures_px, tops_of
from scenegaze_trainer.finder import network
from scenegaze_trainer.finder.labels import SURE, People, label, open_general
from scenegaze_trainer.jobs.workers import Workers
from scenegaze_trainer.teachers.pupil import blend

log = logging.getLogger(__name__)

MIN_FRAMES, MIN_PEOPLE = 60, 300
_HELD_OUT = 0.12  # of the frames: the latest
_SMALL_HEAD_PX, _USUAL_HEAD_PX = 7.5, 10.0  # the least that the network should see them at
_LEAST_SIDE_PX, _MOST_ZOOM, _SNAP = 320, 1.5, 0.15  # a zoom this near 1 is not worth a resize
_STEPS, _STEPS_A_PERSON = (5000, 7000), 2.0
_THRESHOLDS = np.arange(-1, 1.01, 0.1)
# In logits: a track needs more to start than one frame would, and less to go on. Chosen on PETS and
# a shopping centre's first 700 frames.
_START_MARGIN = 0.55
_FALSE_COST = 2.0  # of a false head against a missed one, since a track prolongs it
_GENERAL_HEAD_PX = 11  # about how large the general detector's tiles show heads
_AS_GOOD = 0.02  # in F1; the teacher is the general detector's kin, and shares its mistakes

Points = tuple[np.ndarray, np.ndarray]  # heads' centres and scores


def _size_for(labels: list[People], size: tuple[int, ...]) -> tuple[int, int]:
    heights = np.concatenate([people.head[people.score >= SURE, 3] for people in labels])
    zoom = max((_SMALL_HEAD_PX, _USUAL_HEAD_PX) / np.percentile(heights, (15, 50)))
    zoom = min(max(zoom, _LEAST_SIDE_PX / max(size)), _MOST_ZOOM)
    zoom = min(1 if abs(zoom - 1) < _SNAP else zoom, 0.97 * np.sqrt(MAX_PIXELS / np.prod(size)))
    width, height = (max(1, round(side * zoom / SIDE_STEP_PX)) * SIDE_STEP_PX for side in size)
    return width, height


def _tally(found: Sequence[Points], labels: Sequence[People], least: float) -> np.ndarray:
    """The heads that are hit, false and missed. The teacher's doubtful ones count neither way."""
    counts = np.zeros(3)
    for (points, score), people in zip(found, labels, strict=True):
        points, sure = points[score >= least], people.score >= SURE
        apart = np.linalg.norm(centres(people.head)[:, None] - points, axis=2) / people.head[:, 3:]
        truth, ours = linear_sum_assignment(np.where(apart < 1, apart - 2 * sure[:, None], 9))
        matched = truth[apart[truth, ours] < 1]
        counts += sure[matched].sum(), len(points) - len(matched), sure.sum() - sure[matched].sum()
    return counts


def _f1(counts: np.ndarray) -> float:
    return float(2 * counts[0] / max(counts[0] + counts.sum(), 1))


def _with_threshold(
    finder: Finder, frames: list[np.ndarray], labels: list[People]
) -> tuple[Finder, float]:
    """The finder at its best threshold, and its F1 there."""
    runner, found = FinderRunner(replace(finder, threshold=_THRESHOLDS[0])), []
    for frame in frames:
        _, score, head = runner.find(frame)
        assert head is not None
        found.append((centres(head), logit(score) - logit(START_SCORE) + _THRESHOLDS[0]))
    tallies = np.array([_tally(found, labels, least) for least in _THRESHOLDS])
    best = np.argmin(tallies @ (0, _FALSE_COST, 1))
    start = max(float(_THRESHOLDS[best]), 0) + _START_MARGIN
    return replace(finder, threshold=round(start, 2)), _f1(tallies[best])


def _general_f1(frames: list[np.ndarray], labels: list[People], config: Config) -> float:
    general, found = open_general(config), []
    usual_px = np.median(np.concatenate([people.head[:, 3] for people in labels]))
    for frame in frames:
        box, score, _ = general.find_people(frame, min(1, _GENERAL_HEAD_PX / usual_px))
        found.append((tops_of(box, head_heights_px(statures_px(box, frame.shape[1::-1]))), score))
    return _f1(_tally(found, labels, START_SCORE))


def learn_finder(
    frames: list[np.ndarray],
    config: Config,
    seed: int,
    workers: Workers,
    parent: Finder | None = None,
    share: float = 1.0,
) -> Finder | None:
    """`frames` are of one view, in order of time. A `parent` is carried on, by their `share` of
    all the footage."""
    labels = label(frames, config, workers) if len(frames) >= MIN_FRAMES else []
    people, split = (
        [int((p.score >= SURE).sum()) for p in labels],
        round(len(frames) * (1 - _HELD_OUT)),
    )
    if sum(people[:split]) < MIN_PEOPLE or not sum(people[split:]):
        log.info("there are too few frames with people to learn a finder from")
        return parent
    size = parent.size if parent else _size_for(labels, frames[0].shape[1::-1])
    light = parent.brightness if parent else float(np.median([brightness(f) for f in frames]))
    zoom = np.tile(np.divide(size, frames[0].shape[1::-1]), 2)
    net = network.teach(
        [at_brightness(resized(frame, size), light) for frame in frames[:split]],
        [People(p.box * zoom, p.head * zoom, p.score) for p in labels[:split]],
        int(np.clip(_STEPS_A_PERSON * sum(people), *_STEPS)),
        seed,
        parent.net if parent else None,
    )
    held = frames[split:], labels[split:]
    finder, f1 = _with_threshold(
        Finder(blend(parent.net, net, share) if parent else net, size, light), *held
    )
    general_f1 = _general_f1(*held, config)
    kept = f1 >= general_f1 - _AS_GOOD
    log.info(
        "on held-out frames, judged by the teacher, the scene's finder has an F1 of %.2f and the "
        "general detector %.2f, so the finder is %s",
        *(f1, general_f1, "kept" if kept else "not kept"),
    )
    return finder if kept else parent
