"""Shows that an aarch64 Python and this one give the same answers on the same crops.

python tools/arm_parity.py ARM_PYTHON BUNDLE...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from scenegaze import Bundle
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

PEOPLE = 200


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


def main(arm_python: str, *bundles: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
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
        sys.exit(bool(off.max() > TOLERANCE_DEG))


def guest(folder: str, *bundles: str) -> None:
    np.save(f"{folder}/fine.npy", fine_yaws())
    for number, bundle in enumerate(bundles):
        np.savez(f"{folder}/{number}.npz", **vars(answers(bundle)))


if __name__ == "__main__":
    guest(*sys.argv[2:]) if sys.argv[1] == "--guest" else main(*sys.argv[1:])
