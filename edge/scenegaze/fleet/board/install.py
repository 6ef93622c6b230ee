"""The board's side of `push` and `rollback`: a bundle stays only if the daemon runs on it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, describe_error, require
from scenegaze.base.locks import locked
from scenegaze.config import paths
from scenegaze.daemon.control import NotRunningError
from scenegaze.daemon.status import Status
from scenegaze.fleet import known_answers
from scenegaze.fleet.board.bundle_files import BundleFiles, id_of, load_if_good
from scenegaze.fleet.board.cameras import Installed
from scenegaze.fleet.board.description import require_fit, view_of
from scenegaze.fleet.messages import Result
from scenegaze.formats.bundle import Bundle
from scenegaze.pipeline.loading import load_models
from scenegaze.view.bundle_match import Evidence

_TRIAL_FRAMES = 5
_TRIAL_SPARE_S = 5.0  # so that a camera that falls silent is reported as such before a trial ends
_NOT_RUNNING = "; the daemon is not running, and will use it when it starts"


def install(camera: Installed, data: bytes, answers: known_answers.KnownAnswers) -> Result:
    with _locked_files(camera) as files:
        if files.recover():
            _try_reload(camera)
        bundle = files.verify(data)
        known_answers.require_same(known_answers.answer(bundle), answers)
        require(
            isinstance(bundle, Bundle) or not isinstance(load_if_good(files.current), Bundle),
            "a fine model alone would displace this scene's bundle; join the two with "
            "`scenegaze fine attach`, and push that",
        )
        status = camera.status()
        evidence = require_fit(bundle, camera, status)
        old, new = id_of(files.current), bundle.id
        if old == new:
            said = f"already has {new}"
            _require_runs(camera, new, status)
        else:
            said = f"now has {new}" + (f" in place of {old}" if old else "")
            with _trial(camera, files, data, keep_old=_is_good(camera, old, status)):
                _require_runs(camera, new, status)
        if view_of(bundle) and evidence != Evidence.VIEW:
            said += "; the camera has not shown that view yet"
        return _result(True, said if status else said + _NOT_RUNNING, files)


def roll_back(camera: Installed) -> Result:
    """Twice is the same as once, so it can be repeated over boards of which some failed. It holds
    even if the daemon is stuck or crashing, since the bundle may be the cause."""
    with _locked_files(camera) as files:
        cut_off = files.recover()
        old, previous = id_of(files.current), load_if_good(files.previous)
        if cut_off:
            said = f"undid a push that was cut off, and has {old or 'no bundle'}"
        elif previous is None:
            raise ScenegazeError("there is no earlier good bundle to go back to; push one")
        elif old == previous.id:
            said = f"is already back on {old}"
        else:
            said = f"went back from {old or 'a damaged bundle'} to {previous.id}"
            require_fit(previous, camera, None)
            with _trial(camera, files, files.previous, keep_old=False):
                if _try_reload(camera) == previous.id:
                    return _result(True, said, files)
                load_models(camera.config)
        try:
            _reload(camera, id_of(files.current))
        except NotRunningError:
            said += _NOT_RUNNING
        except ScenegazeError as error:
            return _result(False, f"{said}, but the daemon has not taken it: {error}", files)
        return _result(True, said, files)


@contextmanager
def _locked_files(camera: Installed) -> Iterator[BundleFiles]:
    path = paths.bundle_path(camera.config)
    if path is None:
        raise ScenegazeError(f"there is no place for a bundle; set state_dir in {camera.path}")
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with locked(path.parent):
        yield BundleFiles(path)


def _result(ok: bool, said: str, files: BundleFiles) -> Result:
    return Result(ok, said, bundle=id_of(files.current), previous=id_of(files.previous))


def _is_good(camera: Installed, old: str | None, status: Status | None) -> bool:
    """A bundle that is damaged, or that the daemon refuses, must not displace the last good one."""
    if old is None:
        return False
    if status and status.bundle == old:
        return True
    try:
        load_models(camera.config)
    except (ScenegazeError, OSError):
        return False
    return status is None or "bundle" not in status.problems


@contextmanager
def _trial(
    camera: Installed, files: BundleFiles, bundle: bytes | Path, keep_old: bool
) -> Iterator[None]:
    switched = False
    try:
        with files.trial(bundle, keep_old):
            switched = True
            yield
    except (ScenegazeError, OSError) as error:
        if switched:
            _try_reload(camera)
        kept = id_of(files.current) or "no bundle"
        outcome = f"rolled back to {kept}" if switched else f"still has {kept}"
        raise ScenegazeError(f"{describe_error(error)} ({outcome})") from None


def _try_reload(camera: Installed) -> str | None:
    """Has the daemon look at its files now, and gives its bundle's id if it takes them."""
    with suppress(ScenegazeError):
        return camera.control.reload().bundle
    return None


def _reload(camera: Installed, bundle_id: str | None) -> Status:
    try:
        status = camera.control.reload()
    except ScenegazeError:
        status = camera.control.status()
        if status.bundle != bundle_id:  # otherwise it was the config that it refused
            raise
    require(
        status.bundle == bundle_id,
        "the daemon runs another bundle than its config's; start it without --bundle",
    )
    return status


def _require_runs(camera: Installed, bundle_id: str, before: Status | None) -> None:
    if before is None:
        load_models(camera.config)
        return
    try:
        first = status = _reload(camera, bundle_id)
        trial_s = _TRIAL_FRAMES * camera.config.timeouts.frame_s + _TRIAL_SPARE_S
        deadline = time.monotonic() + trial_s
        while status.state != "no_camera" and status.frames < first.frames + _TRIAL_FRAMES:
            require(time.monotonic() < deadline, "the daemon stalled on it; see its log")
            time.sleep(0.05)
            status = camera.control.status()
            require(status.run == first.run, "the daemon restarted on it; see its log")
    except NotRunningError:
        raise ScenegazeError("the daemon stopped on it; see its log") from None
    require(status.state != "geometry" or before.state == "geometry", status.detail)
