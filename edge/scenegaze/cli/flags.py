"""The flags that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from scenegaze.config.schema import DEFAULT_LAG_S

# Takes a command's name and the function that does it, whose docstring is its help.
AddCommand = Callable[[str, Callable[[Namespace], None]], ArgumentParser]


def add_lag_flag(parser: ArgumentParser, default: float | None) -> None:
    text = f"how far to look ahead (default {DEFAULT_LAG_S}; 0 is causal)"
    parser.add_argument("--lag", dest="lag_s", type=float, default=default, metavar="S", help=text)


def add_model_dir_flag(parser: ArgumentParser) -> None:
    text = "the models' folder (default $SCENEGAZE_MODEL_DIR, or ~/.cache/scenegaze)"
    parser.add_argument("--model-dir", metavar="DIR", help=text)


def add_source_flags(parser: ArgumentParser) -> None:
    text = "a video, a folder of pictures, rtsp://, http://, /dev/videoN, rpicam or argus"
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=text)
    parser.add_argument("--config", type=Path, metavar="TOML", help="settings; flags override them")
    parser.add_argument("--fps", type=float, help="a file's true rate, or a camera's highest")
    parser.add_argument("--threads", type=int, help="for decoding and detection (default 1)")
    parser.add_argument("--detector", choices=["auto", "onnx", "motion"], help="default auto")
    add_model_dir_flag(parser)


def add_force_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace files that are in the way")
