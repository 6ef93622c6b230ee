"""The workstation's commands. Each loads its libraries only when it runs, so that a board without
the trainer's extras can still list them."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

import msgspec

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import require
from scenegaze.base.outputs import marked, require_writable
from scenegaze.cli.flags import AddCommand, add_force_flag, add_lag_flag, add_model_dir_flag
from scenegaze.cli.run import parse_start_time
from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import DEFAULT_LAG_S, load_config
from scenegaze.formats.bundle import Bundle
from scenegaze.formats.verdict import judge
from scenegaze_trainer.extras import has_trainer

log = logging.getLogger(__name__)


def register(add: AddCommand) -> None:
    parser = add("analyze", _analyze)
    text = "videos or folders of clips, all from one camera"
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO", help=text)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the results")
    parser.add_argument("--config", type=Path, metavar="TOML", help="default: DIR/scene.toml")
    parser.add_argument("--bundle", metavar="B", help="one to use, in place of learning")
    parser.add_argument("--fps", type=float, help="the videos' true rate")
    parser.add_argument("--start-time", metavar="TIME", help="when the video began, in ISO 8601")
    parser.add_argument("--threads", type=int, help="for decoding and detection (default 1)")
    text = "draw no video, which is quicker"
    parser.add_argument("--no-overlay", dest="overlay", action="store_false", help=text)
    _add_teachers_flag(parser)
    add_model_dir_flag(parser)
    add_force_flag(parser)

    parser = add("demo", _demo)
    parser.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR")
    add_force_flag(parser)

    parser = add("train", _train)
    parser.add_argument(
        "data", type=Path, nargs="+", metavar="DATA", help="videos, folders, recordings or archives"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="B.gaze")
    parser.add_argument("--recipe", choices=["joint", "paper"], default="joint")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", type=Path, metavar="TOML", help="the camera's settings")
    parser.add_argument("--fps", type=float, help="the videos' true rate")
    parser.add_argument("--labels", type=Path, metavar="CSV", help="from `audit`, or your own")
    _add_teachers_flag(parser)
    add_model_dir_flag(parser)
    add_force_flag(parser)
    parser.add_argument("--priors", type=Path, metavar="JSON", help="from `scenegaze priors`")
    parser.add_argument("--report", type=Path, metavar="PAGE.html", help="it shows some heads")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to work on")
    parent = parser.add_mutually_exclusive_group()
    parent.add_argument("--update", type=Path, metavar="OLD.gaze", help="add to what it learned")
    parent.add_argument("--tests-from", type=Path, metavar="OTHER.gaze", help="so that they merge")

    parser = add("merge", _merge)
    parser.add_argument("bundles", type=Path, nargs="+", metavar="B.gaze")
    parser.add_argument("--out", type=Path, required=True, metavar="POOLED.gaze")
    parser.add_argument("--priors", type=Path, metavar="JSON", help="if they were trained with any")
    add_force_flag(parser)

    parser = add("eval", _eval)
    parser.add_argument("data", type=Path, metavar="DATA", help="a recording or a track archive")
    parser.add_argument("--bundle", type=Path, required=True, metavar="B")
    add_lag_flag(parser, DEFAULT_LAG_S)

    parser = add("priors", _priors)
    parser.add_argument("labels", type=Path, metavar="LABELS.csv")
    parser.add_argument("--fps", type=float, help="if the file counts frames, not seconds")
    parser.add_argument("--out", type=Path, metavar="JSON", help="default: standard output")
    parser.add_argument("--credit", default="", help="whose labels these are")
    add_force_flag(parser)


def _add_teachers_flag(parser: ArgumentParser) -> None:
    text = "learn from walkers alone, which is quicker"
    parser.add_argument("--no-teachers", dest="teachers", action="store_false", help=text)


def _require_extras() -> None:
    require(
        has_trainer(),
        'this command needs the trainer\'s libraries: pip install ".[trainer]" in its source',
    )


def _analyze(args: Namespace) -> None:
    """Do the whole job on a video: learn the scene, count, draw and report."""
    from scenegaze_trainer.analysis.analyze import Request, analyze

    start_time = parse_start_time(args.start_time)
    request = Request(args.config, vars(args), start_time, args.teachers, args.overlay, args.force)
    print(analyze(args.videos, args.out, request))


def _demo(args: Namespace) -> None:
    """Do the whole job on a simulated street."""
    _require_extras()
    from scenegaze_trainer.demo import demo

    print(demo(args.out, force=args.force))


def _train(args: Namespace) -> None:
    """Learn a scene's bundle, without labels."""
    _require_extras()
    from scenegaze_trainer.train import Options, train

    require(0 <= args.seed < 1 << 63, "--seed must be 0 or more, and fit in 63 bits")
    for path in args.out, args.report:
        if path:
            require_writable(path, "the output", bool, (args.config, args.priors), True)
    options = Options(
        load_config(args.config, vars(args)),
        *(args.recipe, args.seed, Priors.load(args.priors), args.update, args.tests_from),
        scheduler=args.scheduler,
        report=args.report,
        labels=args.labels,
        teachers=args.teachers,
        force=args.force,
    )
    bundle = train(args.data, args.out, options)
    log.info("wrote %s (%d kB)", args.out, args.out.stat().st_size // 1000)
    print(judge(bundle))


def _merge(args: Namespace) -> None:
    """Pool bundles that share their tests."""
    _require_extras()
    from scenegaze_trainer.merge import merge

    bundle = merge(args.bundles, args.out, Priors.load(args.priors), args.force)
    log.info("wrote %s, from %d tracks", args.out, bundle.training.tracks)


def _eval(args: Namespace) -> None:
    """Print a bundle's errors beside the walking-direction baseline."""
    _require_extras()
    from scenegaze_trainer.validation.evaluate import evaluate

    print(evaluate(args.data, Bundle.load(args.bundle), args.lag_s))


def _priors(args: Namespace) -> None:
    """Refit the behaviour priors to your own labelled tracks."""
    _require_extras()
    from scenegaze_trainer.chain.fit_priors import fit_priors, read_stretches

    require(args.fps is None or 0 < args.fps < 1e4, "--fps must be a positive number")
    if args.out:
        require_writable(args.out, "priors", marked(b'"offset_weights"'), [args.labels], args.force)
    priors = fit_priors(read_stretches(args.labels, args.fps), args.credit)
    text = msgspec.json.format(msgspec.json.encode(priors)) + b"\n"
    if args.out:
        write_atomically(args.out, text)
    else:
        print(text.decode(), end="")
