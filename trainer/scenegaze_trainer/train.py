"""The `train` job: from videos, recordings and archives to a bundle on disk."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from scenegaze.base.errors import require
from scenegaze.base.outputs import require_writable
from scenegaze.formats import recording
from scenegaze.formats.bundle import Bundle
from scenegaze_trainer.data.dataset import MIN_HEADS, Dataset
from scenegaze_trainer.inputs import Inputs
from scenegaze_trainer.jobs.checkpoint import checkpoints, work_folder
from scenegaze_trainer.jobs.workers import Workers, open_workers
from scenegaze_trainer.learn import Learner, Past, TeachersLoseError, combined
from scenegaze_trainer.options import Options as Options
from scenegaze_trainer.recipes.base import Recipe
from scenegaze_trainer.recipes.joint.recipe import JointRecipe
from scenegaze_trainer.recipes.memory import Memory, memory_path, save_with_memory
from scenegaze_trainer.recipes.paper import PaperRecipe
from scenegaze_trainer.replacing import (
    fine_model_in,
    require_bundle_writable,
    require_learned_again,
    require_no_fewer_heads,
)
from scenegaze_trainer.report.page import Findings, is_report, write_report

log = logging.getLogger(__name__)


def train(paths: Sequence[Path], out: Path, options: Options) -> Bundle:
    """Writes the bundle to `out`, which keeps what it held until the new one is whole."""
    _check_paths(paths, out, options)
    inputs = Inputs(paths, options)
    with open_workers(options.scheduler) as workers, work_folder(out) as folder:
        if not options.force:
            require_learned_again(out, lambda: inputs.source_names(folder))
        with logging_redirect_tqdm():
            data, finder = inputs.gather(folder, workers)
            if not options.force and out != options.update:
                require_no_fewer_heads(out, data.heads)
            findings, memory = _learn(data, inputs, options, folder, workers)
        parent = inputs.parent if inputs.memory else None
        fine = parent.fine if parent and parent.fine else fine_model_in(out)
        bundle = replace(findings.bundle, fine=fine, finder=finder)
        if parent:
            bundle = replace(bundle, training=combined([bundle.training, parent.training]))
        save_with_memory(bundle, memory, out)
        if options.report:
            write_report(options.report, replace(findings, bundle=bundle), data)
    return bundle


def _check_paths(paths: Sequence[Path], out: Path, options: Options) -> None:
    for source in paths:
        require(
            source.exists(),
            f"{source} does not exist; give a video, a recording's folder or a .npz archive",
        )
    inputs = [*paths, options.labels]
    require(out.suffix != recording.SUFFIX, f"{out} would pass for a recording; give another name")
    require_bundle_writable(out, inputs, options.force)
    if options.report:
        bundles = [path for path in (out, options.update, options.tests_from) if path]
        inputs += [*bundles, *map(memory_path, bundles)]
        require_writable(options.report, "a training report", is_report, inputs, options.force)


def _learn(
    data: Dataset, inputs: Inputs, options: Options, folder: Path, workers: Workers
) -> tuple[Findings, Memory | None]:
    """With the teachers if they are there and do better, and otherwise from walkers alone."""
    parent, memory = inputs.parent, inputs.memory
    require(data.heads, "the data holds no heads to learn; collect more footage with people")
    log.info("%d heads on %d tracks, %d walking", data.heads, data.tracks, data.walking_heads)
    settings = version("scenegaze"), options.recipe, options.seed, options.priors, inputs.taught
    facts = data.sources, data.heads, data.labels, data.calibration, parent and parent.id
    saved = checkpoints(folder, (*settings, *facts, bool(memory)))

    def recipe(data: Dataset) -> Recipe:
        if options.recipe == "paper":
            return PaperRecipe(data, options.priors, options.seed, workers)
        tests, memories = parent.forest.tests if parent else None, [memory] if memory else []
        return JointRecipe(data, options.priors, options.seed, workers, tests, memories)

    def learner(data: Dataset) -> Learner:
        data.require_enough()
        mass = float(sum(shard.coverage.sum() for shard in data.shards))
        past = Past(parent, memory, mass / (mass + memory.mass)) if parent and memory else None
        how = options.recipe, options.priors, options.seed
        return Learner(data, recipe(data), *how, workers, saved, past)

    if inputs.missing:
        log.warning(
            "learning from walkers alone, which is far less exact on real people, and no finder; "
            "for the teachers, %s",
            inputs.missing,
        )
    if inputs.taught and data.heads >= MIN_HEADS:
        from scenegaze_trainer.teachers.directions import Teaching

        network = parent.head_network if parent and memory else None
        teaching = Teaching(
            data, options.config, options.priors, options.seed, workers, saved, network
        )
        rival = recipe(data) if data.is_enough and not network else None
        try:
            return replace(learner(teaching.data), teaching=teaching, rival=rival).learn()
        except TeachersLoseError:
            log.info("walkers alone teach better here, so the teachers' labels are left out")
    return learner(data).learn()
