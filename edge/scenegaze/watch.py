"""Watches whether the picture can still be trusted: not moved, grey or of another shape."""

from pathlib import Path

import numpy as np
from msgspec import UNSET

from scenegaze import backdrop
from scenegaze.boxes import areas
from scenegaze.errors import require
from scenegaze.known_view import KnownView
from scenegaze.observer import Sighting
from scenegaze.records import Condition
from scenegaze.view import SAME_VIEW, View, similarity, steadiness

_KNOCKED_S = 3.0  # a shift that lasts this long is no gust
_REPLACED_S = 10.0  # a van can fill the view for a while
_PEAK = 0.17  # a phase correlation that neither chance nor a burnt-in timestamp reaches
_WORN = 0.35  # a correlation below which the anchor, an earlier picture, is renewed
_STEADY, _TURNED = 0.15, -0.2
_CROWDED = 0.3  # of the picture; people who fill more could pass for the scene
_DIMMED = 0.5  # of the known view's brightness: the lights are off
_STALE = 0.75  # a likeness below which the remembered look of the place is brought up to date
_REMEMBER_S = 600.0
_CONFIRM = "check its aim and its targets, then run `scenegaze confirm`"


class ViewWatch:
    """`doubtful` is set at the first sign of a move, some seconds before `condition` tells of it.

    A picture that has shifted has moved until the user confirms it. One that is only unlike the
    known view may be blocked, so it recovers if that view comes back before a restart.
    """

    def __init__(self, path: Path | None) -> None:
        self._path, self._known = path, KnownView.load(path)
        self.settled = bool(self._known.views or self._known.moved)  # whether a view is known
        self._replaced = False  # the reason for `moved`, if it can end by itself
        self._trained: View | None = None
        self._size: tuple[int, int] | None = None
        self._anchor: np.ndarray | None = None
        self._brightness = 0.0
        self._shifted_t = self._unlike_t = np.inf
        self._in_place, self._remembered_t = False, -np.inf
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
        self._known, self.settled = KnownView([self.present]), True
        if self._trained:
            self._known.adopt(self._trained)
        self._known.save(self._path)
        self._anchor, self._replaced, self._shifted_t, self._unlike_t = None, False, np.inf, np.inf
        self._conclude()

    def see(self, seen: Sighting, camera_name: str) -> None:
        """Takes a sighting that has a thumbnail."""
        assert seen.thumbnail is not None
        if seen.size != self._size:
            self._size, self.present = seen.size, None
        phases, brightness = backdrop.phases(seen.thumbnail), float(seen.thumbnail.mean())
        fits = not self._known.views or self._known.views[-1].same_shape(seen.size)
        height = self._look_for_shift(seen.t, phases, seen.thumbnail) if fits else 0
        if seen.fingerprint is not None and similarity(seen.fingerprint, seen.fingerprint):
            self.present = View(camera_name, seen.size, seen.fingerprint, seen.grey or UNSET)
            night = brightness < _DIMMED * self._brightness or (seen.grey and not self._is_grey())
            known = fits and self._recognise(seen.t, self.present, night)
            if known and height < _WORN and areas(seen.box).sum() < _CROWDED * np.prod(seen.size):
                self._anchor, self._brightness = phases, brightness
        knocked = seen.t - self._shifted_t >= _KNOCKED_S
        if knocked or seen.t - self._unlike_t >= _REPLACED_S:
            self._set_moved(
                True, replaced=not knocked and (self._replaced or not self._known.moved)
            )
        self._conclude()

    def _is_grey(self) -> bool:
        return not self._known.views or self._known.views[0].grey is True

    def _look_for_shift(self, t: float, phases: np.ndarray, thumb: np.ndarray) -> float:
        """Returns how well the picture matches the anchor, in place."""
        if self._anchor is None:
            self._in_place = False
            return 0
        in_place, shifted = backdrop.overlap(self._anchor, phases)
        has_shifted = shifted >= _PEAK and in_place < 0.4 * shifted
        if not has_shifted and in_place < _WORN and not self._known.moved:
            has_shifted = backdrop.turned_overlap(self._anchor, thumb) > max(_PEAK, 1.3 * in_place)
        self._shifted_t = min(self._shifted_t, t) if has_shifted else np.inf
        self._in_place = in_place >= _PEAK and not has_shifted
        return in_place

    def _recognise(self, t: float, present: View, night: bool) -> bool:
        """Whether this is the known view, by day."""
        known = self._known
        if not known.views:
            known.views = [present]
        judged = [similarity(present.fingerprint, view.fingerprint) for view in known.views]
        likeness = max((value for value in judged if value is not None), default=None)
        same = self._in_place
        if not (same or night):
            steady = max(steadiness(view.fingerprint, present.fingerprint) for view in known.views)
            turned = self.settled and steady < _TURNED
            same = steady >= _STEADY or ((likeness or 0) >= SAME_VIEW and not turned)
        elif not same:
            same = (likeness or 0) >= SAME_VIEW
        unlike = not (same or night or likeness is None)
        self._unlike_t = min(self._unlike_t, t) if unlike else np.inf
        if not same or self._shifted_t < np.inf:
            return False
        if self._replaced:
            self._set_moved(False, replaced=False)
        if not self.settled:
            self.settled = True
            if self._trained and known.admits(self._trained):
                known.adopt(self._trained)
            known.save(self._path)
        if night or known.moved:
            return False
        if (likeness or 0) < _STALE and t - self._remembered_t >= _REMEMBER_S and self._in_place:
            self._remembered_t, known.views = t, [known.views[0], present]
            known.save(self._path)
        return True

    def _set_moved(self, moved: bool, replaced: bool) -> None:
        self._replaced = replaced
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
