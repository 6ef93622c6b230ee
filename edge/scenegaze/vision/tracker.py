"""Links detections into tracks, and carries them between detections. All lifetimes are seconds."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import lap
import numpy as np

from scenegaze.geometry.boxes import NO_BOXES, areas, centres, clipped, cut_off, iou, overlaps
from scenegaze.vision.background import Background
from scenegaze.vision.detector import Detections
from scenegaze.vision.silhouettes import still_there

START_SCORE = 0.55  # a weaker detection can continue a track, but not start one
MIN_HEIGHT_PX = 40  # a smaller person's head shows nothing, and is as often a bird or a bollard
SHOW_S = 0.3  # how long a missed person is still reported, at their predicted place
HIDDEN_S = 0.9  # and how long while someone nearer covers that place
SEARCH_S = 1.2  # how long the detector keeps looking there
KEEP_S = 2.5  # how long they can come back under the same id
# A detector that misses someone who stands goes on missing them, since the picture stays the same.
# Their silhouette holds the track for a multiple of the time they were detected, up to a limit.
_HOLD_TIMES, _HOLD_S = 4, 30.0
_STANDING = 0.5  # heights a second
_ALIKE = 35  # levels between the colours of a track and of a silhouette that may be theirs
# A Kalman filter for each of centre x, centre y, width and height, in units of the box's height.
_MEASUREMENT_VAR = np.array([0.03, 0.025, 0.06, 0.04]) ** 2
_ACCELERATION_VAR = np.array([0.22, 0.1, 0.03, 0.04]) ** 2
_START_RATE_VAR = np.array([0.8, 0.3, 0.02, 0.08]) ** 2
_GATE = 16.0  # squared standard deviations

_TRACK = np.dtype(
    [
        ("id", np.int64),
        ("confirmed", bool),  # by a second detection
        ("state", float, (2, 4)),  # value and rate
        ("spread", float, (3, 4)),  # the value's variance, their covariance, the rate's variance
        ("first_t", float),
        ("detected_t", float),
        ("seen_t", float),  # by the detector, or as a silhouette
        ("missed", bool),
        ("colours", np.float32, 18),
    ]
)


class Tracked(NamedTuple):
    id: np.ndarray
    box: np.ndarray
    found: np.ndarray  # False if this person was missed the last time that the detector looked
    confirmed: np.ndarray


def _as_box(value: np.ndarray) -> np.ndarray:
    size = np.maximum(value[:, 2:], 1)
    return np.concatenate([value[:, :2] - size / 2, size], 1)


def _as_value(box: np.ndarray) -> np.ndarray:
    return np.concatenate([centres(box), box[:, 2:]], 1)


def _colours(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Each person's colours in six bands from head to foot."""
    out = np.zeros((len(box), 18), np.float32)
    for i, (x, y, w, h) in enumerate(box.tolist()):
        left, top = int(x + 0.3 * w), int(y)
        body = frame[top : int(y + 0.9 * h) + 1, left : int(x + 0.7 * w) + 1]
        if body.size:
            out[i] = cv2.resize(cv2.resize(body, (4, 24)), (1, 6), None, 0, 0, cv2.INTER_AREA).flat
    return out


class Tracker:
    """Call `advance` on every frame, then `update` and `hold` if the detector ran on it."""

    def __init__(self, size: tuple[int, int], last_id: int = 0) -> None:
        self._size = size
        self._tracks = np.zeros(0, _TRACK)
        self._t = 0.0
        self.last_id = last_id

    def advance(self, t: float) -> None:
        dt, self._t = t - self._t, t
        if not len(self._tracks):
            return
        alive = t - self._tracks["seen_t"] <= KEEP_S
        if not alive.all():
            self._tracks = self._tracks[alive]
        state, spread = self._tracks["state"], self._tracks["spread"]
        state[:, 0] += dt * state[:, 1]
        spread[:] = np.array([[1, 2 * dt, dt * dt], [0, 1, dt], [0, 0, 1]]) @ spread
        spread += np.array([[dt**3 / 3], [dt**2 / 2], [dt]]) * _ACCELERATION_VAR

    @property
    def has_newcomers(self) -> bool:
        """Whether a track is waiting for its second detection."""
        return not self._tracks["confirmed"].all()

    def expected(self) -> np.ndarray:
        """The boxes that are worth a look, and that the background must not learn."""
        tracks = self._tracks
        return _as_box(tracks["state"][~tracks["missed"] | self._within(SEARCH_S), 0])

    def people(self) -> Tracked:
        """In rising order of id."""
        tracks = self._tracks
        if not len(tracks):
            return Tracked(tracks["id"], NO_BOXES, tracks["missed"], tracks["confirmed"])
        whole = _as_box(tracks["state"][:, 0])
        box = clipped(whole, self._size)
        in_view = areas(box) / areas(whole)
        found, shown = ~tracks["missed"], in_view > 0.3
        if not found.all():
            feet = box[:, 1] + box[:, 3]
            cover = (overlaps(box, box[found]) * (feet[:, None] < feet[found])).sum(1)
            patience_s = np.where(cover > 0.6 * areas(box), HIDDEN_S, SHOW_S)
            shown &= found | (self._within(patience_s) & (in_view > 0.9))
        return Tracked(tracks["id"][shown], box[shown], found[shown], tracks["confirmed"][shown])

    def _within(self, seconds: float | np.ndarray) -> np.ndarray:
        return self._t - self._tracks["seen_t"] <= seconds

    def update(self, frame: np.ndarray, detections: Detections) -> None:
        box, score = detections
        if not (len(box) or len(self._tracks)):
            return
        value, colours = _as_value(box), _colours(frame, box)
        rows, columns = self._match(value, colours, score)
        tracks = self._tracks
        tracks["missed"] = True
        tracks["confirmed"][rows], tracks["detected_t"][rows] = True, self._t
        tracks["colours"][rows] += 0.2 * (colours[columns] - tracks["colours"][rows])
        self._measure(rows, value[columns])
        self._stand_on_edge(rows[cut_off(box[columns], self._size)[:, 3]])
        # A part of someone who is already followed is not a new person.
        part = (overlaps(box, box[columns]) > 0.75 * areas(box)[:, None]).any(1)
        fresh = (score >= START_SCORE) & (box[:, 3] >= MIN_HEIGHT_PX) & ~part
        new = np.zeros(fresh.sum(), _TRACK)
        new["state"][:, 0], new["colours"] = value[fresh], colours[fresh]
        new["first_t"] = new["detected_t"] = new["seen_t"] = self._t
        new["spread"][:] = _MEASUREMENT_VAR, np.zeros(4), _START_RATE_VAR
        new["id"] = self.last_id + 1 + np.arange(len(new))
        self.last_id += len(new)
        self._tracks = np.concatenate([tracks[tracks["confirmed"]], new])

    def _measure(self, rows: np.ndarray, value: np.ndarray) -> None:
        tracks = self._tracks
        tracks["missed"][rows], tracks["seen_t"][rows] = False, self._t
        spread = tracks["spread"][rows]
        gain = spread[:, :2] / (spread[:, :1] + _MEASUREMENT_VAR)
        tracks["state"][rows] += gain * (value - tracks["state"][rows, 0])[:, None]
        tracks["spread"][rows] = spread - gain[:, [0, 0, 1]] * spread[:, [0, 1, 1]]

    def hold(
        self,
        frame: np.ndarray,
        background: Background,
        is_masked: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """Finds by their silhouettes the standing people whom the detector has just missed."""
        tracks = self._tracks
        if not tracks["missed"].any():
            return
        value, rate = tracks["state"].transpose(1, 0, 2)
        box = _as_box(value)
        patience_s = np.minimum(_HOLD_TIMES * (tracks["detected_t"] - tracks["first_t"]), _HOLD_S)
        rows = np.flatnonzero(
            tracks["missed"]
            & self._within(SEARCH_S)
            & (self._t - tracks["detected_t"] < patience_s)
            & (np.hypot(rate[:, 0], rate[:, 1]) < _STANDING * box[:, 3])
            & ~cut_off(box, self._size).any(1)
        )
        found = clipped(box[~tracks["missed"]], self._size)
        for i, there in still_there(background, box[rows], found) if len(rows) else ():
            unlike = np.abs(_colours(frame, there[None]) - tracks["colours"][rows[i]]).mean()
            if unlike < _ALIKE and not is_masked(there[None])[0]:
                self._measure(rows[i : i + 1], _as_value(there[None]))
                rate[rows[i], 2:] = 0  # a silhouette gives no size, so nothing would stop a drift

    def _stand_on_edge(self, rows: np.ndarray) -> None:
        """Keeps these boxes on the frame's lower edge, which cuts them off. One that drifted up
        would pass for a whole person, and its growth for an approach."""
        if len(rows):
            state = self._tracks["state"]
            top, edge = state[rows, :, 1] - state[rows, :, 3] / 2, np.array([self._size[1], 0])
            state[rows, :, 1], state[rows, :, 3] = (edge + top) / 2, edge - top

    def _match(
        self, value: np.ndarray, colours: np.ndarray, score: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        tracks = self._tracks
        if not (len(tracks) and len(value)):
            return np.empty(0, int), np.empty(0, int)
        predicted = tracks["state"][:, 0]
        variance = tracks["spread"][:, 0] + _MEASUREMENT_VAR
        miss = (value - predicted[:, None]) / np.maximum(predicted[:, None, 3:], value[:, 3:])
        surprise = (miss**2 / variance[:, None]).sum(2)
        # A box that jumps in size, as when legs go behind a counter, still overlaps its track.
        surprise = np.minimum(surprise, 24 * (1 - iou(_as_box(predicted), _as_box(value))))
        unlike = np.abs(tracks["colours"][:, None] - colours).mean(2)
        vague = np.log(variance[:, :2] / _MEASUREMENT_VAR[:2]).sum(1, keepdims=True)
        cost = surprise + vague + unlike / 4 + 4 * (1 - score) + 3 * ~tracks["confirmed"][:, None]
        cost[surprise > _GATE] = 1e3
        _, columns, _ = lap.lapjv(cost, extend_cost=True, cost_limit=30)
        rows = np.flatnonzero(columns >= 0)
        return rows, columns[rows]
