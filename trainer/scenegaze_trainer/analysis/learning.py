"""Learns the scene, unless that is done already or cannot be."""

import logging
from collections.abc import Sequence

import msgspec

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.outputs import require_writable
from scenegaze.config.schema import Config
from scenegaze.vision.downloads import YOLOX_NANO, model_folder
from scenegaze_trainer.analysis.folder import BUNDLE_NAME, Folder, Learning, Video
from scenegaze_trainer.extras import has_trainer
from scenegaze_trainer.teachers.installed import what_is_missing

log = logging.getLogger(__name__)

# A judgement: below it, learning would take minutes to fit a handful of people.
_LEAST_FOOTAGE_S = 30.0


def _tools(config: Config, teachers: bool) -> set[str]:
    """What there is to learn with. Learning is done again when it has more, never when less."""
    at_hand = {
        "trainer": has_trainer(),
        "detector": (model_folder(config.model_dir) / YOLOX_NANO.name).exists(),
        "teachers": teachers and not what_is_missing(config),
    }
    return {name for name, is_here in at_hand.items() if is_here}


def _settings(config: Config) -> str:
    """Those under which another bundle is needed. Targets, zones and masks apply as it counts."""
    camera = config.camera.name, config.camera.monochrome
    detector = config.detector == "motion", config.onnx.model, config.onnx.finds
    return msgspec.json.encode([config.fps, config.picture, camera, detector]).decode()


def _is_done(last: Learning, wanted: Learning, has_bundle: bool) -> bool:
    covered = wanted.footage <= last.footage and wanted.tools <= last.tools
    return covered and wanted.settings == last.settings and has_bundle != bool(last.problem)


def learn(
    videos: Sequence[Video], folder: Folder, config: Config, teachers: bool, force: bool
) -> str:
    """Leaves a bundle in the folder, or else returns why it has not."""
    wanted = Learning({video.id for video in videos}, _settings(config), _tools(config, teachers))
    last, has_bundle = folder.ledger.learning, folder.bundle.exists()
    if has_bundle and (last is None or last.problem):  # someone has put it there
        last = wanted
    if last and _is_done(last, wanted, has_bundle):
        if has_bundle:
            log.info("using %s; delete it to learn the scene again", folder.bundle)
        wanted = last
    else:
        require(
            force or not (has_bundle and last) or last.footage <= wanted.footage,
            f"{folder.bundle} was learned from videos that are not given here; give those too, "
            "another folder, or --force to replace it",
        )
        wanted.problem = _train(videos, folder, config, teachers, force)
        if wanted.problem and has_bundle:
            require(force, f"{folder.bundle} cannot be learned again: {wanted.problem}")
            for path in folder.bundle, *folder.path.glob(f"{BUNDLE_NAME}.memory"):
                path.unlink()
    folder.ledger.learning = wanted
    folder.save_ledger()
    return wanted.problem


def _train(
    videos: Sequence[Video], folder: Folder, config: Config, teachers: bool, force: bool
) -> str:
    lengths_s = [video.duration_s for video in videos]
    if all(lengths_s) and sum(lengths_s) < _LEAST_FOOTAGE_S:
        return f"{sum(lengths_s):.0f} s of footage is too short to learn from"
    if not has_trainer():
        return 'learning needs more libraries: pip install ".[teachers]" in its source'
    from scenegaze_trainer.replacing import require_bundle_writable
    from scenegaze_trainer.report.page import is_report
    from scenegaze_trainer.train import Options, train

    paths = [video.path for video in videos]
    options = Options(config, report=folder.training_report, teachers=teachers, force=force)
    require_bundle_writable(folder.bundle, paths, force)
    require_writable(folder.training_report, "a training report", is_report, paths, force)
    log.info("learning the scene; if this is stopped, the same command carries on")
    try:
        train(paths, folder.bundle, options)
    except ScenegazeError as error:  # one that stops counting too will be met again there
        return str(error)
    return ""
