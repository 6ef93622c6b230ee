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
from scenegaze.fine.density import Estimate
from scenegaze.fine.face_track import HAND_OVER_S, FaceTrack, Head
from scenegaze.fine.model import FineModel
from scenegaze.vision.downloads import YUNET

if TYPE_CHECKING:
    from scenegaze.fine.follower import Follower

log = logging.getLogger(__name__)

_FACE_OF_HEAD = 0.75  # in height, as a rule
_FOLLOW_S = 0.06, 0.19  # between measurements of a face: for each one in view, and at most
# Between searches of a head that shows no face:
_SOON_S = 0.19  # if it did a moment ago, or if a face must be noticed at once
_SOMETIMES_S = 0.49  # if it is new, or if the last search found something like a face
_SELDOM_S = 0.99  # otherwise
_TOO_SMALL_S = 2.99  # if its face would probably be too small
_SHRINK = 0.85  # a face that is followed may get this much smaller than a new one must be
_FOLLOW_COST_S, _SEARCH_COST_S = 0.0005, 0.001  # on a workstation
TEACHES_DEG = 75  # beyond this, the head may really be turned much further


class Near(NamedTuple):
    estimate: Estimate
    share: float  # of the person's direction that rests on it: it rises and falls gradually
    score: float  # YuNet's, of late
    lost: bool = False  # the face has gone, so the share is falling
    pitch_deg: float | None = None  # positive upward
    face_px: float | None = None  # the height of its box


def least_face_px(config: FineConfig, model_folder: Path) -> float:
    """The height of the smallest face that would be judged; infinite if none would be."""
    usable = config.enabled and (model_folder / YUNET.name).is_file()
    return config.min_face_px if usable else math.inf


class NearFaces:
    """`see` takes each frame as it comes, and `finish` gives its estimates, any time later. The
    networks are loaded when someone first comes near, so a far scene never pays for them.

    If `timed`, the budget is spent in the thread's CPU time. Otherwise each try has a fixed cost,
    so that the same frames give the same estimates on any machine, however busy."""

    def __init__(self, timed: bool = False) -> None:
        self._timed, self._eager = timed, False
        self._config, self._folder = FineConfig(enabled=False), Path()
        self._own_model: FineModel | None = None
        self._tracks: dict[int, FaceTrack] = {}
        self._credit_s, self._t, self._least_px = 0.0, -math.inf, math.inf

    def use(
        self,
        config: FineConfig,
        own_model: FineModel | None,
        model_folder: Path,
        eager: bool = False,
    ) -> None:
        """May be called between any two frames. YuNet is sought again if it was missing.

        If `eager`, searches in vain do not slow down, so a face that turns to the camera is
        noticed at once."""
        self._eager = eager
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
                self._tracks[person] = FaceTrack(head)
        measured = self._measure(t, frame, heads)
        for person, track in list(self._tracks.items()):
            if person in heads:
                track.advance(t, interval_s, measured.get(person))
            if not (track.frames or person in measured) and (
                person not in heads or heads[person].height < least_px
            ):
                del self._tracks[person]
        return {
            person: estimate.yaw_deg
            for person, estimate in measured.items()
            if self._tracks[person].clear_t == t and abs(estimate.yaw_deg) < TEACHES_DEG
        }

    def _wait_s(self, track: FaceTrack, head: Head, faces: int) -> float:
        """From one try to the next, while this many `faces` are in view."""
        if track.box is not None:
            return min(faces * _FOLLOW_S[0], _FOLLOW_S[1])
        if track.share:  # it was there a moment ago
            return _SOON_S
        if head.height * _FACE_OF_HEAD < self._least_px:
            return _SELDOM_S if self._eager else _TOO_SMALL_S
        if self._eager:
            return _SOON_S
        return _SOMETIMES_S if track.promising or track.searches < 2 else _SELDOM_S

    def _due(self, t: float, heads: dict[int, Head]) -> list[int]:
        """Those whose turn has come, from the most overdue."""
        faces = sum(track.share > 0 for track in self._tracks.values())
        due_t = {
            person: track.tried_t + self._wait_s(track, heads[person], faces)
            for person, track in self._tracks.items()
            if person in heads
        }
        return sorted((person for person in due_t if due_t[person] <= t), key=due_t.__getitem__)

    def _measure(self, t: float, frame: np.ndarray, heads: dict[int, Head]) -> dict[int, Estimate]:
        """Later frames owe the time that is overspent."""
        config, measured = self._config, {}
        self._credit_s = min(0, self._credit_s) + config.budget_ms / 1000
        for person in self._due(t, heads):
            if not (self._credit_s > 0 and config.enabled and self._follower):
                break
            track, started = self._tracks[person], thread_time()
            followed = track.box is not None
            least_px = config.min_face_px * (_SHRINK if track.share else 1)
            face = self._follower.update(t, frame, track, heads[person], heads.values(), least_px)
            if face:
                measured[person] = (self._own_model or self._shipped).estimate(face, config.full)
            cost_s = _FOLLOW_COST_S if followed and face else _SEARCH_COST_S
            self._credit_s -= thread_time() - started if self._timed else cost_s
        return measured

    def finish(self, t: float) -> dict[int, Near]:
        """The estimates of the frame at `t`, by id. Every frame must be finished, in order."""
        found = {}
        for person, track in self._tracks.items():
            for estimate in track.chain.pull(t):
                then, share, score, lost, face_px = track.frames.popleft()
                if then == t:
                    found[person] = Near(estimate, share, score, lost, estimate.pitch_deg, face_px)
        return found
