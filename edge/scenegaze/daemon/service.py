"""Sets the loop up with its control socket, its metrics and its watch on the config."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from zoneinfo import ZoneInfo

from scenegaze.attention.targets import require_on_floor
from scenegaze.base.clock import Clock
from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.locks import claimed
from scenegaze.base.redaction import redact
from scenegaze.config import paths
from scenegaze.config.schema import Config
from scenegaze.daemon import control
from scenegaze.daemon.loop import Loop
from scenegaze.daemon.reloading import Reloader, named_files, stamps_of
from scenegaze.daemon.status import Status, temperature_c
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import LoadedModels, load_first_models
from scenegaze.sources.live import LiveSource
from scenegaze.sources.opening import Source, open_source

_PICTURES_S = 5.0  # after a request, for how long pictures are kept beside their records
_PICTURE_WAIT_S = 4.0


@cache
def _version() -> str:
    return version("scenegaze")


class Service:
    """What other threads may ask of a loop."""

    def __init__(self, loop: Loop, reloader: Reloader) -> None:
        self._loop, self._reloader = loop, reloader
        self._latest: tuple[FrameResult, dict[int, str]] | None = None
        self._pictured = threading.Event()
        loop.viewers.append(self._see)

    def _see(self, result: FrameResult) -> None:
        if result.picture is not None:
            self._latest = result, dict(self._loop.counter.looking)
            self._pictured.set()

    def status(self) -> Status:
        loop, now = self._loop, time.monotonic()
        camera = loop.source if isinstance(loop.source, LiveSource) else None
        dropped = {"camera": camera.dropped if camera else 0, **loop.sinks.dropped()}
        if recorder := loop.recorder:
            dropped["recording"] = recorder.dropped
        problems = {**self._reloader.problems, **loop.counter.problems, **loop.sinks.problems()}
        return Status(
            version=_version(),
            run=loop.run_id,
            site=loop.config.site,
            camera=loop.config.camera_name,
            source=redact(loop.config.source or ""),
            config_revision=loop.config.revision,
            bundle=loop.pipeline.loaded.bundle_id,
            uptime_s=round(now - loop.started_at, 1),
            state=loop.state or "no_camera",
            detail=camera.problem if camera and loop.state is None else loop.detail,
            frames=loop.frames,
            fps=round(loop.fps, 2),
            frame_age_s=round(now - loop.frame_at, 2) if loop.frames else None,
            people=loop.people,
            reconnects=camera.reconnects if camera else 0,
            dropped=dropped,
            stage_s=dict(loop.pipeline.stage_s),
            temperature_c=temperature_c(),
            clock_synced=loop.clock.synced,
            recording=recorder.state if recorder else "off",
            problems={part: redact(problem) for part, problem in problems.items()},
            view=loop.pipeline.camera_state.monitor.present,
        )

    def reload(self) -> Status:
        self._reloader.reload()
        return self.status()

    def confirm(self) -> Status:
        self._loop.call(self._loop.confirm)
        return self.status()

    def picture(self) -> control.Picture:
        loop = self._loop
        if time.monotonic() > loop.pictures_until or loop.state == "no_camera":
            self._pictured.clear()
        loop.pictures_until = max(loop.pictures_until, time.monotonic() + _PICTURES_S)
        if not (self._pictured.wait(_PICTURE_WAIT_S + loop.config.lag_s) and self._latest):
            raise ScenegazeError(f"there is no picture: {self.status().detail or 'try again'}")
        return control.Picture.of(*self._latest)


def _claim(config: Config, path: Path | None, stack: ExitStack) -> Path | None:
    """Makes the daemon's folder, and returns the place of its control socket if it gets one."""
    if not (config.state_dir or path):
        return None
    socket = paths.control_path(config, path or Path())
    lock = claimed(socket.with_suffix(".lock"), create=True)
    if config.state_dir:
        socket.parent.mkdir(0o700, parents=True, exist_ok=True)
        held = stack.enter_context(lock)
        require(held, f"another daemon is using {config.state_dir}; stop it, or set another")
        return socket
    with suppress(OSError):  # a run needs no writable disk
        socket.parent.mkdir(0o700, exist_ok=True)
        # Several files may be run with one config at once; the first of them answers.
        if paths.is_private(socket.parent) and stack.enter_context(lock):
            return socket
    return None


def _clock(source: Source, start_time: datetime | None, timezone: str | None) -> Clock:
    """A file that is not told when it was filmed is taken to have ended when it was saved."""
    if isinstance(source, LiveSource):
        require(start_time is None, "--start-time is for files; a camera's records get the time")
        return Clock(time.time(), False)
    if start_time is None:
        return Clock(source.path.stat().st_mtime - source.frames / source.fps, False)
    if start_time.tzinfo is None and timezone:
        start_time = start_time.replace(tzinfo=ZoneInfo(timezone))
    return Clock(start_time.timestamp(), True)


def _require_targets_on_floor(loaded: LoadedModels) -> None:
    view, trained = (
        (loaded.bundle.view, loaded.bundle.calibration) if loaded.bundle else (None, None)
    )
    if view and trained and trained.agrees_with(loaded.config.camera.given(view.size)):
        require_on_floor(loaded.config.target, trained.camera, view.size)


@contextmanager
def started(
    read: Callable[[], Config],
    path: Path | None = None,
    start_time: datetime | None = None,
    new_view: bool = False,
) -> Iterator[Loop]:
    """A daemon that is ready to `run`. `read` gives the config, which is at `path` if in a file."""
    stamps, config = stamps_of(path), read()
    stamps |= stamps_of(*named_files(config))  # a push may come while the models load
    with ExitStack() as stack:
        socket = _claim(config, path, stack)
        source = stack.enter_context(closing(open_source(config)))
        loaded = load_first_models(config, new_view)
        if not (new_view or isinstance(source, LiveSource)):  # a camera runs on, and reports it
            _require_targets_on_floor(loaded)
        loop = Loop(loaded, source, _clock(source, start_time, config.timezone), new_view)
        stack.callback(loop.close)
        reloader = Reloader(loop, read, new_view, stamps)
        service, ended = Service(loop, reloader), threading.Event()
        if socket:
            requests = "status", "reload", "confirm", "picture"
            stack.enter_context(control.serve(socket, {r: getattr(service, r) for r in requests}))
        if config.metrics:
            from scenegaze.daemon import metrics

            stack.enter_context(metrics.serve(config.metrics, service.status))
        if loop.live or config.state_dir:  # a plain file is judged by one model throughout
            threading.Thread(target=reloader.watch, args=(ended,), daemon=True).start()
            stack.callback(ended.set)
        yield loop
