"""The `run` command."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.cli.flags import AddCommand, add_force_flag, add_lag_flag, add_source_flags
from scenegaze.config.schema import Config, load_config

_YEARS = range(1971, 2200)


def register(add: AddCommand) -> None:
    parser = add("run", _run)
    add_source_flags(parser)
    parser.add_argument("--bundle", metavar="B", help="a trained bundle; without one, walkers only")
    parser.add_argument("--overlay", type=Path, metavar="OUT.mp4", help="also draw the result")
    add_force_flag(parser)
    add_lag_flag(parser, None)
    parser.add_argument(
        "--new-view", action="store_true", help="use a bundle from another view, and recalibrate"
    )
    parser.add_argument("--start-time", metavar="TIME", help="when a file began, in ISO 8601")


def _start_time(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        parsed = datetime.fromisoformat(text.strip().upper().replace("Z", "+00:00"))
    except ValueError:
        raise ScenegazeError(
            f"--start-time {text!r} is not a time; write it like 2027-03-01T09:30:00+01:00"
        ) from None
    require(
        parsed.year in _YEARS,
        f"--start-time {text!r} is out of range; give a year from {_YEARS[0]} to {_YEARS[-1]}",
    )
    return parsed


def _run(args: Namespace) -> None:
    """Stream where each person is looking, and who looked at what."""
    from scenegaze.daemon import last_good
    from scenegaze.daemon.service import started
    from scenegaze.sources.reading import stop_on_signals

    stopped, start_time = stop_on_signals(), _start_time(args.start_time)
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115 - closed from the start
    read: Callable[[], Config] = partial(load_config, args.config, vars(args))
    if args.config and not args.config.is_file():  # a pipe can be read only once
        read = cache(read)
    spare = partial(last_good.load, args.config, vars(args)) if args.config else lambda: None
    with started(read, args.config, start_time, args.new_view, spare) as loop, ExitStack() as stack:
        if args.overlay:
            # Only now, as it loads PyAV, which a Pi's own camera does not need.
            from scenegaze.sinks.overlay_video import OverlayVideo, require_overlay

            inputs = loop.config.source, args.config, loop.config.bundle, loop.config.secrets
            require_overlay(args.overlay, inputs, args.force)
            video = stack.enter_context(OverlayVideo(args.overlay, loop.source.fps))
            loop.add_consumer(
                lambda result: video.write(result, loop.config, loop.counter.looking), pictures=True
            )
        loop.run(stopped)
