"""The board's side of `push` and `rollback`: a bundle stays only if the daemon runs on it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scenegaze import places
from scenegaze.control import NotRunningError
from scenegaze.errors import ScenegazeError, require
from scenegaze.fleet import known_answers
from scenegaze.fleet.cameras import Installed
from scenegaze.fleet.failures import explain
from scenegaze.fleet.fitting import Fit, fit, sight
from scenegaze.fleet.messages import Result
from scenegaze.fleet.slots import Slots, id_of, load_if_good, locked
from scenegaze.health import Status
from scenegaze.kit import load_kit

_TRIAL_FRAMES = 5
_TRIAL_S = 20.0  # a camera that falls silent is reported as such well before this
_ASLEEP = "; the daemon is not running, and will use it when it starts"


def install(camera: Installed, data: bytes, answers: known_answers.Answers) -> Result:
    with _slots(camera) as slots:
        if slots.recover():
            _nudge(camera)
        bundle = slots.verify(data)
        known_answers.require_same(known_answers.answer(bundle), answers)
        status = camera.status()
        how = fit(bundle.view, sight(camera, status))
        old = id_of(slots.current)
        if old == bundle.id:
            said = f"already has {old}"
            _prove(camera, bundle.id, status)
        else:
            said = f"now has {bundle.id}" + (f" in place of {old}" if old else "")
            _try(camera, slots, data, bundle.id, status, _is_good(camera, old, status))
        if bundle.view and how != Fit.VIEW:
            said += "; the camera has not shown that view yet"
        return _done(said, slots, status)


def roll_back(camera: Installed) -> Result:
    """Twice is the same as once, so it can be repeated over boards of which some failed."""
    with _slots(camera) as slots:
        if slots.recover():
            _nudge(camera)
            said = f"undid a push that was cut off, and has {id_of(slots.current) or 'no bundle'}"
            return _done(said, slots, camera.status())
        status, previous = camera.status(), load_if_good(slots.previous)
        if previous is None:
            raise ScenegazeError("there is no earlier good bundle to go back to; push one")
        if (old := id_of(slots.current)) == previous.id:
            return _done(f"is already back on {old}", slots, status)
        _try(camera, slots, slots.previous, previous.id, status, keep_old=False)
        return _done(f"went back from {old or 'a damaged bundle'} to {previous.id}", slots, status)


@contextmanager
def _slots(camera: Installed) -> Iterator[Slots]:
    path = places.bundle_path(camera.config)
    if path is None:
        raise ScenegazeError(f"there is no place for a bundle; set state_dir in {camera.path}")
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with locked(path.parent):
        yield Slots(path)


def _done(said: str, slots: Slots, status: Status | None) -> Result:
    said += "" if status else _ASLEEP
    return Result(True, said, bundle=id_of(slots.current), previous=id_of(slots.previous))


def _is_good(camera: Installed, old: str | None, status: Status | None) -> bool:
    """A bundle that is damaged, or that the daemon refuses, must not displace the last good one."""
    if old is None or (status and status.bundle == old):
        return old is not None
    try:
        load_kit(camera.config)
    except (ScenegazeError, OSError):
        return False
    return status is None or "bundle" not in status.problems


def _try(
    camera: Installed,
    slots: Slots,
    bundle: bytes | Path,
    bundle_id: str,
    before: Status | None,
    keep_old: bool,
) -> None:
    switched = False
    try:
        with slots.trial(bundle, keep_old):
            switched = True
            _prove(camera, bundle_id, before)
    except (ScenegazeError, OSError) as error:
        if switched:
            _nudge(camera)
        kept = id_of(slots.current) or "no bundle"
        outcome = f"rolled back to {kept}" if switched else f"still has {kept}"
        raise ScenegazeError(f"{explain(error)} ({outcome})") from None


def _nudge(camera: Installed) -> None:
    """The daemon would see the file change by itself, but only after a second or two."""
    with suppress(ScenegazeError):
        camera.control.reload()


def _prove(camera: Installed, bundle_id: str, before: Status | None) -> None:
    if before is None:
        load_kit(camera.config)
        return
    try:
        first = status = camera.control.reload()
        require(
            status.bundle == bundle_id,
            "the daemon runs another bundle than its config's; start it without --bundle",
        )
        deadline = time.monotonic() + _TRIAL_S
        while status.state != "no_camera" and status.frames < first.frames + _TRIAL_FRAMES:
            require(time.monotonic() < deadline, "the daemon stalled on it; see its log")
            time.sleep(0.05)
            status = camera.control.status()
            require(status.run == first.run, "the daemon restarted on it; see its log")
    except NotRunningError:
        raise ScenegazeError("the daemon stopped on it; see its log") from None
    require(status.state != "geometry" or before.state == "geometry", status.detail)
