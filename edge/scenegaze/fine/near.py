"""Follows the faces of the tracked people who are near enough, within a budget of time."""

import logging
import math
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from time import thread_time
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scenegaze.config import FineConfig
from scenegaze.errors import ScenegazeError, describe_error
from scenegaze.fine.model import FineModel
from scenegaze.fine.temporal import Chain, Estimate

if TYPE_CHECKING:
    from scenegaze.fine.faces import Face, FaceFinder

log = logging.getLogger(__name__)

_FACE_OF_HEAD = 0.75  # in height
_SEARCH_SPAN, _SEARCH_SIDE = 2.6, 96  # in head heights, and in pixels once scaled
_SEARCH_S = 0.19  # between looks at a head that shows no face
_SHRINK = 0.85  # a face that is followed may get this much smaller than a new one must be
_HOLD_S = 0.25  # a face can be missed for this long before it begins to count for less
_STALE_S = 1.0  # or not be looked at, for want of time
HAND_OVER_S = 0.6


class Near(NamedTuple):
    estimate: Estimate
    share: float  # of the person's direction that rests on it: it rises and falls gradually


@dataclass(eq=False)
class _Track:
    head: np.ndarray  # as it was when the face was last looked for
    box: np.ndarray | None = None  # of the face, if it was there then
    looked_t: float = -math.inf
    seen_t: float = -math.inf
    share: float = 0.0
    chain: Chain = field(default_factory=Chain)
    shares: deque[tuple[float, float]] = field(default_factory=deque)  # of the chain's frames


class NearFaces:
    """`see` takes each frame as it comes, and `finish` gives its estimates, any time later. The
    networks are loaded when someone first comes near, so a far scene never pays for them."""

    def __init__(self) -> None:
        self._config, self._folder = FineConfig(enabled=False), Path()
        self._own_model: FineModel | None = None
        self._tracks: dict[int, _Track] = {}
        self._credit_s, self._t = 0.0, -math.inf

    def use(self, config: FineConfig, own_model: FineModel | None, model_folder: Path) -> None:
        """May be called between any two frames. YuNet is sought again if it was missing."""
        if model_folder != self._folder or not vars(self).get("_finder"):
            vars(self).pop("_finder", None)
        self._config, self._own_model, self._folder = config, own_model, model_folder

    @cached_property
    def _finder(self) -> "FaceFinder | None":
        from scenegaze.fine.faces import FaceFinder

        try:
            return FaceFinder(self._folder)
        except (ScenegazeError, OSError) as error:
            log.warning("near faces get no fine yaw, because %s", describe_error(error))
            return None

    @cached_property
    def _shipped(self) -> FineModel:
        return FineModel.shipped()

    def see(self, t: float, frame: np.ndarray, ids: np.ndarray, heads: np.ndarray) -> None:
        """`heads` has the box of each person's head."""
        least_px = self._config.min_face_px / _FACE_OF_HEAD if self._config.enabled else math.inf
        interval_s, self._t = min(t - self._t, HAND_OVER_S), t
        if not (self._tracks or (len(ids) and heads[:, 3].max() >= least_px and self._finder)):
            return
        people = dict(zip(ids.tolist(), heads, strict=True))
        for person, head in people.items():
            if head[3] >= least_px and person not in self._tracks:
                self._tracks[person] = _Track(head)
        present = [(track, people[i]) for i, track in self._tracks.items() if i in people]
        densities = self._measure(t, frame, present, least_px)
        for track, _ in present:
            fresh = t - track.seen_t <= (_HOLD_S if track.box is None else _STALE_S)
            change = interval_s / HAND_OVER_S
            track.share = min(1, max(0, track.share + (change if fresh else -change)))
            if track.share > 1e-6:
                track.chain.push(t, densities.get(track))
                track.shares.append((t, track.share))
        for person, track in list(self._tracks.items()):
            if not track.shares and (person not in people or people[person][3] < least_px):
                del self._tracks[person]

    def _measure(
        self, t: float, frame: np.ndarray, present: list[tuple[_Track, np.ndarray]], least_px: float
    ) -> dict[_Track, np.ndarray]:
        """Those who have waited longest go first. Time that is overspent is owed by later frames.
        It is the thread's CPU time, so a busy machine gives the same records as an idle one."""
        from scenegaze.fine.faces import align

        model, densities = self._own_model or self._shipped, {}
        self._credit_s = min(0, self._credit_s) + self._config.budget_ms / 1000
        for track, head in sorted(present, key=lambda pair: _due_t(pair[0])):
            if (
                self._credit_s <= 0
                or _due_t(track) > t
                or not (self._config.enabled and self._finder)
            ):
                break
            if track.box is None and head[3] < least_px:
                continue
            started = thread_time()
            others = [o.box for o, _ in present if o is not track and o.box is not None]
            face = self._look(frame, track, head)
            if face and not any(_same_face(face.box, box) for box in others):
                densities[track] = model.density(align(frame, face), self._config.full)
                track.box, track.seen_t = face.box, t
            else:
                track.box = None
            track.head, track.looked_t = head, t
            self._credit_s -= thread_time() - started
        return densities

    def _look(self, frame: np.ndarray, track: _Track, head: np.ndarray) -> "Face | None":
        finder, least_px = self._finder, self._config.min_face_px
        assert finder
        face, centre = None, head[:2] + head[2:] / 2
        if track.box is not None:
            moved = centre - track.head[:2] - track.head[2:] / 2
            face = finder.keep_up(frame, np.concatenate([track.box[:2] + moved, track.box[2:]]))
            least_px *= _SHRINK
        if not face or np.abs(face.box[:2] + face.box[2:] / 2 - centre).max() > 1.3 * head[3]:
            face = finder.find_near(frame, centre, _SEARCH_SPAN * head[3], _SEARCH_SIDE)
        return face if face and face.box[3] >= least_px else None

    def finish(self, t: float) -> dict[int, Near]:
        """The estimates of the frame at `t`, by id. Every frame must be finished, in order."""
        found = {}
        for person, track in self._tracks.items():
            for estimate in track.chain.pull(t):
                then, share = track.shares.popleft()
                if then == t:
                    found[person] = Near(estimate, share)
        return found


def _due_t(track: _Track) -> float:
    return track.looked_t + (_SEARCH_S if track.box is None and not track.share else 0)


def _same_face(box: np.ndarray, other: np.ndarray) -> bool:
    return bool(np.abs(box[:2] - other[:2]).max() < box[3] / 3)
