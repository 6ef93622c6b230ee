"""The commands that read stored files: `predict` and `inspect`."""

import sys
from argparse import Namespace
from pathlib import Path

import msgspec

from scenegaze.cli.flags import AddCommand, add_lag_flag
from scenegaze.config.schema import DEFAULT_LAG_S
from scenegaze.formats.archive import load_archive
from scenegaze.formats.bundle import Bundle
from scenegaze.formats.describe import describe
from scenegaze.pipeline.predict import predict, predict_appearance


def register(add: AddCommand) -> None:
    parser = add("predict", _predict)
    parser.add_argument("archive", type=Path, metavar="ARCHIVE", help="a .npz track archive")
    parser.add_argument("--bundle", type=Path, required=True, metavar="B")
    parser.add_argument("--appearance-only", action="store_true", help="judge each crop alone")
    add_lag_flag(parser, DEFAULT_LAG_S)

    add("inspect", _inspect).add_argument("path", type=Path, metavar="PATH")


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
