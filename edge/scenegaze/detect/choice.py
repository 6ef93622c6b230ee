"""Which detector to use."""

import logging

from scenegaze.config import Config
from scenegaze.detect.base import Detector
from scenegaze.detect.motion import MotionDetector
from scenegaze.errors import require
from scenegaze.heads import CROP_METHOD, Method
from scenegaze.models import YOLOX_NANO, model_folder

log = logging.getLogger(__name__)

_KINDS = {"motion": "motion", "yolox-nano": "onnx"}


def open_detector(config: Config, earlier: Method | None = None, owner: str = "") -> Detector:
    """`earlier` is how the heads of `owner`, a bundle or a recording, were found. New heads must
    be found the same way, so `auto` follows it and any other choice is refused."""
    kind: str = config.detector
    folder = model_folder(config.model_dir)
    if earlier:
        require(
            earlier.detector in _KINDS and earlier.crop == CROP_METHOD,
            f"{owner} was made with the detector '{earlier.detector}' and the crop method "
            f"'{earlier.crop}', which this release does not have; upgrade scenegaze",
        )
        require(
            kind in ("auto", _KINDS[earlier.detector]),
            f"{owner} was made with the {earlier.detector} detector; leave out --detector {kind}, "
            "or collect into a new folder with it and train again",
        )
        kind = _KINDS[earlier.detector]
    elif kind == "auto" and not (folder / YOLOX_NANO.name).exists():
        log.warning(
            "using the motion detector, because %s has no model; `scenegaze models fetch` "
            "downloads the more accurate one (4 MB)",
            folder,
        )
        kind = "motion"
    if kind == "motion":
        return MotionDetector()
    from scenegaze.detect.yolox import YoloxDetector  # onnxruntime is slow to load

    return YoloxDetector(YOLOX_NANO.read(folder), config.threads)
