"""Pools what several sites have learned, into a bundle that a new camera can start from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from scenegaze.base.errors import require
from scenegaze.coarse.priors import Priors
from scenegaze.formats.bundle import Bundle
from scenegaze_trainer.learn import combined
from scenegaze_trainer.recipes.joint.recipe import fit_forests
from scenegaze_trainer.recipes.memory import load_memory, save_with_memory
from scenegaze_trainer.replacing import (
    fine_model_in,
    require_bundle_writable,
    require_learned_again,
)


def merge(
    paths: Sequence[Path], out: Path, priors: Priors, force: bool = False, seed: int = 0
) -> Bundle:
    """There are no tracks to hold out, so the round, the temperature, the chain and any head
    network are those of the site with the most footage. The result belongs to no view."""
    require(len(paths) > 1, "merge needs at least two bundles")
    require_bundle_writable(out, paths, force)
    bundles = [Bundle.load(path) for path in paths]
    for path, bundle in zip(paths, bundles, strict=True):
        require(
            np.array_equal(bundle.forest.tests, bundles[0].forest.tests),
            f"{path} and {paths[0]} have different tests; train it with --tests-from {paths[0]}",
        )
    methods = {bundle.method for bundle in bundles} - {None}
    require(
        len(methods) < 2, "the bundles were made with different detectors; merge like with like"
    )
    memories = [load_memory(bundle, path) for path, bundle in zip(paths, bundles, strict=True)]
    sources = [source for memory in memories for source in memory.sources]
    require(
        len(set(sources)) == len(sources),
        "some of these bundles learned from the same data; leave out the older one",
    )
    if not force:
        require_learned_again(out, lambda: sources)
    lead = bundles.pop(int(np.argmax([memory.mass for memory in memories])))
    training = combined([bundle.training for bundle in (lead, *bundles)])
    forests, memory = fit_forests(memories, lead.forest.tests, priors, training.rounds, [seed])
    merged = Bundle(
        replace(forests[-1], scale=forests[-1].scale * training.gain),
        lead.chain,
        replace(training, seed=seed, held_out_deg=None, constant_deg=None, site=None),
        next(iter(methods), None),
        fine=next((b.fine for b in (lead, *bundles) if b.fine), None) or fine_model_in(out),
        head_network=lead.head_network,
    )
    save_with_memory(merged, memory, out)
    return merged
