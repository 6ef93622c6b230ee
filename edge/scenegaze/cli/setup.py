"""The `setup` command."""

from argparse import Namespace
from contextlib import closing
from pathlib import Path

from scenegaze.base.errors import require
from scenegaze.cli.flags import AddCommand
from scenegaze.cli.page_flags import add_page_flags, ports
from scenegaze.config.paths import CONFIG_HELP


def register(add: AddCommand) -> None:
    parser = add("setup", _setup)
    text = "a video or a camera to show, if no daemon is running (default: the config's)"
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=text)
    parser.add_argument("--config", type=Path, metavar="TOML", help=CONFIG_HELP)
    parser.add_argument("--bundle", metavar="B", help="a bundle to show the source with")
    add_page_flags(parser)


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
    from scenegaze.local_page.server import PageServer
    from scenegaze.setup.config_file import ConfigFile
    from scenegaze.setup.session import Session

    file = ConfigFile(_config_path(args), args.source)
    with (
        closing(Session(file, args.source, args.bundle)) as session,
        PageServer(ports(args)) as server,
    ):
        server.serve_until_stopped(session.page(), f"edit {file.path}")
