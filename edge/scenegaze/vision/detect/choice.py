"""Which detector to use."""

import logging

from scenegaze.base.errors import require
from scenegaze.config.schema import Config
from scenegaze.vision.detect.motion import MotionDetector
from scenegaze.vision.detector import Detector
from scenegaze.vision.downloads import YOLOX_NANO, model_folder
from scenegaze.vision.heads import CROP_METHOD, Method

log = logging.getLogger(__name__)


def require_method(earlier: Method | None, detector: str, owner: str) -> None:
    """`earlier` is how the heads of `owner`, a bundle or a recording, were found. New heads must
    be found the same way."""
    if earlier:
        require(
            earlier.crop == CROP_METHOD,
            f"{owner} was made with the crop method '{earlier.crop}', which this release does "
            "not have; upgrade scenegaze",
        )
        require(
            earlier.detector == detector,
            f"{owner} was made with the detector '{earlier.detector}'; use that one (see "
            "--detector, and [onnx] in the config), or record into an empty folder and train",
        )


def open_detector(config: Config, earlier: Method | None = None, owner: str = "") -> Detector:
    """`auto` follows `earlier`, and any other choice must agree with it."""
    folder = model_folder(config.model_dir)
    kind: str = "onnx" if config.detector == "auto" and config.onnx.model else config.detector
    if earlier:
        used = "motion" if earlier.detector == MotionDetector.name else "onnx"
        # Before a model is sought, whose absence would be the wrong complaint.
        require_method(earlier, earlier.detector if kind in ("auto", used) else kind, owner)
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
    from scenegaze.vision.detect.yolo import YoloDetector  # onnxruntime is slow to load

    detector = YoloDetector(config.onnx, folder, config.threads)
    log.info("detecting with %s on the %s provider", detector.name, detector.provider)
    require_method(earlier, detector.name, owner)
    return detector
