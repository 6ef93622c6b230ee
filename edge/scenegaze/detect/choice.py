"""Which detector to use."""

import logging

from scenegaze.config import Config
from scenegaze.detect.base import Detector
from scenegaze.detect.motion import MotionDetector
from scenegaze.errors import require
from scenegaze.heads import CROP_METHOD, Method
from scenegaze.models import YOLOX_NANO, model_folder

log = logging.getLogger(__name__)


def open_detector(config: Config, earlier: Method | None = None, owner: str = "") -> Detector:
    """`earlier` is how the heads of `owner`, a bundle or a recording, were found. New heads must
    be found the same way, so `auto` follows it and any other choice is refused."""
    kind: str = config.detector
    folder = model_folder(config.model_dir)

    def require_same(same: bool) -> None:
        require(
            same,
            f"{owner} was made with the detector '{earlier and earlier.detector}'; use that one "
            "(see --detector, and [onnx] in the config), or collect into a new folder and train",
        )

    if kind == "auto" and config.onnx.model:
        kind = "onnx"
    if earlier:
        require(
            earlier.crop == CROP_METHOD,
            f"{owner} was made with the crop method '{earlier.crop}', which this release does "
            "not have; upgrade scenegaze",
        )
        used = "motion" if earlier.detector == MotionDetector.name else "onnx"
        require_same(kind in ("auto", used))
        kind = used
    elif kind == "auto" and not (folder / YOLOX_NANO.name).exists():
        log.warning(
            "using the motion detector, which fails in crowds, because %s has no model; "
            "`scenegaze models fetch` downloads one (4 MB)",
            folder,
        )
        kind = "motion"
    if kind == "motion":
        return MotionDetector()
    from scenegaze.detect.yolo import YoloDetector  # onnxruntime is slow to load

    detector = YoloDetector(config.onnx, folder, config.threads)
    require_same(earlier is None or earlier.detector == detector.name)
    return detector
