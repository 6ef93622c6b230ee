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
from scenegaze.vision.detector import Detector
from scenegaze.vision.heads import Method

log = logging.getLogger(__name__)

DETECTOR_KEYS = "detector", "onnx", "model_dir", "threads", "keypoints"  # a change loads it anew


@dataclass(frozen=True, eq=False)
class LoadedModels:
    """`problem` is why the bundle that should be running is not. `fine` is the user's own fine
    model, from the bundle or given in its place."""

    config: Config
    path: Path | None
    bundle: Bundle | None
    bundle_id: str | None
    detector: Detector
    problem: str = ""
    fine: FineModel | None = None


def load_models(
    config: Config, new_view: bool = False, last: LoadedModels | None = None
) -> LoadedModels:
    """Keeps the detector of `last` if it would be the same, so that nobody's track is lost."""
    path = paths.bundle_path(config)
    return _load(
        config, path if config.bundle or (path and path.exists()) else None, new_view, last
    )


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
    model = load_model(path) if path else None
    bundle, fine = (model, model.fine) if isinstance(model, Bundle) else (None, model)
    if bundle and not new_view:
        require_match(bundle.view, CameraFacts(config.camera.name), path)
    method = bundle.method if bundle else None
    if (
        last
        and not config.differs(last.config, *DETECTOR_KEYS)
        and method in (None, Method(last.detector.name))
    ):
        detector = last.detector
    else:
        detector = open_detector(config, method, str(path))
    return LoadedModels(config, path, bundle, model.id if model else None, detector, problem, fine)
