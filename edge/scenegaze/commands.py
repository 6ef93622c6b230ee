"""The board's commands: their flags, and the little that joins them to the library."""

import logging
import math
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import datetime
from functools import cache, partial
from pathlib import Path

import msgspec

from scenegaze import models
from scenegaze.archive import load_archive
from scenegaze.bundle import Bundle
from scenegaze.camera import SUPPORTED
from scenegaze.config import Config, load_config
from scenegaze.errors import ScenegazeError, require
from scenegaze.estimator import DEFAULT_LAG_S
from scenegaze.inspection import describe
from scenegaze.predict import predict, predict_appearance

log = logging.getLogger(__name__)

# Takes a command's name and the function that does it, whose docstring is its help.
AddCommand = Callable[[str, Callable[[Namespace], None]], ArgumentParser]

_OVERLAY_FPS = 15.0  # for a camera whose rate the config does not give


def register(add: AddCommand) -> None:
    parser = add("run", _run)
    _add_source_flags(parser)
    parser.add_argument("--bundle", metavar="B", help="a trained bundle; without one, walkers only")
    parser.add_argument("--overlay", type=Path, metavar="OUT.mp4", help="also draw the result")
    add_lag_flag(parser, None)
    parser.add_argument(
        "--new-view", action="store_true", help="use a bundle from another view, and recalibrate"
    )
    parser.add_argument("--start-time", metavar="TIME", help="when a file began, in ISO 8601")

    parser = add("collect", _collect)
    _add_source_flags(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a folder to add to")

    parser = add("predict", _predict)
    parser.add_argument("archive", type=Path, metavar="ARCHIVE", help="a .npz track archive")
    parser.add_argument("--bundle", type=Path, required=True, metavar="B")
    parser.add_argument("--appearance-only", action="store_true", help="judge each crop alone")
    add_lag_flag(parser, DEFAULT_LAG_S)

    add("inspect", _inspect).add_argument("path", type=Path, metavar="PATH")

    parser = add("models", _models)
    parser.add_argument("action", choices=["fetch"])
    add_model_dir_flag(parser)
    parser.add_argument("--mirror", metavar="URL", help="a folder that serves the same file")


def add_lag_flag(parser: ArgumentParser, default: float | None) -> None:
    text = f"how far to look ahead (default {DEFAULT_LAG_S}; 0 is causal)"
    parser.add_argument("--lag", dest="lag_s", type=float, default=default, metavar="S", help=text)


def add_model_dir_flag(parser: ArgumentParser) -> None:
    text = "the models' folder (default $SCENEGAZE_MODEL_DIR, or ~/.cache/scenegaze)"
    parser.add_argument("--model-dir", metavar="DIR", help=text)


def _add_source_flags(parser: ArgumentParser) -> None:
    text = "a video, a folder of pictures, rtsp://, http://, /dev/videoN, rpicam or argus"
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=text)
    parser.add_argument("--config", type=Path, metavar="TOML", help="settings; flags override them")
    parser.add_argument("--fps", type=float, help="a file's true rate, or a camera's highest")
    parser.add_argument("--threads", type=int, help="for decoding and detection (default 1)")
    parser.add_argument("--detector", choices=["auto", "onnx", "motion"], help="default auto")
    add_model_dir_flag(parser)


def _start_time(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        return datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
    except ValueError:
        raise ScenegazeError(
            f"--start-time {text!r} is not a time; write it like 2027-03-01T09:30:00+01:00"
        ) from None


def _run(args: Namespace) -> None:
    """Stream where each person is looking, and who looked at what."""
    from scenegaze.daemon.service import started
    from scenegaze.overlay import OverlayVideo
    from scenegaze.sources.reading import stop_on_signals

    stopped, start_time = stop_on_signals(), _start_time(args.start_time)
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115 - closed from the start
    read: Callable[[], Config] = partial(load_config, args.config, vars(args))
    if args.config and not args.config.is_file():  # a pipe can be read only once
        read = cache(read)
    with started(read, args.config, start_time, args.new_view) as loop, ExitStack() as stack:
        if args.overlay:
            source = Path(loop.config.source or "")
            require(
                not (args.overlay.exists() and source.exists() and args.overlay.samefile(source)),
                f"{args.overlay} is the source; give the overlay another name",
            )
            video = stack.enter_context(OverlayVideo(args.overlay, loop.source.fps or _OVERLAY_FPS))
            loop.pictures_until = math.inf
            loop.viewers.append(lambda m: video.write(m, loop.config, loop.audience.looking))
        loop.run(stopped)


def _collect(args: Namespace) -> None:
    """Record tracks and head crops to train on."""
    from scenegaze.collect import collect
    from scenegaze.sources.choice import open_source
    from scenegaze.sources.reading import frames_until, stop_on_signals

    stopped, config = stop_on_signals(), load_config(args.config, vars(args))
    with closing(open_source(config)) as source:
        tally = collect(frames_until(lambda: source, stopped, {}), args.out, config)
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


def _predict(args: Namespace) -> None:
    """Estimate a direction for each row of a track archive, as CSV."""
    bundle, tracks = Bundle.load(args.bundle), load_archive(args.archive)
    if args.appearance_only:
        estimates = predict_appearance(tracks.heads, bundle)
    else:
        estimates = predict(tracks, bundle, args.lag_s)
    print("track,t,yaw_deg,confidence,interval_deg")
    rows = zip(tracks.track.tolist(), tracks.t.tolist(), *estimates.T.tolist(), strict=True)
    sys.stdout.writelines("{},{},{:.2f},{:.4f},{:.2f}\n".format(*row) for row in rows)


def _inspect(args: Namespace) -> None:
    """Describe a bundle, a recording or a track archive, as JSON."""
    print(msgspec.json.format(msgspec.json.encode(describe(args.path))).decode())


def _models(args: Namespace) -> None:
    """Download the detectors of people and faces."""
    for model in models.ALL:
        try:
            print(models.fetch(model, models.model_folder(args.model_dir), args.mirror))
        except ScenegazeError as error:
            if model is not models.YUNET or not args.mirror:
                raise
            log.warning("%s; without it, near faces get no fine yaw", error)
