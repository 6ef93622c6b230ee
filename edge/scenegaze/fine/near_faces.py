"""Follows the faces of the tracked people who are near enough, within a budget of time."""

import logging
import math
from functools import cached_property
from pathlib import Path
from time import thread_time
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.config.vision import FineConfig
from scenegaze.fine.density import peak_deg
from scenegaze.fine.face_track import HAND_OVER_S, Head, Track
from scenegaze.fine.model import FineModel
from scenegaze.fine.temporal import Estimate

if TYPE_CHECKING:
    from scenegaze.fine.follower import Follower

log = logging.getLogger(__name__)

_FACE_OF_HEAD = 0.75  # in height, as a rule
_FOLLOW_S = 0.06, 0.19  # between looks at a face: for each one in view, and at most
_SEARCH_S = 0.19  # between looks at a head that shows none, times the looks in vain so far
_SELDOM_S = 0.99  # at most that, and always if its face would probably be too small
_SHRINK = 0.85  # a face that is followed may get this much smaller than a new one must be
_FOLLOW_COST_S, _SEARCH_COST_S = 0.0005, 0.0015  # on a workstation
TEACHES_DEG = 75  # beyond this, the head may really be turned much further


class Near(NamedTuple):
    estimate: Estimate
    share: float  # of the person's direction that rests on it: it rises and falls gradually
    score: float  # YuNet's, of late
    lost: bool = False  # the face has gone, so the share is falling
    pitch_deg: float | None = None
    face_px: float | None = None  # the height of its box


class NearFaces:
    """`see` takes each frame as it comes, and `finish` gives its estimates, any time later. The
    networks are loaded when someone first comes near, so a far scene never pays for them.

    If `timed`, the budget is spent in the thread's CPU time. Otherwise each look has a fixed cost,
    so that the same frames give the same estimates on any machine, however busy."""

    def __init__(self, timed: bool = False) -> None:
        self._timed = timed
        self._config, self._folder = FineConfig(enabled=False), Path()
        self._own_model: FineModel | None = None
        self._tracks: dict[int, Track] = {}
        self._credit_s, self._t, self._least_px = 0.0, -math.inf, math.inf

    def use(self, config: FineConfig, own_model: FineModel | None, model_folder: Path) -> None:
        """May be called between any two frames. YuNet is sought again if it was missing."""
        if model_folder != self._folder or not vars(self).get("_follower"):
            vars(self).pop("_follower", None)
        self._config, self._own_model, self._folder = config, own_model, model_folder
        self._least_px = config.min_face_px if config.enabled else math.inf

    @cached_property
    def _follower(self) -> "Follower | None":
        from scenegaze.fine.follower import Follower

        try:
            return Follower(self._folder)
        except (ScenegazeError, OSError) as error:
            log.warning("near faces get no fine yaw, because %s", describe_error(error))
            return None

    @cached_property
    def _shipped(self) -> FineModel:
        return FineModel.shipped()

    def see(
        self, t: float, frame: np.ndarray, ids: np.ndarray, boxes: np.ndarray
    ) -> dict[int, float]:
        """`boxes` are of the people's heads. Returns, by id, this frame's own yaw of each face that
        is clear and well short of profile: those can teach the coarse model."""
        interval_s, self._t, least_px = min(t - self._t, HAND_OVER_S), t, self._least_px
        if not (self._tracks or (len(ids) and boxes[:, 3].max() >= least_px and self._follower)):
            return {}
        heads = {
            person: Head(left + width / 2, top + height / 2, height)
            for person, (left, top, width, height) in zip(ids.tolist(), boxes.tolist(), strict=True)
        }
        for person, head in heads.items():
            if head.height >= least_px and person not in self._tracks:
                self._tracks[person] = Track(head)
        densities = self._measure(t, frame, heads)
        for person, track in list(self._tracks.items()):
            if person in heads:
                track.advance(t, interval_s, densities.get(person))
            if not (track.frames or person in densities) and (
                person not in heads or heads[person].height < least_px
            ):
                del self._tracks[person]
        clear = ((i, peak_deg(p)) for i, p in densities.items() if self._tracks[i].clear_t == t)
        return {person: yaw_deg for person, yaw_deg in clear if abs(yaw_deg) < TEACHES_DEG}

    def _due_t(self, person: int) -> float:
        track = self._tracks[person]
        if track.box is not None or track.share:
            faces = sum(other.share > 0 for other in self._tracks.values())
            return track.looked_t + min(faces * _FOLLOW_S[0], _FOLLOW_S[1])
        likely = track.head.height * _FACE_OF_HEAD >= self._least_px
        return track.looked_t + min(_SEARCH_S * track.misses if likely else math.inf, _SELDOM_S)

    def _measure(
        self, t: float, frame: np.ndarray, heads: dict[int, Head]
    ) -> dict[int, np.ndarray]:
        """Those who have waited longest go first. Later frames owe the time that is overspent."""
        config, densities = self._config, {}
        self._credit_s = min(0, self._credit_s) + config.budget_ms / 1000
        for person in sorted(self._tracks.keys() & heads, key=self._due_t):
            due = self._credit_s > 0 and self._due_t(person) <= t
            if not (due and config.enabled and self._follower):
                break
            track, started = self._tracks[person], thread_time()
            followed = track.box is not None
            least_px = config.min_face_px * (_SHRINK if track.share else 1)
            if face := self._follower.look(
                t, frame, track, heads[person], heads.values(), least_px
            ):
                densities[person] = (self._own_model or self._shipped).density(face, config.full)
            track.misses = 0 if face or track.share else track.misses + 1
            cost_s = _FOLLOW_COST_S if followed and face else _SEARCH_COST_S
            self._credit_s -= thread_time() - started if self._timed else cost_s
        return densities

    def finish(self, t: float) -> dict[int, Near]:
        """The estimates of the frame at `t`, by id. Every frame must be finished, in order."""
        found = {}
        for person, track in self._tracks.items():
            for estimate in track.chain.pull(t):
                then, share, score, lost = track.frames.popleft()
                if then == t:
                    found[person] = Near(estimate, share, score, lost)
        return found
