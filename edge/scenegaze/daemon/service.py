"""Sets the loop up with its control socket, its metrics and its watch on the config."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import Event, Thread
from zoneinfo import ZoneInfo

from scenegaze.attention.targets import require_on_floor
from scenegaze.base import logs
from scenegaze.base.clock import Clock
from scenegaze.base.errors import ScenegazeError, describe_error, require
from scenegaze.base.locks import claimed
from scenegaze.base.redaction import redact
from scenegaze.config import paths
from scenegaze.config.address import is_live
from scenegaze.config.schema import Config
from scenegaze.daemon import control
from scenegaze.daemon.loop import Loop
from scenegaze.daemon.publisher import Publisher
from scenegaze.daemon.reloading import Reloader, Stamps, named_files, stamps_of
from scenegaze.daemon.status import Status, temperature_c
from scenegaze.formats.verdict import SiteWatch
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import LoadedModels, load_first_models
from scenegaze.records import Visit
from scenegaze.sinks.fanout import Sinks
from scenegaze.sources.identity import footage_id
from scenegaze.sources.opening import open_source
from scenegaze.sources.source import Source

log = logging.getLogger(__name__)

_SPARE_S = 1.0  # for the loop's work on a frame, and between two requests for pictures


@cache
def _version() -> str:
    return version("scenegaze")


class Service:
    """What other threads may ask of a loop."""

    REQUESTS = "status", "reload", "confirm", "picture", "visits"

    def __init__(self, loop: Loop, reloader: Reloader) -> None:
        self._loop, self._reloader = loop, reloader
        self._latest: tuple[FrameResult, dict[int, str]] | None = None
        self._pictured = Event()
        self._metrics_problem = ""
        self._watch = SiteWatch()
        loop.add_consumer(self._keep_picture)
        loop.add_consumer(lambda result: self._watch.add(result.record))

    def _keep_picture(self, result: FrameResult) -> None:
        if result.picture is not None:
            self._latest = result, dict(self._loop.counter.looking)
            self._pictured.set()

    def status(self) -> Status:
        loop, now = self._loop, time.monotonic()
        sinks, (state, detail) = loop.publisher.sinks, loop.state()
        dropped = {"camera": loop.source.dropped, **sinks.dropped()}
        if recorder := loop.recorder:
            dropped["recording"] = recorder.dropped
        problems = {**self._reloader.problems, **loop.counter.problems, **sinks.problems()}
        if self._metrics_problem:
            problems["metrics"] = self._metrics_problem
        return Status(
            version=_version(),
            run=loop.publisher.run_id,
            site=loop.config.site,
            camera=loop.config.camera_name,
            source=redact(loop.config.source or ""),
            config_revision=loop.config.revision,
            bundle=loop.pipeline.loaded.bundle_id,
            uptime_s=round(now - loop.started_at, 1),
            state=state,
            detail=detail,
            frames=loop.frames,
            fps=round(loop.fps, 2),
            frame_age_s=round(now - loop.frame_at, 2) if loop.frames else None,
            people=loop.people,
            reconnects=loop.source.reconnects,
            dropped=dropped,
            stage_s=dict(loop.pipeline.stage_s),
            temperature_c=temperature_c(),
            clock_synced=loop.publisher.clock.synced,
            recording=recorder.state if recorder else "off",
            problems={part: redact(problem) for part, problem in problems.items()},
            view=loop.pipeline.camera_state.view,
            seen=self._watch.seen(),
        )

    def reload(self) -> Status:
        self._reloader.reload()
        return self.status()

    def confirm(self) -> Status:
        self._loop.call(self._loop.confirm)
        return self.status()

    def picture(self) -> control.Picture:
        loop = self._loop
        wait_s = loop.config.timeouts.frame_s + _SPARE_S
        if not loop.keep_pictures(wait_s + _SPARE_S) or loop.state()[0] == "no_camera":
            self._pictured.clear()  # the latest is stale
        if not (self._pictured.wait(wait_s + loop.config.lag_s) and self._latest):
            raise ScenegazeError(f"there is no picture: {loop.state()[1] or 'try again'}")
        return control.Picture.of(*self._latest)

    def visits(self) -> list[Visit]:
        return list(self._loop.publisher.recent_visits.copy())  # as the loop may add to it

    def serving_metrics(self) -> AbstractContextManager[None]:
        from scenegaze.daemon import metrics

        assert self._loop.config.metrics
        return metrics.serve(self._loop.config.metrics, self.status)

    def insist_on_metrics(self, ended: Event, retry_s: float = 5.0) -> None:
        """Serves them until `ended`, and keeps trying for as long as their port cannot be had."""
        while not ended.is_set():
            try:
                with self.serving_metrics():
                    self._metrics_problem = ""
                    ended.wait()
            except (ScenegazeError, OSError) as error:
                if (problem := describe_error(error)) != self._metrics_problem:
                    log.warning("%s; trying again", problem)
                self._metrics_problem = problem
                ended.wait(retry_s)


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
    if start_time is None:
        return Clock(source.began_unix, False)
    require(not source.live, "--start-time is for files; a camera's records get the time")
    if start_time.tzinfo is None and timezone:
        start_time = start_time.replace(tzinfo=ZoneInfo(timezone))
    require(
        start_time.timestamp() == start_time.replace(fold=1).timestamp(),
        f"the clocks changed at --start-time {start_time:%Y-%m-%d %H:%M}, so it came twice or "
        "never; add its offset, like +01:00",
    )
    return Clock(start_time.timestamp(), True)


def _require_targets_on_floor(loaded: LoadedModels) -> None:
    view, trained = (
        (loaded.bundle.view, loaded.bundle.calibration) if loaded.bundle else (None, None)
    )
    if view and trained and trained.agrees_with(loaded.config.camera.given(view.size)):
        require_on_floor(loaded.config.target, trained.camera, view.size)


@dataclass(frozen=True)
class _Launch:
    """What a daemon is started with, whichever config it turns out to run."""

    read: Callable[[], Config]
    path: Path | None
    start_time: datetime | None
    new_view: bool
    stamps: Stamps

    @contextmanager
    def start(self, config: Config, has_run: bool = False, problem: str = "") -> Iterator[Loop]:
        """If the config `has_run` before, a sink that cannot be opened is not its fault, and is
        waited for. `problem` is why the config on disk is not the one that runs."""
        stamps = self.stamps | stamps_of(*named_files(config))  # a push may come as models load
        with ExitStack() as stack:
            if is_live(config.source or ""):
                stack.enter_context(logs.without_waiting())
            socket = _claim(config, self.path, stack)
            loop = self._open_loop(config, has_run, stack)
            problems = {"config": problem, "bundle": loop.pipeline.loaded.problem}
            problems = {part: text for part, text in problems.items() if text}
            reloader = Reloader(loop, self.read, self.path, stamps, problems)
            service, ended = Service(loop, reloader), Event()
            if socket:
                answers = {name: getattr(service, name) for name in Service.REQUESTS}
                stack.enter_context(control.serve(socket, answers))
            stack.callback(ended.set)
            if config.metrics and has_run:
                Thread(target=service.insist_on_metrics, args=(ended,), daemon=True).start()
            elif config.metrics:
                stack.enter_context(service.serving_metrics())
            reloader.keep_if_good()
            if loop.source.live or config.state_dir:  # a plain file has one model throughout
                Thread(target=reloader.watch, args=(ended,), daemon=True).start()
            if problem:
                log.warning("%s", problem)
            yield loop

    def _open_loop(self, config: Config, has_run: bool, stack: ExitStack) -> Loop:
        source = stack.enter_context(closing(open_source(config)))
        clock = _clock(source, self.start_time, config.timezone)
        loaded = load_first_models(config, self.new_view)
        if not (self.new_view or source.live):  # a camera runs on, and reports it
            _require_targets_on_floor(loaded)
        footage = None if source.live else footage_id(Path(config.source or ""))
        sinks = stack.enter_context(closing(Sinks(config, source.live, tolerant=has_run)))
        publisher = Publisher(sinks, clock, footage)
        return stack.enter_context(closing(Loop(loaded, source, publisher, self.new_view)))


@contextmanager
def started(
    read: Callable[[], Config],
    path: Path | None = None,
    start_time: datetime | None = None,
    new_view: bool = False,
    read_last_good: Callable[[], Config | None] = lambda: None,
) -> Iterator[Loop]:
    """A daemon that is ready to `run`. `read` gives the config, which is at `path` if in a file.
    If that cannot be read or started, any that `read_last_good` gives is started instead."""
    launch, config = _Launch(read, path, start_time, new_view, stamps_of(path)), None
    with ExitStack() as stack:
        try:
            loop = stack.enter_context(launch.start(config := read()))
        except Exception as error:
            if (spare := read_last_good()) is None:
                raise
            problem = f"running on the last good config; {describe_error(error)}" * (
                spare != config
            )
            try:
                loop = stack.enter_context(launch.start(spare, has_run=True, problem=problem))
            except (ScenegazeError, OSError):
                raise error from None
        yield loop
