"""The board's side of `status` and `confirm`."""

from scenegaze.base.errors import ScenegazeError
from scenegaze.config import paths
from scenegaze.daemon.control import NotRunningError
from scenegaze.daemon.status import Status
from scenegaze.fleet.board.bundle_files import id_of
from scenegaze.fleet.board.cameras import Installed
from scenegaze.fleet.messages import Result


def not_running(camera: Installed) -> str:
    unit = f"scenegaze@{camera.path.stem}"
    return (
        f"the daemon is not running; start it with `sudo systemctl start {unit}`, or "
        f"`scenegaze run --config {camera.path}`"
    )


def camera_trouble(status: Status) -> str | None:
    """Night is no trouble: a grey picture ends by itself."""
    return None if status.state in ("ok", "grey") else f"{status.state}: {status.detail}"


def report(camera: Installed) -> Result:
    status, path = camera.status(), paths.bundle_path(camera.config)
    previous = id_of(path and paths.previous_path(path))
    if status is None:
        return Result(False, not_running(camera), bundle=id_of(path), previous=previous)
    troubles = [*filter(None, [camera_trouble(status)])]
    troubles += [f"{part}: {problem}" for part, problem in status.problems.items()]
    if status.recording not in ("on", "off"):
        troubles.append(f"recording {status.recording}")
    facts = [
        f"{status.fps:.1f} fps" + " in grey" * (status.state == "grey"),
        f"{status.people} in view",
        f"bundle {status.bundle}" if status.bundle else "no bundle",
        f"up {_duration(status.uptime_s)}",
    ]
    facts += ["recording"] * (status.recording == "on")
    facts += [f"{count} dropped by {part}" for part, count in status.dropped.items() if count]
    facts += [f"{status.temperature_c:.0f} °C"] if status.temperature_c else []
    facts += [] if status.clock_synced else ["clock not synchronised"]
    said = f"{'; '.join(troubles)} ({', '.join(facts)})" if troubles else ", ".join(facts)
    return Result(not troubles, said, bundle=status.bundle, previous=previous, status=status)


def _duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"


def confirm(camera: Installed) -> Result:
    """Only a camera that asks for it: the others keep the view that they are known by."""
    try:
        status = camera.control.status()
        if status.state in ("ok", "grey"):
            return Result(True, "it has not moved, so there is nothing to confirm", status=status)
        if status.state == "no_camera":
            raise ScenegazeError(f"there is no view to confirm: {status.detail}")
        status = camera.control.confirm()
    except NotRunningError:
        raise ScenegazeError(not_running(camera)) from None
    return Result(True, "the present view is now its own; check its targets", status=status)
