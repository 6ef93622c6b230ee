"""`scenegaze fine train`: from a file of labels to a saved model and a table of scores."""

import logging
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.outputs import require_writable
from scenegaze.fine.cues import POSES_DEG
from scenegaze.fine.faces import FaceFinder
from scenegaze.fine.model import FineModel
from scenegaze.formats.bundle import Bundle, load_model
from scenegaze.sources.opencv_setup import quieten_opencv
from scenegaze.vision.downloads import model_folder
from scenegaze_trainer.fine.examples import Examples, read_examples
from scenegaze_trainer.fine.learn import Learned, learn

log = logging.getLogger(__name__)

HEADER = f"{'':<24}{'faces':>7}{'mean error':>12}{'RMSE':>8}{'right bin':>11}"


def score_line(name: str, estimate_deg: np.ndarray, truth_deg: np.ndarray) -> str:
    """The bins are the 13 poses."""
    error = np.abs(estimate_deg - truth_deg)
    estimate, truth = (np.abs(d[:, None] - POSES_DEG).argmin(1) for d in (estimate_deg, truth_deg))
    scores = f"{error.mean():>11.2f}°{np.sqrt(np.mean(error**2)):>7.2f}°"
    return f"{name:<24}{len(error):>7}{scores}{np.mean(estimate == truth):>11.1%}"


def scores(examples: Examples, learned: Learned) -> str:
    truth, person = examples.yaw_deg[examples.plain], examples.person[examples.plain]
    default = learned.held_out_deg["default"]
    lines = ["Each person is scored by words and forests that were fitted without them.", HEADER]
    for i, name in enumerate(examples.names):
        lines.append(score_line(f"person {name}", default[person == i], truth[person == i]))
    lines += [score_line("everyone", default, truth), ""]
    for name, estimate in learned.held_out_deg.items():
        label = f"{name} model" if name in ("full", "default") else f"{name} cue alone"
        lines.append(score_line(label, estimate, truth))
    if learned.held_out_pitch_deg is not None:
        truth = examples.pitch_deg[examples.plain]
        known = ~np.isnan(truth)
        lines += ["", score_line("pitch", learned.held_out_pitch_deg[known], truth[known])]
    return "\n".join(lines)


def _model_in(path: Path) -> Bundle | FineModel | None:
    try:
        return load_model(path)
    except (ScenegazeError, FileNotFoundError):
        return None


def _require_writable(args: Namespace) -> None:
    """A scene's bundle is not replaced, but added to."""
    kind = "a bundle or a fine model"
    require_writable(args.out, kind, lambda path: bool(_model_in(path)), [args.labels], args.force)


def train_command(args: Namespace) -> None:
    require(0 <= args.seed < 1 << 32, "--seed must be 0 or more, and fit in 32 bits")
    _require_writable(args)
    quieten_opencv()
    examples = read_examples(args.labels, FaceFinder(model_folder(args.model_dir)), args.seed)
    log.info("learning from %d faces of %d people", examples.plain.sum(), len(examples.names))
    learned = learn(examples, args.seed, args.credit)
    _require_writable(args)  # again, since another command may have written it meanwhile
    if isinstance(scene := _model_in(args.out), Bundle):
        replace(scene, fine=learned.model).save(args.out)
    else:
        learned.model.save(args.out)
    print(scores(examples, learned))
    done = "put the fine model into" if isinstance(scene, Bundle) else "wrote"
    log.info("%s %s (%d kB)", done, args.out, args.out.stat().st_size // 1000)
