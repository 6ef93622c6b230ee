"""Shows that an aarch64 Python and this one give the same answers on the same crops.

python tools/arm_parity.py ARM_PYTHON BUNDLE...

A bundle's finder and head network are compared too. The keypoint model must be in the model folder.
"""

import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from scenegaze import Bundle
from scenegaze.config.vision import KeypointsConfig
from scenegaze.fine.cues import NO_LANDMARKS, Aligned
from scenegaze.fine.density import peak_deg
from scenegaze.fine.model import FineModel
from scenegaze.fleet.known_answers import (
    TOLERANCE_DEG,
    KnownAnswers,
    answer,
    require_same,
    synthetic_tracks,
)
from scenegaze.geometry.angles import wrap_deg
from scenegaze.vision.crop import CROP_SIDE, HEAD_SHARE, PATCH_SHAPE, cut
from scenegaze.vision.downloads import model_folder
from scenegaze.vision.keypoints import KeypointModel

PEOPLE = 200
KEYPOINT_TOLERANCE_DEG = 3  # for the median, in case a processor rounds 8-bit sums its own way


def answers(bundle: str) -> KnownAnswers:
    return answer(Bundle.load(bundle), synthetic_tracks(PEOPLE))


def fine_yaws() -> np.ndarray:
    """Of the shipped model, from the three cues that its own kernels compute."""
    model, crops = (
        FineModel.shipped(),
        synthetic_tracks(PEOPLE).heads[::32].repeat(2, 1).repeat(2, 2),
    )
    faces = (Aligned(crop, NO_LANDMARKS, np.zeros(10, np.float32)) for crop in crops)
    return np.array([peak_deg(model.density(face, full=True)) for face in faces])


def drawn_people() -> np.ndarray:
    """Patches of simulated walkers. The guest is given them, since drawing may differ there."""
    from scenegaze_trainer.simulate import Street

    shown = islice(Street(1, 14).frames(), 60, None, 10)
    return np.concatenate([cut(frame, truth.head, PATCH_SHAPE) for frame, truth in shown])[:16]


def keypoint_yaws(folder: str) -> np.ndarray:
    model, middle = KeypointModel(KeypointsConfig(), model_folder()), PATCH_SHAPE[1] / 2
    patches, head_px = np.load(f"{folder}/people.npy"), CROP_SIDE * HEAD_SHARE
    return np.array([model.read(patch, middle, middle, head_px).yaw_deg for patch in patches])


def main(arm_python: str, *bundles: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/people.npy", drawn_people())
        subprocess.run([arm_python, __file__, "--guest", folder, *bundles], check=True)
        for number, bundle in enumerate(bundles):
            here, there = answers(bundle), KnownAnswers(**np.load(f"{folder}/{number}.npz"))
            require_same(there, here)
            worst = np.abs(wrap_deg(there.estimates[:, 0] - here.estimates[:, 0])).max()
            print(
                f"{Path(bundle).name}: the same {here.leaves.size:,} leaves on "
                f"{len(here.leaves):,} crops, and directions within {worst:.1g}°"
            )
        off = np.abs(np.load(f"{folder}/fine.npy") - fine_yaws())
        print(f"the fine model: {len(off)} faces, and yaws within {off.max():.1g}°")
        apart = np.abs(wrap_deg(np.load(f"{folder}/keypoints.npy") - keypoint_yaws(folder)))
        print(
            f"the keypoint model: {len(apart)} heads, and a median of {np.median(apart):.1f}° apart"
        )
        sys.exit(bool(off.max() > TOLERANCE_DEG or np.median(apart) > KEYPOINT_TOLERANCE_DEG))


def guest(folder: str, *bundles: str) -> None:
    np.save(f"{folder}/fine.npy", fine_yaws())
    np.save(f"{folder}/keypoints.npy", keypoint_yaws(folder))
    for number, bundle in enumerate(bundles):
        np.savez(f"{folder}/{number}.npz", **vars(answers(bundle)))


if __name__ == "__main__":
    guest(*sys.argv[2:]) if sys.argv[1] == "--guest" else main(*sys.argv[1:])
