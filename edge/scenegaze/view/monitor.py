"""Watches whether the picture can still be trusted: not moved, grey or of another shape."""

from pathlib import Path

import numpy as np
from msgspec import UNSET

from scenegaze.base.errors import require
from scenegaze.geometry.boxes import areas
from scenegaze.records import Condition
from scenegaze.view.anchors import Anchors, Match
from scenegaze.view.fingerprint import SAME_VIEW, View, similarity, steadiness
from scenegaze.view.lighting import ViewSample
from scenegaze.view.saved import KnownView

_KNOCKED_S = 3.0  # a shift that lasts this long is no gust
_STORM_KNOCKED_S, _STORM_S = 30.0, 600.0  # but for this long after a gust, more may come
_REPLACED_S = 10.0  # a van can fill the view for a while
_STEADY, _TURNED = 0.15, -0.2
_CROWDED = 0.3  # of the picture; people who fill more could pass for the scene
_DIMMED = 0.5  # of the known view's brightness: the lights are off
_STALE = 0.75  # a likeness below which the remembered look of the place is brought up to date
_REMEMBER_S = 600.0
_CONFIRM = "check its aim and its targets, then run `scenegaze confirm`"


class ViewMonitor:
    """`doubtful` is set at the first sign of a move, some seconds before `condition` tells of it.

    A picture that has shifted has moved until the user confirms it, unless an anchor that did not
    show the shift matches again. One that is only unlike the known view may be blocked, so it
    recovers if that view comes back. Neither recovers after a restart.
    """

    def __init__(self, path: Path | None) -> None:
        self._path, self._known = path, KnownView.load(path)
        self.settled = bool(self._known.views or self._known.moved)  # whether a view is known
        self._may_recover = False  # whether `moved` can end by itself
        self._has_shifted = False  # if so, only an anchor is exact enough to end it
        self._trained: View | None = None
        self._size: tuple[int, int] | None = None
        self._anchors, self._match = Anchors(), Match()
        self._brightness = 0.0  # of the latest glance
        self._shifted_t = self._unlike_t = np.inf
        self._remembered_t = self._gust_t = -np.inf
        self.present: View | None = None
        self.condition: Condition = "ok"
        self.detail, self.doubtful = "", False

    @property
    def calibration_holds(self) -> bool:
        """Whether the bundle's camera model is of this view."""
        return self._trained is None or not self._known.is_borrowed(self._trained)

    def use(self, trained: View | None) -> None:
        """Takes the view of the bundle that is now running."""
        self._trained = trained
        if not self.settled:  # until the camera has shown it, the bundle's view is only a guess
            self._known = KnownView([trained] if trained else [])
            self._unlike_t = np.inf
        elif trained and self._known.admits(trained) and self._known.adopt(trained):
            self._known.save(self._path)
        self._conclude()

    def require_fit(self, trained: View | None, name: object) -> None:
        seen = self.present and trained and trained.shows(self.present)
        require(
            trained is None
            or seen
            or not (self.settled or self.present)
            or self._known.admits(trained),
            f"{name} was made for another view than this camera's; train on its own recording",
        )

    def confirm(self) -> None:
        require(self.present, "the camera shows too little to know it by; confirm in good light")
        assert self.present
        self._known, self.settled = KnownView([self.present], brightness=self._brightness), True
        if self._trained:
            self._known.adopt(self._trained)
        self._known.save(self._path)
        self._anchors, self._may_recover, self._has_shifted = Anchors(), False, False
        self._shifted_t = self._unlike_t = np.inf
        self._conclude()

    def update(self, seen: ViewSample, people: np.ndarray, camera_name: str) -> None:
        """`people` are the boxes of those in view."""
        if seen.size != self._size:
            self._size, self.present = seen.size, None
        known, self._brightness = self._known, float(seen.thumbnail.mean())
        fits = not known.views or known.views[-1].same_shape(seen.size)
        match = self._match = self._anchors.match(seen.thumbnail) if fits else Match()
        if match.in_place and self._shifted_t < np.inf:
            self._gust_t = seen.t
        stormy = seen.t - self._gust_t < _STORM_S
        self._shifted_t = min(self._shifted_t, seen.t) if match.shifted else np.inf
        if seen.fingerprint is not None and similarity(seen.fingerprint, seen.fingerprint):
            self.present = View(camera_name, seen.size, seen.fingerprint, seen.grey or UNSET)
            clear = areas(people).sum() < _CROWDED * np.prod(seen.size)
            due = match.worn and clear and (match.in_place or not stormy)
            if fits and self._recognise(seen.t, self.present) and due:
                self._anchors.add(seen.thumbnail)
                known.brightness = self._brightness
        knocked = seen.t - self._shifted_t >= (_STORM_KNOCKED_S if stormy else _KNOCKED_S)
        if knocked:
            self._has_shifted = True
            self._anchors.drop_shifted()
        if knocked or seen.t - self._unlike_t >= _REPLACED_S:
            self._may_recover |= not known.moved
            self._set_moved(True)
        self._conclude()

    def _recognise(self, t: float, present: View) -> bool:
        """Whether this is the known view, by day."""
        known, in_place = self._known, self._match.in_place
        if not known.views:
            known.views = [present]
        only_grey = all(view.grey is True for view in known.views)
        grey = present.grey is True
        night = self._brightness < _DIMMED * known.brightness or (grey and not only_grey)
        # A camera that was set up under infrared has yet to see its view by day.
        dawn = self.settled and only_grey and not (grey or known.moved or self._match.shifted)
        if dawn:
            self._remember(t, present)
        judged = [similarity(present.fingerprint, view.fingerprint) for view in known.views]
        likeness = max((value for value in judged if value is not None), default=None)
        same = in_place
        if not (same or night):
            steady = [steadiness(view.fingerprint, present.fingerprint) for view in known.views]
            turned = self.settled and min(steady) < _TURNED
            same = max(steady) >= _STEADY or ((likeness or 0) >= SAME_VIEW and not turned)
        elif not same:
            same = (likeness or 0) >= SAME_VIEW
        unlike = not (same or night or likeness is None)
        self._unlike_t = min(self._unlike_t, t) if unlike else np.inf
        if not same or self._match.shifted:
            return False
        if self._may_recover and (in_place or not self._has_shifted):
            self._may_recover = self._has_shifted = False
            self._set_moved(False)
        if not self.settled:
            self.settled, known.brightness = True, 0.0 if night else self._brightness
            if self._trained and known.admits(self._trained):
                known.adopt(self._trained)
            known.save(self._path)
        if night or known.moved:
            return False
        if (likeness or 0) < _STALE and t - self._remembered_t >= _REMEMBER_S and in_place:
            self._remember(t, present)
        return True

    def _remember(self, t: float, present: View) -> None:
        known, self._remembered_t = self._known, t
        known.views, known.brightness = [known.views[0], present], self._brightness
        known.save(self._path)

    def _set_moved(self, moved: bool) -> None:
        if moved != self._known.moved:
            self._known.moved, self.settled = moved, True
            self._known.save(self._path)

    def _conclude(self) -> None:
        known, size = self._known, self._size
        self.doubtful = min(self._shifted_t, self._unlike_t) < np.inf
        if size and known.views and not known.views[-1].same_shape(size):
            sizes = (*known.views[-1].size, *size)
            self.condition = "geometry"
            self.detail = "frames were {}x{} and are {}x{}; set the camera back, or ".format(*sizes)
            self.detail += _CONFIRM
        elif known.moved:
            self.condition, self.detail = "moved", f"the camera has moved or is blocked; {_CONFIRM}"
        elif self._trained and not known.admits(self._trained):
            self.condition = "geometry"
            self.detail = "the bundle was made for another view; push this camera's own"
        else:
            self.condition, self.detail = "ok", ""
