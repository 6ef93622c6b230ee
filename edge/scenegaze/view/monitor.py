"""Compares each sample with the view that the camera is known by, and follows its `Aim`."""

import math
from pathlib import Path

import numpy as np
from msgspec import UNSET

from scenegaze.base.errors import ScenegazeError
from scenegaze.geometry.boxes import areas
from scenegaze.view.aim import Aim, Sign
from scenegaze.view.anchors import Anchors, Match
from scenegaze.view.bundle_match import CameraFacts, mismatch
from scenegaze.view.fingerprint import SAME_VIEW, View, similarity, steadiness
from scenegaze.view.lighting import ViewSample
from scenegaze.view.saved import KnownView

_KNOCKED_S = 3.0  # a shift that lasts this long is not the wind
_WINDY_S, _WINDY_KNOCKED_S = 600.0, 30.0  # for so long after a sway, a shift must last this long
_REPLACED_S = 10.0  # a van can fill the view for a while
_STEADY, _PANNED = 0.15, -0.2  # values of `steadiness`
_CROWDED = 0.3  # of the picture; people who fill more could pass for the scene
_DIMMED = 0.5  # of the known view's brightness: the lights are off
_STALE = 0.75  # a similarity below which the known view is brought up to date
_REMEMBER_S = 600.0  # the least time between two such updates


class _Spell:
    """How long something has been so without a break."""

    def __init__(self) -> None:
        self._since_t = math.inf

    @property
    def is_on(self) -> bool:
        return self._since_t < math.inf

    def update(self, t: float, is_so: bool) -> None:
        self._since_t = min(self._since_t, t) if is_so else math.inf

    def length_s(self, t: float) -> float:
        return t - self._since_t


class ViewMonitor:
    """Anchors show a shift of a pixel or two, but only within a run. Fingerprints are coarse, but
    are kept at `path` over restarts.

    present: the view that the camera shows, once it has shown enough.
    turn_deg: the clockwise turn that would make that the known view, if it is not.
    """

    def __init__(self, path: Path | None) -> None:
        self._path, self._known = path, KnownView.load(path)
        known = self._known
        self.aim = Aim.MOVED if known.moved else Aim.IN_PLACE if known.views else Aim.UNKNOWN
        self.present: View | None = None
        self.turn_deg = 0
        self._trained: View | None = None
        self._size: tuple[int, int] | None = None
        self._brightness = 0.0  # of the latest sample
        self._remembered_t = self._swayed_t = -math.inf
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._anchors, self._shifted, self._unlike = Anchors(), _Spell(), _Spell()
        self.turn_deg = 0

    @property
    def doubtful(self) -> bool:
        """True from the first sign of a move, some seconds before `aim` tells of it."""
        return self._shifted.is_on or self._unlike.is_on

    @property
    def shows_other_view(self) -> bool:
        return self._unlike.is_on

    @property
    def other_shape(self) -> tuple[int, int] | None:
        """The known view's frame size, if the frames now have another shape."""
        views = self._known.views
        differs = self._size and views and not views[-1].same_shape(self._size)
        return views[-1].size if differs else None

    @property
    def facts(self) -> CameraFacts:
        """What a bundle's view is to be compared with."""
        has_been_seen = self.aim is not Aim.UNKNOWN or self.present
        return CameraFacts(present=self.present, known=self._known if has_been_seen else None)

    @property
    def bundle_fits(self) -> bool:
        return not mismatch(self._trained, CameraFacts(known=self._known))

    @property
    def bundle_is_borrowed(self) -> bool:
        """Whether the bundle is of another view, which the user has allowed here."""
        return self._trained is not None and self._known.is_borrowed(self._trained)

    def use(self, trained: View | None) -> None:
        """Takes the view of the bundle that is now running."""
        self._trained = trained
        if self.aim is Aim.UNKNOWN:
            self._expect_trained()
        elif trained and self.bundle_fits and self._known.adopt(trained):
            self._known.save(self._path)

    def forget(self) -> None:
        """The view that was taken for the camera's own should not have been."""
        self.aim = Aim.UNKNOWN
        KnownView().save(self._path)
        self._start_afresh()
        self._expect_trained()

    def _expect_trained(self) -> None:
        """Until the camera has shown it, the bundle's view is only a guess, and is not saved."""
        self._known, self._unlike = KnownView([self._trained] if self._trained else []), _Spell()

    def confirm(self) -> None:
        """Takes the present view for the right one."""
        if self.present is None:
            raise ScenegazeError("the camera shows too little to know it by; confirm in good light")
        self._known = KnownView([self.present], brightness=self._brightness)
        if self._trained:
            self._known.adopt(self._trained)
        self.aim = self.aim.after(Sign.CONFIRMED)
        self._known.save(self._path)
        self._start_afresh()

    def update(self, sample: ViewSample, people: np.ndarray, camera_name: str) -> None:
        """`people` are the boxes of those in view."""
        t = sample.t
        if sample.size != self._size:
            self._size, self.present, self.turn_deg = sample.size, None, 0
        self._brightness = float(sample.thumbnail.mean())
        match = Match() if self.other_shape else self._anchors.match(sample.thumbnail)
        if match.in_place and self._shifted.is_on:
            self._swayed_t = t
        windy = t - self._swayed_t < _WINDY_S
        self._shifted.update(t, match.shifted)
        if sample.fingerprint is not None and similarity(sample.fingerprint, sample.fingerprint):
            self.present = View(camera_name, sample.size, sample.fingerprint, sample.grey or UNSET)
            crowded = areas(people).sum() >= _CROWDED * np.prod(sample.size)
            anchor_due = match.worn and not crowded and (match.in_place or not windy)
            if self._compare(t, self.present, match) and anchor_due:
                self._anchors.add(sample.thumbnail)
                self._known.brightness = self._brightness
        if self.turn_deg:
            return  # a setting has changed, and not the camera's aim
        if self._shifted.length_s(t) >= (_WINDY_KNOCKED_S if windy else _KNOCKED_S):
            self._anchors.drop_shifted()
            self._signal(Sign.KNOCKED)
        elif self._unlike.length_s(t) >= _REPLACED_S:
            self._signal(Sign.REPLACED)

    def _compare(self, t: float, present: View, match: Match) -> bool:
        """Acts on a fingerprint. Returns whether it is the known view, in place and by day."""
        known = self._known
        known.views = known.views or [present]
        if self.other_shape:
            self.turn_deg = present.turn_to(known.views[-1])
            return False
        known_in_colour = not all(view.grey is True for view in known.views)
        grey = present.grey is True
        night = self._brightness < _DIMMED * known.brightness or (grey and known_in_colour)
        if self.aim is Aim.IN_PLACE and not (known_in_colour or grey or match.shifted):
            self._remember(t, present)  # it was set up under infrared, and this is its first day
        judged = [similarity(present.fingerprint, view.fingerprint) for view in known.views]
        likeness = max((value for value in judged if value is not None), default=None)
        same = match.in_place or self._resembles(present, likeness or 0, night)
        self._unlike.update(t, not (same or night or likeness is None))
        self.turn_deg = 0 if same else present.turn_to(known.views[-1])
        if not same or match.shifted:
            return False
        if self.aim is Aim.UNKNOWN:
            known.brightness = 0.0 if night else self._brightness
            if self._trained and self.bundle_fits:
                known.adopt(self._trained)
        self._signal(Sign.ANCHORED if match.in_place else Sign.RECOGNISED)
        if night or self.aim.has_moved:
            return False
        if match.in_place and (likeness or 0) < _STALE and t - self._remembered_t >= _REMEMBER_S:
            self._remember(t, present)
        return True

    def _resembles(self, present: View, likeness: float, night: bool) -> bool:
        """By day, the parts that have stayed exactly in place count for more than the whole."""
        if night:
            return likeness >= SAME_VIEW
        steady = [steadiness(view.fingerprint, present.fingerprint) for view in self._known.views]
        panned = self.aim is not Aim.UNKNOWN and min(steady) < _PANNED
        return max(steady) >= _STEADY or (likeness >= SAME_VIEW and not panned)

    def _remember(self, t: float, present: View) -> None:
        known, self._remembered_t = self._known, t
        known.views, known.brightness = [known.views[0], present], self._brightness
        known.save(self._path)

    def _signal(self, sign: Sign) -> None:
        before, self.aim = self.aim, self.aim.after(sign)
        if self.aim is not before:
            self._known.moved = self.aim.has_moved
            self._known.save(self._path)
