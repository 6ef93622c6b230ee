"""The `collect` command."""

import logging
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from scenegaze.cli.flags import AddCommand, add_source_flags
from scenegaze.config.schema import load_config
from scenegaze.geometry.camera import SUPPORTED

log = logging.getLogger(__name__)


def register(add: AddCommand) -> None:
    parser = add("collect", _collect)
    add_source_flags(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a folder to add to")


def _collect(args: Namespace) -> None:
    """Record tracks and head crops to train on."""
    from scenegaze.pipeline.collect import collect
    from scenegaze.sources.identity import footage_id
    from scenegaze.sources.opening import open_source
    from scenegaze.sources.reading import frames_until, stop_on_signals

    stopped, config = stop_on_signals(), load_config(args.config, vars(args))
    with closing(open_source(config)) as source:
        footage = "" if source.live else footage_id(Path(config.source or ""))
        tally = collect(frames_until(lambda: source, stopped, {}), args.out, config, footage)
    log.info(
        "added %d heads on %d tracks, from %d frames, to %s",
        *(tally.heads, tally.tracks, tally.frames, args.out),
    )
    if not tally.heads:
        log.warning(
            "nobody was found; people must be upright, 40 pixels tall and in view for half a "
            "second, and %s",
            SUPPORTED,
        )
