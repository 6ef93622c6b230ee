"""`scenegaze fine`: train, predict and attach."""

import logging
import math
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import cv2

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.outputs import require_writable
from scenegaze.cli.flags import AddCommand, add_force_flag, add_model_dir_flag
from scenegaze.fine.model import FineModel
from scenegaze.formats.bundle import Bundle, load_fine
from scenegaze.vision.downloads import model_folder

log = logging.getLogger(__name__)

_PICTURES = ".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"


def register(add: AddCommand) -> None:
    actions = add("fine", _fine).add_subparsers(required=True, metavar="ACTION")
    train, predict, attach = (
        actions.add_parser(action.__name__[1:], help=action.__doc__, description=action.__doc__)
        for action in (_train, _predict, _attach)
    )
    train.set_defaults(action=_train)
    text = "with the columns image, person, yaw_deg and, if known, pitch_deg"
    train.add_argument("labels", type=Path, metavar="LABELS.csv", help=text)
    text = "a new file, or a scene's bundle to put the model into"
    train.add_argument("--out", type=Path, required=True, metavar="B", help=text)
    train.add_argument("--seed", type=int, default=0)
    train.add_argument("--credit", default="", help="whose pictures these are")
    add_model_dir_flag(train)
    add_force_flag(train)

    predict.set_defaults(action=_predict)
    text = "a CSV file with the column image, and track and t to smooth; a picture; or a video"
    predict.add_argument("faces", type=Path, metavar="FACES", help=text)
    predict.add_argument("--bundle", type=Path, metavar="B", help="default: the shipped model")
    predict.add_argument("--full", action="store_true", help="use every cue and clique")
    predict.add_argument("--density", action="store_true", help="add the chance of each degree")
    text = "how far to look ahead (default: the whole track; 0 is causal)"
    predict.add_argument("--lag", type=float, default=math.inf, metavar="S", help=text)
    predict.add_argument("--fps", type=float, help="a video's true rate")
    add_model_dir_flag(predict)

    attach.set_defaults(action=_attach)
    attach.add_argument("model", type=Path, metavar="MODEL", help="from `fine train`")
    attach.add_argument("bundles", type=Path, nargs="+", metavar="SCENE.gaze")
    add_force_flag(attach)


def _fine(args: Namespace) -> None:
    """Yaw and pitch of near faces, to a few degrees."""
    cv2.setNumThreads(1)  # on pictures this small, OpenCV's threads cost more than they save
    args.action(args)


def _train(args: Namespace) -> None:
    """Learn a fine model from labelled pictures, and print its scores for each person."""
    require(
        all(map(find_spec, ("scipy", "sklearn", "cma", "tqdm"))),
        'this command needs the trainer\'s libraries: pip install ".[trainer]" in its source',
    )
    entry_points(group="scenegaze.fine")["train"].load()(args)


def _predict(args: Namespace) -> None:
    """Estimate the yaw and pitch of the largest face in each picture or frame, as CSV."""
    from scenegaze.base.csv_table import Table, read_table
    from scenegaze.base.limits import FPS_RANGE
    from scenegaze.config.schema import Config
    from scenegaze.fine.faces import FaceFinder
    from scenegaze.fine.predict import Predictor, write_csv
    from scenegaze.sources.opencv_setup import quieten_opencv
    from scenegaze.sources.opening import open_stored

    require(args.lag >= 0, "--lag must be 0 or more seconds")
    slowest, fastest = FPS_RANGE
    require(
        args.fps is None or slowest <= args.fps <= fastest,
        f"--fps must be from {slowest:g} to {fastest:g}",
    )
    with args.faces.open("rb") as file:
        start = file.read(1024)
    model = load_fine(args.bundle) if args.bundle else None
    if args.bundle and not model:
        log.info("%s has no fine model of its own, so the shipped one is used", args.bundle)
    quieten_opencv()
    finder = FaceFinder(model_folder(args.model_dir))
    predictor = Predictor(finder, model or FineModel.shipped(), args.full, args.lag)
    suffix = args.faces.suffix.lower()
    if suffix in _PICTURES:
        table = Table(args.faces, [1], {"image": [args.faces.name]})
        write_csv(["image"], predictor.table(table), args.density)
    elif suffix in (".csv", ".tsv", ".txt") or b"\0" not in start:
        write_csv(["image"], predictor.table(read_table(args.faces, ("image",))), args.density)
    else:
        with closing(open_stored(Config(source=str(args.faces.absolute()), fps=args.fps))) as video:
            write_csv(["frame", "t"], predictor.video(video), args.density)


def _attach(args: Namespace) -> None:
    """Put a fine model into scenes' bundles, for `run` and `push`."""
    model = load_fine(args.model)
    if not model:
        raise ScenegazeError(
            f"{args.model} holds no fine model; name one from `scenegaze fine train` first"
        )
    bundles = {path: Bundle.load(path) for path in args.bundles}
    for path, bundle in bundles.items():
        require_writable(path, "a scene's bundle", lambda _: True, [args.model], args.force)
        require(
            args.force or not bundle.fine or bundle.fine.id == model.id,
            f"{path} holds another fine model, which may be its only copy; give --force to "
            "replace it",
        )
    for path, bundle in bundles.items():
        replace(bundle, fine=model).save(path)
        log.info("%s now holds the fine model of %s", path, args.model)
