"""The `setup` command."""

import logging
import os
import signal
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path

from scenegaze.base.errors import require
from scenegaze.cli.flags import AddCommand
from scenegaze.config.paths import CONFIG_HELP

log = logging.getLogger(__name__)

PORT = 8765


def register(add: AddCommand) -> None:
    parser = add("setup", _setup)
    text = "a video or a camera to show, if no daemon is running (default: the config's)"
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=text)
    parser.add_argument("--config", type=Path, metavar="TOML", help=CONFIG_HELP)
    parser.add_argument("--camera", metavar="NAME", help="which, if there are several")
    parser.add_argument("--bundle", metavar="B", help="a bundle to show the source with")
    text = f"on 127.0.0.1 (default {PORT}, or any free one if that is taken)"
    parser.add_argument("--port", type=int, help=text)


def _config_path(args: Namespace) -> Path:
    from scenegaze.fleet.board.cameras import find_camera

    if args.source:
        require(
            not args.source.lower().endswith(".toml"), f"give a config as --config {args.source}"
        )
        require(args.config, "the shapes need a file; add --config NAME.toml, which may be new")
    if args.config and not args.config.exists():
        require(
            args.source,
            f"there is no {args.config}; to start it, name a video or a camera too: "
            f"scenegaze setup SOURCE --config {args.config}",
        )
        return args.config
    return find_camera(args.config, args.camera).path


def _setup(args: Namespace) -> None:
    """Draw targets, zones and masks on the camera's picture, in a browser."""
    from scenegaze.setup.config_file import ConfigFile
    from scenegaze.setup.server import SetupServer
    from scenegaze.setup.session import Session

    require(args.port is None or 0 <= args.port < 1 << 16, "--port must be from 0 to 65535")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    file = ConfigFile(_config_path(args), args.source)
    with (
        closing(Session(file, args.source, args.bundle)) as studio,
        SetupServer(studio, [PORT, 0] if args.port is None else [args.port]) as server,
        suppress(KeyboardInterrupt),
    ):
        log.info("open this address to edit %s; Ctrl-C ends it", file.path)
        if "SSH_CONNECTION" in os.environ:
            log.info("it needs a tunnel: ssh -L %d:127.0.0.1:%d HOST", *[server.server_port] * 2)
        print(server.url, flush=True)
        server.serve_forever()
