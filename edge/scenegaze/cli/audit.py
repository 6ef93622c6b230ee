"""The `audit` command."""

import logging
import os
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from scenegaze.audit import CLIPS, HEADS
from scenegaze.base.errors import require
from scenegaze.base.outputs import marked, require_writable
from scenegaze.cli.flags import AddCommand, add_force_flag, add_source_flags
from scenegaze.cli.page_flags import add_page_flags, ports
from scenegaze.config import paths
from scenegaze.config.address import is_live
from scenegaze.config.schema import Config, load_config

if TYPE_CHECKING:
    from scenegaze.daemon.control import Control
    from scenegaze.formats.audit_result import AuditResult

log = logging.getLogger(__name__)

_LIMITS = {"minutes": (1, 240), "clip": (2, 900), "heads": (0, 2000), "visits": (0, 200)}


def register(add: AddCommand) -> None:
    parser = add("audit", _audit)
    add_source_flags(parser)
    parser.add_argument("--bundle", metavar="B", help="the bundle to audit (default: the config's)")
    parser.add_argument("--new-view", action="store_true", help="as for run")
    text = "the answers, which are resumed if it exists (default NAME.audit.csv)"
    parser.add_argument("--out", type=Path, metavar="CSV", help=text)
    text = "how much of a long video to draw the sample from (default 15)"
    parser.add_argument("--minutes", type=float, default=15, metavar="M", help=text)
    text = "audit so many seconds of a camera, from now; they are held in memory only"
    parser.add_argument("--clip", type=float, metavar="S", help=text)
    text = f"how many heads to ask about (default {HEADS}); a few hundred can teach a bundle"
    parser.add_argument("--heads", type=int, default=HEADS, metavar="N", help=text)
    text = f"how many visits to ask about (default {CLIPS}); more give narrower intervals"
    parser.add_argument("--visits", type=int, default=CLIPS, metavar="N", help=text)
    text = "score directions on your own frame,x,y,yaw_deg, and ask about no heads"
    parser.add_argument("--labels", type=Path, metavar="CSV", help=text)
    add_page_flags(parser)
    add_force_flag(parser)


def _config_and_daemon(args: Namespace) -> tuple[Config, "Control | None"]:
    """The daemon is audited if one is running with the config, and no other source is named."""
    from scenegaze.daemon.control import Control, NotRunningError
    from scenegaze.fleet.board.cameras import find_camera

    require(
        not (args.source or "").lower().endswith(".toml"),
        f"give a config as --config {args.source}",
    )
    if args.source:
        return load_config(args.config, vars(args)), None
    path = find_camera(args.config, args.camera).path
    config = load_config(path, vars(args))
    if is_live(config.source or ""):
        with suppress(NotRunningError):
            (control := Control(paths.control_path(config, path))).status()
            require(not args.bundle, "the daemon is running its own bundle; leave out --bundle")
            return config, control
    return config, None


def _answers_path(args: Namespace, config: Config) -> Path:
    """Checked before the footage is watched, which takes minutes."""
    from scenegaze.audit.session import saved_answers
    from scenegaze.formats.answers import ANSWERS_MARK
    from scenegaze.formats.audit_result import AUDIT_MARK, result_path

    source = config.source or ""
    name = config.camera_name.replace("/", "-") if is_live(source) else Path(source).resolve().stem
    path: Path = args.out or Path(f"{name}.audit.csv")
    inputs, is_answers = [source, args.config, args.labels, config.bundle], marked(ANSWERS_MARK)
    require_writable(path, "an audit's answers", is_answers, inputs, args.force)
    result = result_path(path)
    require_writable(result, "an audit's result", marked(AUDIT_MARK), [*inputs, path], args.force)
    path.parent.mkdir(parents=True, exist_ok=True)
    require(os.access(path.parent, os.W_OK), f"{path} cannot be written; give another --out")
    if path.is_file() and not is_answers(path):
        path.write_bytes(b"")
    saved_answers(path)
    return path


def _audit(args: Namespace) -> None:
    """Measure the accuracy at one site, by ten minutes of questions in a browser."""
    from scenegaze.audit.live import watch_camera, watch_daemon
    from scenegaze.audit.sample import draw_sample
    from scenegaze.audit.session import Session
    from scenegaze.audit.stored import watch_stored
    from scenegaze.formats.answers import read_head_labels
    from scenegaze.local_page.server import PageServer

    config, daemon = _config_and_daemon(args)
    _check_flags(args, config)
    labels = read_head_labels(args.labels) if args.labels else []
    path = _answers_path(args, config)
    with PageServer(ports(args)) as server:
        if args.clip:
            log.info("watching the camera for %g s; its pictures stay in memory", args.clip)
        if daemon:
            watched = watch_daemon(daemon, args.clip)
        elif args.clip:
            watched = watch_camera(config, args.clip, args.new_view)
        else:
            watched = watch_stored(config, 60 * args.minutes, labels, args.new_view)
        sample = draw_sample(watched, config, args.heads, args.visits, labels)
        if labels:
            log.info("%d of the %d labelled heads count", len(sample.labelled), len(labels))
        if watched.trained_on:
            log.info("the people whose heads taught this bundle are left out of the directions")
        session = Session(sample, watched, config, path)
        del watched  # a camera's clip is no longer needed
        server.serve_until_stopped(session.page(), f"answer {len(sample.questions)} questions")
    _log_result(session.result(), path)


def _check_flags(args: Namespace, config: Config) -> None:
    for name, (low, high) in _LIMITS.items():
        value = getattr(args, name)
        require(value is None or low <= value <= high, f"--{name} must be from {low} to {high}")
    require(config.source, "no video or camera was given; name one, or set 'source' in the config")
    if is_live(config.source or ""):
        require(args.clip, "say how many seconds of the camera to audit, as in --clip 180")
        require(not args.labels, "--labels are of stored footage, not of a camera")
    else:
        require(not args.clip, "--clip is for a camera; for stored footage, give --minutes")


def _log_result(result: "AuditResult", path: Path) -> None:
    log.info("%d of %d questions are answered in %s", result.answered, result.questions, path)
    for name, finding, spelled in (
        ("direction error", result.direction_error_deg, "{:.0f}°".format),
        ("watchers' precision", result.precision, "{:.0%}".format),
        ("watchers' recall", result.recall, "{:.0%}".format),
        ("people found", result.found, "{:.0%}".format),
    ):
        if finding:
            figures = map(spelled, (finding.value, finding.low, finding.high))
            log.info("%s: %s (%s to %s)", name, *figures)
