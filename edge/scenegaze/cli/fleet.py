"""The flags of the commands that look after boards."""

import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.outputs import require_writable
from scenegaze.cli.flags import AddCommand, add_force_flag
from scenegaze.config.paths import CONFIG_HELP

if TYPE_CHECKING:
    from scenegaze.fleet.messages import Confirm, Diagnose, FileKind, GetStatus, RollBack
    from scenegaze.fleet.remote.hosts import Job

_SSH_FLAGS = {"F": "FILE", "p": "PORT", "i": "KEY", "o": "OPTION"}
_FILE_KINDS: "dict[str, FileKind]" = {"events": "events", "recordings": "recording"}
_TIMEOUT_S = 30.0
_TYPING_S = 120.0  # for a password


def register(add: AddCommand) -> None:
    parser = add("push", _push)
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="a bundle, or a folder of them")
    _add_board_flags(parser)

    parser = add("pull", _pull)
    _add_board_flags(parser)
    text = "where each camera gets its folder (default pulled)"
    parser.add_argument("--out", type=Path, default=Path("pulled"), metavar="DIR", help=text)
    parser.add_argument(
        "--only", choices=list(_FILE_KINDS), help="leave the other kind on the board"
    )
    parser.add_argument("--again", action="store_true", help="also copy what was deleted here")
    add_force_flag(parser)

    _add_board_flags(add("rollback", _rollback))
    _add_board_flags(add("status", _status))
    _add_board_flags(add("confirm", _confirm))
    _add_board_flags(add("doctor", _doctor))
    add("agent", _agent)


def _allow_hosts_after_flags(parser: ArgumentParser) -> None:
    """argparse takes `push B --camera door pi` to have no hosts, and a word left over."""
    parse = parser.parse_known_args

    def parse_mixed(*given: Any) -> tuple[Namespace, list[str]]:
        args, left = parse(*given)
        args.hosts = [*args.hosts, *(word for word in left if word[:1] != "-")]
        return args, [word for word in left if word[:1] == "-"]

    parser.parse_known_args = parse_mixed  # type: ignore[assignment, method-assign]


def _add_board_flags(parser: ArgumentParser) -> None:
    _allow_hosts_after_flags(parser)
    text = "[USER@]HOST, as for ssh; with none, this machine"
    parser.add_argument("hosts", nargs="*", metavar="HOST", help=text)
    parser.add_argument("--camera", metavar="NAME", help="only this camera")
    parser.add_argument("--config", default="", metavar="PATH", help=f"on the board: {CONFIG_HELP}")
    parser.add_argument("--json", action="store_true", help="give the results as JSON")
    ssh = parser.add_argument_group("reaching boards")
    for flag, value in _SSH_FLAGS.items():
        ssh.add_argument(f"-{flag}", action="append", default=[], metavar=value, help="as for ssh")
    ssh.add_argument("--ssh", metavar="COMMAND", help="default $SCENEGAZE_SSH, or ssh")
    text = "how a board's shell runs scenegaze (default scenegaze)"
    ssh.add_argument("--remote-command", default="scenegaze", metavar="COMMAND", help=text)
    text = f"give up on a board that is silent for this long (default {_TIMEOUT_S:g})"
    ssh.add_argument("--timeout", type=float, metavar="S", help=text)
    ssh.add_argument(
        "--jobs", type=int, default=64, metavar="N", help="boards at once (default 64)"
    )


def _run(args: Namespace, job: "Job") -> None:
    from scenegaze.fleet.messages import ListCameras
    from scenegaze.fleet.remote.hosts import Hosts, print_results, print_results_of_one_board
    from scenegaze.fleet.remote.link import Ssh

    require(args.timeout is None or 0 < args.timeout <= 86400, "--timeout must be 0 to 86400 s")
    require(1 <= args.jobs <= 200, "--jobs must be from 1 to 200")
    try:
        command = shlex.split(args.ssh or os.environ.get("SCENEGAZE_SSH", "")) or ["ssh"]
    except ValueError as error:
        raise ScenegazeError(f"the ssh command cannot be read: {error}") from None
    for flag in _SSH_FLAGS:
        command += [word for value in getattr(args, flag) for word in (f"-{flag}", value)]
    # Many boards' questions would be mixed up on one terminal.
    may_ask = len(args.hosts) == 1 and os.isatty(0)
    command += [] if may_ask else ["-oBatchMode=yes"]
    timeout_s = args.timeout or (_TYPING_S if may_ask else _TIMEOUT_S)
    ssh = Ssh(tuple(command), args.remote_command, timeout_s)
    boards = Hosts(args.hosts, ssh, ListCameras(args.config, args.camera), args.jobs)
    with closing(boards.run(job)) as results:
        if len(args.hosts) > 1:
            print_results(results, args.json)
        else:
            print_results_of_one_board(list(results), args.json)


def _ask_each(args: Namespace, request: "type[Confirm | Diagnose | GetStatus | RollBack]") -> None:
    from scenegaze.fleet.messages import Result
    from scenegaze.fleet.remote.hosts import for_each_camera

    _run(args, for_each_camera(lambda link, camera: link.ask(request(camera.config), Result)))


def _push(args: Namespace) -> None:
    """Put a bundle to work on boards, without a restart."""
    from scenegaze.fleet.remote.push import pushing

    _run(args, pushing(args.bundle))


def _pull(args: Namespace) -> None:
    """Bring new events and recordings from boards."""
    from scenegaze.fleet.remote.hosts import for_each_camera
    from scenegaze.fleet.remote.pull import pull

    if args.out.is_file():
        require_writable(
            args.out, "a folder", lambda _: False, [args.config, *args.F, *args.i], args.force
        )
        args.out.unlink()
    kinds = [kind for word, kind in _FILE_KINDS.items() if args.only in (None, word)]
    _run(
        args, for_each_camera(lambda link, camera: pull(link, camera, args.out, kinds, args.again))
    )


def _rollback(args: Namespace) -> None:
    """Go back to the last good bundle."""
    from scenegaze.fleet.messages import RollBack

    _ask_each(args, RollBack)


def _status(args: Namespace) -> None:
    """Tell how each camera is doing. The exit status is 0 only if all are well."""
    from scenegaze.fleet.messages import GetStatus

    _ask_each(args, GetStatus)


def _confirm(args: Namespace) -> None:
    """Accept the view of a camera that says it has moved."""
    from scenegaze.fleet.messages import Confirm

    _ask_each(args, Confirm)


def _doctor(args: Namespace) -> None:
    """Check each part, from the config to the broker, and say how to mend what is wrong."""
    from scenegaze.fleet.messages import Diagnose

    _ask_each(args, Diagnose)


def _agent(_: Namespace) -> None:
    """What the other commands run on a board, through ssh."""
    from scenegaze.fleet.board.agent import serve

    require(not sys.stdin.isatty(), "push, pull and the rest run this for you; give them a HOST")
    serve()
