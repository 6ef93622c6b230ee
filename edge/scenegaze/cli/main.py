"""The `scenegaze` command: finds the subcommands, and turns failures into short messages."""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import entry_points, version
from typing import NoReturn

from scenegaze.base import logs
from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.base.redaction import redact

# Each is loaded only if the command is in none before it.
_PARTS = ("run", "collect", "stored", "models", "fleet", "fine", "setup", "audit", "report")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redact(message))


def _parser(argv: list[str]) -> ArgumentParser:
    parser = _Parser(
        prog="scenegaze", description="Where people look, from one fixed camera, without labels."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, action: Callable[[Namespace], None]) -> ArgumentParser:
        command = subparsers.add_parser(name, help=action.__doc__, description=action.__doc__)
        command.set_defaults(handler=action)
        return command

    for part in _PARTS:
        if not argv or argv[0] not in subparsers.choices:
            import_module(f"scenegaze.cli.{part}").register(add)
    if not argv or argv[0] not in subparsers.choices:  # the board's own never load the trainer
        parser.add_argument("--version", action="version", version=version("scenegaze"))
        for plugin in entry_points(group="scenegaze.commands"):
            plugin.load()(add)
    return parser


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    logging.basicConfig(level=logging.INFO, handlers=[logs.handler()])
    args = _parser(argv).parse_args(argv)
    try:
        args.handler(args)
        sys.stdout.flush()
        return 0
    except BrokenPipeError:  # the reader has what it wanted; stop Python's own last flush too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except (ScenegazeError, OSError) as error:
        print(f"scenegaze: error: {describe_error(error)}", file=sys.stderr)
        return 1
