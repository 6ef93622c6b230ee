"""The `run` command."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.cli.flags import AddCommand, add_force_flag, add_lag_flag, add_source_flags
from scenegaze.config.schema import Config, load_config

_YEARS = range(1971, 2200)
_STDOUT = "/dev/stdout"


def register(add: AddCommand) -> None:
    parser = add("run", _run)
    add_source_flags(parser)
    parser.add_argument("--bundle", metavar="B", help="from `analyze` or `train`; far more exact")
    parser.add_argument("--overlay", type=Path, metavar="OUT.mp4", help="also draw the result")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also a row a person and frame")
    add_force_flag(parser)
    add_lag_flag(parser, None)
    parser.add_argument(
        "--new-view", action="store_true", help="use a bundle from another view, and recalibrate"
    )
    parser.add_argument("--start-time", metavar="TIME", help="when a file began, in ISO 8601")


def parse_start_time(text: str | None) -> datetime | None:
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
    from scenegaze.api.loop_files import writing
    from scenegaze.api.table_file import require_table
    from scenegaze.daemon import last_good
    from scenegaze.daemon.service import started
    from scenegaze.sources.reading import stop_on_signals

    stopped, start_time = stop_on_signals(), parse_start_time(args.start_time)
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115 - closed from the start
    read: Callable[[], Config] = partial(load_config, args.config, vars(args))
    if args.config and not args.config.is_file():  # a pipe can be read only once
        read = cache(read)
    spare = partial(last_good.load, args.config, vars(args)) if args.config else lambda: None
    with started(read, args.config, start_time, args.new_view, spare) as loop:
        config = loop.config
        others = config.source, args.config, config.bundle, config.secrets
        if args.csv:
            require_table(args.csv, [*others, args.overlay, _STDOUT * config.stdout], args.force)
        if args.overlay:
            # Only now, as it loads PyAV, which a Pi's own camera does not need.
            from scenegaze.sinks.overlay_video import require_overlay

            require_overlay(args.overlay, others, args.force)
        with writing(loop, args.csv, args.overlay):
            loop.run(stopped)
