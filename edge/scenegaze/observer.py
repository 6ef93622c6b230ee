"""The front of the pipeline: frames in, tracked people and their head crops out."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from scenegaze.background import Background
from scenegaze.calibration import Samples
from scenegaze.camera import SUPPORTED
from scenegaze.detect.base import Detector
from scenegaze.errors import require
from scenegaze.heads import HeadFinder, cut
from scenegaze.tracker import Tracker
from scenegaze.view import fingerprint, shows_image_circle

_BEHIND_S = 0.55  # velocity is fitted from this far back: with the look ahead, about a stride
_MIN_SPAN_S = 0.2  # over less time, a box's jitter would pass for walking
_VIEW_EVERY_S = 2.0


@dataclass(eq=False)
class Sighting:
    """One frame's people, as parallel arrays in rising order of id."""

    index: int
    t: float
    id: np.ndarray
    box: np.ndarray
    rate: np.ndarray  # (N, 4) of the box's numbers, in pixels a second; NaN while unknown
    found: np.ndarray
    confirmed: np.ndarray
    head: np.ndarray
    visible: np.ndarray
    crops: np.ndarray
    fingerprint: np.ndarray | None  # the background's, every few seconds
    frame: np.ndarray | None

    def samples(self) -> Samples:
        """The boxes that were really detected and whose motion is known."""
        everyone = Samples(self.id, np.full(len(self.id), self.t), self.box, self.rate)
        return everyone.take(self.found & ~np.isnan(self.rate[:, 0]))


def observe(
    frames: Iterable[tuple[float, np.ndarray]],
    detector: Detector,
    ahead_s: float,
    crop_side: int,
    keep_frames: bool = False,
) -> Iterator[Sighting]:
    """A sighting for each frame, in order. Each waits up to `ahead_s`, so that its velocities
    come from both sides of it and do not trail a turn, and so that newcomers count from their
    first frame."""
    waiting: deque[Sighting] = deque()
    recent: deque[np.ndarray] = deque()  # for each frame, rows of t, id and box
    last_t = 0.0
    for sighting in _track(frames, detector, crop_side, keep_frames):
        t = sighting.t
        waiting.append(sighting)
        recent.append(np.column_stack([np.full(len(sighting.id), t), sighting.id, sighting.box]))
        while len(recent) > 2 and _is_stale(recent, waiting[0].t):
            recent.popleft()
        next_t, last_t = 2 * t - last_t, t
        while waiting and next_t - waiting[0].t >= ahead_s + 1e-6:
            yield _with_rates(_confirmed(waiting.popleft(), sighting), recent)
    while waiting:
        yield _with_rates(_confirmed(waiting.popleft(), sighting), recent)


def _confirmed(sighting: Sighting, latest: Sighting) -> Sighting:
    """Without the newcomers whom no second detection has confirmed since."""
    if not sighting.confirmed.all():
        kept = sighting.confirmed | np.isin(sighting.id, latest.id[latest.confirmed])
        for name in ("id", "box", "rate", "found", "confirmed", "head", "visible", "crops"):
            setattr(sighting, name, getattr(sighting, name)[kept])
    return sighting


def _is_stale(recent: deque[np.ndarray], t: float) -> bool:
    return not len(recent[0]) or recent[0][0, 0] < t - _BEHIND_S - 1e-6


def _with_rates(sighting: Sighting, recent: deque[np.ndarray]) -> Sighting:
    """Fits a straight line through each person's recent boxes, which also steadies the box."""
    count = len(sighting.id)
    if count:
        rows = np.concatenate(recent)
        who = np.minimum(np.searchsorted(sighting.id, rows[:, 1]), count - 1)
        theirs = sighting.id[who] == rows[:, 1]
        rows, cell = rows[theirs], 6 * who[theirs, None] + np.arange(6)
        rows[:, 0] -= sighting.t
        rows[:, 1] = 1
        sums, moments = (
            np.bincount(cell.ravel(), terms.ravel(), 6 * count).reshape(count, 6)
            for terms in (rows, rows * rows[:, :1])
        )
        mean = sums / sums[:, 1:2]
        covariance = moments / sums[:, 1:2] - mean * mean[:, :1]
        known = covariance[:, :1] >= _MIN_SPAN_S**2 / 12
        sighting.rate = covariance[:, 2:] / np.where(known, covariance[:, :1], np.nan)
        steady = mean[:, 2:] - mean[:, :1] * sighting.rate
        sighting.box = np.where(
            known & (steady[:, 2:].min(1, keepdims=True) >= 1), steady, sighting.box
        )
    return sighting


def _track(
    frames: Iterable[tuple[float, np.ndarray]],
    detector: Detector,
    crop_side: int,
    keep_frames: bool,
) -> Iterator[Sighting]:
    finder = HeadFinder()
    detected_t = viewed_t = -np.inf
    for index, (t, frame) in enumerate(frames):
        if index == 0:
            background = Background(frame)
            require(
                not shows_image_circle(background.small),
                f"this is a fisheye view, in which people are not upright; {SUPPORTED}",
            )
            tracker = Tracker(background.size)
        tracker.advance(t)
        if t - detected_t >= detector.interval_s * (0.4 if tracker.has_newcomers else 1):
            detected_t = t
            background.compare(frame)
            tracker.update(frame, detector.detect(t, frame, background, tracker.expected()))
            background.learn(t, frame, tracker.expected())
        view = None
        if t - viewed_t >= _VIEW_EVERY_S:
            view, viewed_t = fingerprint(background), t
        people = tracker.people()
        heads = finder.find(t, frame, background, people)
        yield Sighting(
            *(index, t, people.id, people.box, np.empty_like(people.box), *people[2:], *heads),
            crops=cut(frame, heads.box, crop_side),
            fingerprint=view,
            frame=frame.copy() if keep_frames else None,
        )
