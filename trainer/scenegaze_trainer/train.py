"""From data to a bundle: learn without some tracks, judge by them, then learn from all."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import CameraConfig
from scenegaze.fine.model import FineModel
from scenegaze.formats import recording
from scenegaze.formats.bundle import Bundle, Training, load_fine
from scenegaze.geometry.camera import LIMITS
from scenegaze_trainer.data.dataset import Dataset, survey
from scenegaze_trainer.jobs.checkpoint import Checkpoints, checkpoints, work_folder
from scenegaze_trainer.jobs.workers import Workers, open_workers
from scenegaze_trainer.recipes.base import Fit, Recipe
from scenegaze_trainer.recipes.joint.recipe import JointRecipe
from scenegaze_trainer.recipes.memory import Memory, load_memory, memory_path, save_memory
from scenegaze_trainer.recipes.paper import PaperRecipe
from scenegaze_trainer.report.page import Findings, write_report
from scenegaze_trainer.validation import heldout
from scenegaze_trainer.validation.heldout import HeldOut, Score

log = logging.getLogger(__name__)

DIRECTIONS = (
    *("toward the camera", "toward it and to the right", "to the right", "away and to the right"),
    *("away from the camera", "away and to the left", "to the left", "toward it and to the left"),
)
_ENOUGH_HELD_OUT = 100  # walkers; folds are held out in turn until there are this many


@dataclass(frozen=True)
class Options:
    recipe: str = "joint"
    seed: int = 0
    priors: Priors = field(default_factory=Priors.load)
    camera: CameraConfig = field(default_factory=CameraConfig)
    update: Path | None = None
    tests_from: Path | None = None
    scheduler: str | None = None
    report: Path | None = None


def train(paths: Sequence[Path], out: Path, options: Options) -> Bundle:
    """Writes the bundle to `out`, which keeps what it held until the new one is whole."""
    _check_paths(paths, out, options)
    parent_path = options.update or options.tests_from
    parent = Bundle.load(parent_path) if parent_path else None
    if parent:
        require(
            options.recipe == parent.training.recipe == "joint",
            f"--update and --tests-from need the default recipe, for {parent_path} as well",
        )
    fine = parent.fine if parent and options.update and parent.fine else fine_model_in(out)
    past = [load_memory(parent, options.update)] if parent and options.update else []
    with open_workers(options.scheduler) as workers, work_folder(out) as folder:
        data = survey(paths, folder, options.camera, past[0].sources if past else ())
        require(data.heads or not past, f"{options.update} has learned all of this data already")
        data.require_enough()
        if parent and past:
            _inherit(data, parent, str(options.update))
        log.info("%d heads on %d tracks, %d walking", data.heads, data.tracks, data.walking_heads)
        recipe: Recipe = PaperRecipe(data, options.priors, options.seed, workers)
        if options.recipe == "joint":
            tests = parent.forest.tests if parent else None
            recipe = JointRecipe(data, options.priors, options.seed, workers, tests, past)
        settings = version("scenegaze"), options.recipe, options.seed, options.priors, data.sources
        saved = checkpoints(folder, (*settings, data.calibration, parent and parent.id, len(past)))
        with logging_redirect_tqdm():
            findings, memory = _learn(data, recipe, past, options, workers, saved)
        bundle = replace(findings.bundle, fine=fine)
        if parent and past:
            bundle = replace(bundle, training=combined([bundle.training, parent.training]))
        bundle.save(out)  # first: a memory must never claim data that its bundle has not learned
        if memory:
            save_memory(memory, bundle, out)
        else:
            memory_path(out).unlink(missing_ok=True)
        if options.report:
            write_report(options.report, replace(findings, bundle=bundle), data)
    return bundle


def fine_model_in(out: Path) -> FineModel | None:
    """A fine model is learned from other data, so it outlasts the bundle that is written over."""
    try:
        return load_fine(out)
    except (ScenegazeError, OSError):
        return None


def _check_paths(paths: Sequence[Path], out: Path, options: Options) -> None:
    for source in paths:
        require(
            source.exists(), f"{source} does not exist; give a recording's folder or a .npz archive"
        )
    parents = [path for path in (options.update, options.tests_from) if path]
    bundles = [file for path in (out, *parents) for file in (path, memory_path(path))]
    for path, taken in ((out, paths), (options.report, [*paths, *bundles])):
        if path:
            require(not path.is_dir(), f"{path} is a folder; give a file's name")
            require(
                path.suffix != recording.SUFFIX and path.resolve() not in map(Path.resolve, taken),
                f"writing {path} would overwrite training data or a bundle; give another name",
            )


def _inherit(data: Dataset, parent: Bundle, name: str) -> None:
    """An update keeps what the new data cannot tell, and the better calibration of one view."""
    require(
        data.method is None or parent.method in (None, data.method),
        f"{name} was made with {parent.method}, and this recording with {data.method}; collect "
        "with the same detector, or train without --update",
    )
    data.method = data.method or parent.method
    if data.view is None or data.calibration is None:
        data.view, data.calibration = parent.view, parent.calibration
    elif parent.view and parent.calibration and parent.view.shows(data.view):
        new = data.calibration
        given = {name: getattr(new.camera, name) for name in LIMITS.keys() - new.sd.keys()}
        same_given = parent.calibration.agrees_with(given)
        if same_given and parent.calibration.samples > data.calibration.samples:
            data.calibration = parent.calibration


def combined(parts: Sequence[Training]) -> Training:
    """The first, with the amounts of data added up."""
    tracks, heads, walking = np.sum(
        [(p.tracks, p.heads, p.walking_heads) for p in parts], 0
    ).tolist()
    return replace(parts[0], tracks=tracks, heads=heads, walking_heads=walking)


def _folds_to_hold_out(data: Dataset) -> list[int]:
    folds = np.flatnonzero(data.walkers)
    return folds[: 1 + np.searchsorted(np.cumsum(data.walkers[folds]), _ENOUGH_HELD_OUT)].tolist()


def _learn(
    data: Dataset,
    recipe: Recipe,
    past: list[Memory],
    options: Options,
    workers: Workers,
    saved: Checkpoints,
) -> tuple[Findings, Memory | None]:
    folds = _folds_to_hold_out(data)
    with tqdm(total=len(folds) + 1, desc="Learning", unit="fit") as progress:
        parts = []
        for fold in folds:
            trial = saved.stage(f"fold-{fold}", Fit, lambda: recipe.fit(fold, None, None))  # noqa: B023
            parts.append(heldout.observe_fold(data.shards, fold, trial.forests, workers))
            progress.update()
        held = heldout.join(parts)
        scores = heldout.score_rounds(held, trial.chain, options.priors)
        best = heldout.best_round(scores, held)
        constant_deg = heldout.best_constant_deg(held.walk_deg)
        _judge(held, scores[best], constant_deg)
        fit = recipe.fit(None, best + 1, trial.forests[0])
        progress.update()
    gain = scores[best].gain
    log_like = held.log_like[best] * np.float32(gain)
    chain = recipe.tune(fit, held, log_like, gain)
    facing = sum((np.array(memory.walkers_facing) for memory in past), data.walkers_facing)
    thin = heldout.thin_directions(facing, mirrored=options.recipe == "joint")
    missing = np.array(DIRECTIONS)[thin].tolist()
    if missing:
        log.warning(
            "hardly anyone walked %s, so confidence is lowered; add footage of people who do",
            ", or ".join(missing),
        )
    doubt = heldout.fit_blur(held, log_like, chain, options.priors, spreads=False)
    training = Training(
        recipe=options.recipe,
        seed=options.seed,
        tracks=data.tracks,
        heads=data.heads,
        walking_heads=data.walking_heads,
        rounds=best + 1,
        gain=gain,
        held_out_deg=round(scores[best].error_deg, 1),
        constant_deg=round(constant_deg, 1),
    )
    forest = replace(fit.forests[-1], scale=fit.forests[-1].scale * gain)
    chain = heldout.with_blur(chain, doubt, thin, int(facing.sum()))
    bundle = Bundle(forest, chain, training, data.method, data.view, data.calibration)
    return Findings(bundle, scores, held.rows, log_like, missing), fit.memory


def _judge(held: HeldOut, score: Score, constant_deg: float) -> None:
    figures = (
        f"on {len(np.unique(held.rows['track']))} held-out walkers, appearance alone is "
        f"{score.error_deg:.1f}° from the walking direction, and the best constant "
        f"{constant_deg:.1f}°"
    )
    require(
        score.error_deg < constant_deg,
        f"nothing was learned: {figures}; add footage of people walking in different directions, "
        "with their heads in view and at least 12 pixels tall",
    )
    log.info("%s", figures)
