"""The board's commands: their flags, and the little that joins them to the library."""

import logging
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

import cv2
import msgspec
import numpy as np

from scenegaze import models
from scenegaze.archive import load_archive
from scenegaze.bundle import Bundle
from scenegaze.camera import SUPPORTED
from scenegaze.collect import collect
from scenegaze.config import Config, load_config
from scenegaze.errors import ScenegazeError, require
from scenegaze.estimator import DEFAULT_LAG_S
from scenegaze.inspection import describe
from scenegaze.overlay import OverlayVideo
from scenegaze.pipeline import Pipeline
from scenegaze.predict import predict, predict_appearance
from scenegaze.records import json_line
from scenegaze.sources.video import VideoFile

log = logging.getLogger(__name__)

# Takes a command's name and the function that does it, whose docstring is its help.
AddCommand = Callable[[str, Callable[[Namespace], None]], ArgumentParser]

_PROGRESS_S = 10.0


def register(add: AddCommand) -> None:
    parser = add("run", _run)
    _add_source_flags(parser)
    parser.add_argument("--bundle", metavar="B", help="a trained bundle; without one, walkers only")
    parser.add_argument("--overlay", type=Path, metavar="OUT.mp4", help="also draw the result")
    add_lag_flag(parser, None)
    parser.add_argument(
        "--new-view", action="store_true", help="use a bundle from another view, and recalibrate"
    )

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
    _add_model_dir_flag(parser)
    parser.add_argument("--mirror", metavar="URL", help="a folder that serves the same file")


def add_lag_flag(parser: ArgumentParser, default: float | None) -> None:
    text = f"how far to look ahead (default {DEFAULT_LAG_S}; 0 is causal)"
    parser.add_argument("--lag", dest="lag_s", type=float, default=default, metavar="S", help=text)


def _add_model_dir_flag(parser: ArgumentParser) -> None:
    text = "the models' folder (default $SCENEGAZE_MODEL_DIR, or ~/.cache/scenegaze)"
    parser.add_argument("--model-dir", metavar="DIR", help=text)


def _add_source_flags(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="a video from a fixed camera")
    parser.add_argument("--config", type=Path, metavar="TOML", help="settings; flags override them")
    parser.add_argument("--fps", type=float, help="the true frame rate, if the file's is wrong")
    parser.add_argument("--threads", type=int, help="for decoding and detection (default 1)")
    parser.add_argument("--detector", choices=["auto", "onnx", "motion"], help="default auto")
    _add_model_dir_flag(parser)


def _open_source(args: Namespace) -> tuple[Config, VideoFile]:
    config = load_config(args.config, vars(args))
    if not config.source:
        raise ScenegazeError("no video was given; name one, or set 'source' in the config")
    cv2.setNumThreads(1)  # on pictures this small, OpenCV's threads cost more than they save
    return config, VideoFile(Path(config.source), config.fps, config.threads)


def _until_stopped(video: VideoFile) -> Iterator[tuple[float, np.ndarray]]:
    """Ctrl-C and SIGTERM end the input, so that what is pending is still written."""
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stops.append(number))
    reported_at = time.monotonic()
    for count, frame in enumerate(video):
        if stops:
            log.info("stopped after %d frames", count)
            return
        if time.monotonic() - reported_at > _PROGRESS_S:
            reported_at = time.monotonic()
            log.info("frame %d of %s", count, video.frames or "an unknown number")
        yield frame


def _run(args: Namespace) -> None:
    """Stream where each person is looking, as JSON Lines."""
    config, video = _open_source(args)
    require(
        not (args.overlay and args.overlay.exists() and args.overlay.samefile(video.path)),
        f"{args.overlay} is the source; give the overlay another name",
    )
    pipeline = Pipeline(config, video.size, args.new_view)
    with OverlayVideo(args.overlay, video.fps) if args.overlay else nullcontext() as overlay:
        for record, frame in pipeline.run(_until_stopped(video), keep_frames=bool(overlay)):
            if overlay:
                overlay.write(frame, record)
            sys.stdout.buffer.write(json_line(record))
            sys.stdout.buffer.flush()


def _collect(args: Namespace) -> None:
    """Record tracks and head crops to train on."""
    config, video = _open_source(args)
    tally = collect(_until_stopped(video), video.size, args.out, config)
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
    """Download the person detector. No other command uses the network."""
    print(models.fetch(models.YOLOX_NANO, models.model_folder(args.model_dir), args.mirror))
