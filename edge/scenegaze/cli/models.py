"""The `models` command."""

import itertools
import logging
from argparse import Namespace
from importlib.metadata import entry_points

from scenegaze.base.errors import ScenegazeError
from scenegaze.cli.flags import AddCommand, add_model_dir_flag
from scenegaze.vision import downloads

log = logging.getLogger(__name__)


def register(add: AddCommand) -> None:
    parser = add("models", _models)
    parser.add_argument("action", choices=["fetch"])
    add_model_dir_flag(parser)
    parser.add_argument("--mirror", metavar="URL", help="a folder that serves the same file")


def _models(args: Namespace) -> None:
    """Download the pretrained models that the installed extras need, unless they are there."""
    more = (plugin.load()() for plugin in entry_points(group="scenegaze.models"))
    for model in itertools.chain(downloads.ALL, *more):
        try:
            print(downloads.fetch(model, downloads.model_folder(args.model_dir), args.mirror))
        except ScenegazeError as error:
            if model is downloads.YOLOX_NANO or not args.mirror:
                raise
            log.warning("%s; without it, directions are less exact", error)
