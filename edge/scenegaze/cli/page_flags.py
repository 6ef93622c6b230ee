"""The flags of the commands that serve a page."""

from argparse import ArgumentParser, Namespace

from scenegaze.base.errors import require

PORT = 8765


def add_page_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--camera", metavar="NAME", help="which, if there are several")
    text = f"on 127.0.0.1 (default {PORT}, or any free one if that is taken)"
    parser.add_argument("--port", type=int, help=text)


def ports(args: Namespace) -> list[int]:
    """Those to try, in order."""
    require(args.port is None or 0 <= args.port < 1 << 16, "--port must be from 0 to 65535")
    return [PORT, 0] if args.port is None else [args.port]
