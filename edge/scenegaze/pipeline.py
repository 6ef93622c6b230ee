"""The whole job on the board: frames in, a `Moment` for each frame out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from time import perf_counter

import numpy as np

from scenegaze import places
from scenegaze.angles import BINS
from scenegaze.backdrop import is_black
from scenegaze.errors import require
from scenegaze.estimator import Estimates, GazeEstimator
from scenegaze.fine.fusion import Direction
from scenegaze.fine.near import NearFaces
from scenegaze.forest import CROP_SIDE
from scenegaze.geometry import Geometry
from scenegaze.kit import NEW_VIEW, Kit
from scenegaze.models import model_folder
from scenegaze.moment import Moment
from scenegaze.observer import Observer, Sighting
from scenegaze.pending import USABLE, Pending
from scenegaze.records import Condition, Frame
from scenegaze.watch import ViewWatch

_MAX_AHEAD_S = 0.5
_GREY = (
    "the picture is grey or dark, so heads are not judged until its colour is back (a "
    "black-and-white camera needs a bundle of its own, or monochrome = true under [camera])"
)


class Pipeline:
    """A file that does not suit the bundle is refused; a `live` camera gets a condition instead.

    With `new_view`, a bundle's view and camera are set aside and only its forest and chain serve.
    `tap`, if set, is given each sighting that was seen in a view that can be trusted.
    """

    def __init__(self, kit: Kit, *, live: bool = False, new_view: bool = False) -> None:
        self._live, self._new_view = live, new_view
        self.observer = Observer(kit.detector, 0, CROP_SIDE)
        self._faces = self.observer.faces = NearFaces(timed=live)
        self.stage_s = self.observer.stage_s
        self.watch = ViewWatch(places.in_state_dir(kit.config, "view"))
        self.tap: Callable[[Sighting], None] | None = None
        self._geometry = Geometry(strict=not live)
        self._pending: deque[Pending] = deque()
        self._estimator: GazeEstimator | None = None
        self._black = self._seen_in_black = False
        self._take_up(kit)

    def require_fit(self, kit: Kit) -> None:
        if kit.bundle and not self._new_view and kit.bundle_id != self.kit.bundle_id:
            self.watch.require_fit(kit.bundle.view, kit.path)

    def swap(self, kit: Kit) -> list[Moment]:
        """Changes the config or the bundle between two frames. The tracks carry on."""
        if self._estimator:
            self._settle(self._estimator.flush())
        self._take_up(kit)
        return self._finished()

    def _take_up(self, kit: Kit) -> None:
        self.kit, config, bundle = kit, kit.config, kit.bundle
        # The lag is shared between looking ahead for velocity and looking ahead for gaze.
        ahead_s = min(config.lag_s / 2, _MAX_AHEAD_S)
        self._estimator = GazeEstimator(bundle, config.lag_s - ahead_s) if bundle else None
        self.observer.detector, self.observer.ahead_s = kit.detector, ahead_s
        self.observer.masks = config.mask
        self._faces.use(config.fine, kit.fine, model_folder(config.model_dir))
        view = bundle.view if bundle else None
        self._needs_colour = not (config.camera.monochrome or (view and view.grey is True))
        self._view = None if self._new_view else view
        self.watch.use(self._view)
        self._choose_camera()

    def _choose_camera(self) -> None:
        bundle = self.kit.bundle
        holds = bundle and not self._new_view and self.watch.calibration_holds
        self._geometry.use(self.kit.config.camera, bundle.calibration if bundle and holds else None)

    def confirm(self) -> None:
        """Takes the present view for the right one."""
        self.watch.confirm()
        self._geometry = Geometry(strict=not self._live)
        self._choose_camera()

    def see(self, t: float, frame: np.ndarray) -> list[Moment]:
        """Takes a frame, and returns those whose directions are now final, in order."""
        sightings = self.observer.see(t, frame)
        started = perf_counter()
        for seen in sightings:
            self._take(seen)
        self.stage_s["gaze"] += perf_counter() - started
        return self._finished()

    def flush(self) -> list[Moment]:
        """The frames that are still waiting for later ones. More may be given afterwards."""
        for seen in self.observer.flush():
            self._take(seen)
        if self._estimator:
            self._settle(self._estimator.flush())
        return self._finished()

    def run(self, frames: Iterable[tuple[float, np.ndarray]]) -> Iterator[Moment]:
        for t, frame in frames:
            yield from self.see(t, frame)
        yield from self.flush()

    def _condition(self, seen: Sighting) -> tuple[Condition, str]:
        watch = self.watch
        if seen.thumbnail is not None:
            self._black = is_black(seen.thumbnail)
            watch.see(seen, self.kit.config.camera_name)
            if self._view and not (self._live or watch.settled or self.kit.config.state_dir):
                require(
                    self._view.same_shape(seen.size),
                    f"{self.kit.path} is for another view: its frames were "
                    + "{}x{}, and these are {}x{}; ".format(*self._view.size, *seen.size)
                    + NEW_VIEW,
                )
                require(
                    not watch.doubtful,
                    f"{self.kit.path} is for another view than this video's; {NEW_VIEW}",
                )
        if watch.condition != "ok":
            return watch.condition, watch.detail
        if self._geometry.problem:
            return "geometry", self._geometry.problem
        return ("grey", _GREY) if seen.grey and self._needs_colour else ("ok", "")

    def _take(self, seen: Sighting) -> None:
        condition, detail = self._condition(seen)
        steady = condition in USABLE and not self.watch.doubtful
        judged = steady and condition == "ok" and self._estimator is not None
        if self.tap and not self.watch.doubtful:
            self.tap(seen)
        camera, count = self._geometry.camera(seen, learn=steady), len(seen.id)
        self._seen_in_black = self._black and (self._seen_in_black or bool(seen.found.any()))
        moment = Moment(
            Frame(seen.index, seen.t, [], bundle=self.kit.bundle_id),
            *(seen.size, camera, condition, judged, seen.id, seen.box, seen.found, seen.visible),
            posterior=np.full((count, BINS), 1 / BINS),
            origin_deg=np.zeros(count),
            place_m=np.empty((0, 2)),
            picture=seen.frame,
            detail=detail,
            blind=self._black and not self._seen_in_black,
        )
        self._pending.append(pending := Pending(moment))
        velocity = pending.describe(seen, steady) if count else np.empty((0, 2))
        if self._estimator:
            rows = np.s_[: count if judged else 0]
            heads = seen.id[rows], seen.heads[rows], velocity[rows], seen.visible[rows]
            self._settle(self._estimator.update(seen.t, *heads))

    def _settle(self, estimates: Estimates) -> None:
        by_time = {pending.moment.record.t: pending for pending in self._pending}
        spreads = estimates.origin_deg.tolist(), estimates.posterior
        for (track, t, *estimate), origin_deg, p in zip(estimates, *spreads, strict=True):
            by_time[t].waiting.remove(track)
            by_time[t].coarse[track] = Direction(origin_deg, p, *estimate)

    def _finished(self) -> list[Moment]:
        done = []
        while self._pending and not self._pending[0].waiting:
            pending = self._pending.popleft()
            done.append(pending.finish(self._faces.finish(pending.moment.record.t)))
        return done
