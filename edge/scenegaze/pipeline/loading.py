"""What a pipeline runs with. It is slow to load, so a daemon loads the next beside the last."""

import logging
from dataclasses import dataclass
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.config import paths
from scenegaze.config.schema import Config
from scenegaze.fine.model import FineModel
from scenegaze.formats.bundle import Bundle, load_model
from scenegaze.view.bundle_match import CameraFacts, require_match
from scenegaze.vision.detect.choice import open_detector
from scenegaze.vision.detect.scene import CheckedFinder, with_finder
from scenegaze.vision.detector import Detector
from scenegaze.vision.downloads import MOVENET, YOLOX_NANO, model_folder
from scenegaze.vision.heads import Method
from scenegaze.vision.keypoints import KeypointModel

log = logging.getLogger(__name__)

DETECTOR_KEYS = "detector", "onnx", "model_dir", "threads", "keypoints"  # a change loads it anew


@dataclass(frozen=True, eq=False)
class LoadedModels:
    """`problem` is why the bundle that should be running is not. `fine` is the user's own fine
    model, from the bundle or given in its place. `detector` is the general one, which `finder`
    replaces if the bundle has one for this view."""

    config: Config
    path: Path | None
    bundle: Bundle | None
    bundle_id: str | None
    detector: Detector
    problem: str = ""
    fine: FineModel | None = None
    keypoints: KeypointModel | None = None
    finder: CheckedFinder | None = None


def load_models(
    config: Config, new_view: bool = False, last: LoadedModels | None = None
) -> LoadedModels:
    """Keeps the detector of `last` if it would be the same, so that nobody's track is lost."""
    path = paths.bundle_path(config)
    return _load(
        config, path if config.bundle or (path and path.exists()) else None, new_view, last
    )


def load_models_with(config: Config, bundle: Bundle) -> LoadedModels:
    """For a bundle that is open already. The config's own is not read."""
    return _assemble(config, bundle, Path("the bundle"), False, None)


def load_first_models(config: Config, new_view: bool) -> LoadedModels:
    """Falls back on the last good bundle. A service then falls back on none, because it must be
    up for another to be pushed."""
    try:
        return load_models(config, new_view)
    except (ScenegazeError, OSError) as error:
        problem, path = describe_error(error), paths.bundle_path(config)
        spares: list[Path | None] = (
            [paths.undo_path(path), paths.previous_path(path)] if path else []
        )
        for spare in spares + [None] * (not config.bundle):
            try:
                loaded = _load(config, spare, new_view, None, problem)
            except (ScenegazeError, OSError):
                continue
            log.warning("%s; running with %s instead", problem, spare or "no bundle")
            return loaded
        raise


def _load(
    config: Config, path: Path | None, new_view: bool, last: LoadedModels | None, problem: str = ""
) -> LoadedModels:
    return _assemble(config, load_model(path) if path else None, path, new_view, last, problem)


def _assemble(
    config: Config,
    model: Bundle | FineModel | None,
    path: Path | None,
    new_view: bool,
    last: LoadedModels | None,
    problem: str = "",
) -> LoadedModels:
    bundle, fine = (model, model.fine) if isinstance(model, Bundle) else (None, model)
    if bundle and not new_view:
        require_match(bundle.view, CameraFacts(config.camera.name), path)
    method = bundle.method if bundle else None
    if last and config.differs(last.config, *DETECTOR_KEYS):
        last = None
    if last and method in (None, Method(last.detector.name)):
        detector = last.detector
    else:
        detector = open_detector(config, method, str(path))
    bundle_id, keypoints, finder = model.id if model else None, None, None
    if not (bundle and bundle.head_network):
        keypoints = (last and last.keypoints) or _open_keypoints(config)
    if last and last.finder and last.bundle_id == bundle_id:
        finder = last.finder
    elif bundle and not new_view:
        finder = with_finder(detector, bundle.finder, config.threads)
    return LoadedModels(config, path, bundle, bundle_id, detector, problem, fine, keypoints, finder)


def _open_keypoints(config: Config) -> KeypointModel | None:
    folder = model_folder(config.model_dir)
    if not config.keypoints.calls_per_s:
        return None
    if config.keypoints.model or (folder / MOVENET.name).exists():
        return KeypointModel(config.keypoints, folder)
    if (folder / YOLOX_NANO.name).exists():  # otherwise the detector has said so
        log.warning("%s has no keypoint model; run `scenegaze models fetch`", folder)
    return None
