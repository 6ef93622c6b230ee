"""Do near faces help the coarse model? python tools/fine_teaching.py NAME_train.npz

The archive, and NAME_test.npz beside it, must have `gaze`. No faces are found in it: for a quarter
of its people, the fine yaw is simulated as the truth plus noise for each person and each frame.
"""

import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

from accuracy import Archive, errors
from scenegaze.fine.near_faces import TEACHES_DEG
from scenegaze.geometry.angles import wrap_deg
from scenegaze_trainer.data import dataset
from scenegaze_trainer.train import Options, train

NOISE_DEG, DRAWS = 6, 3


def simulated_deg(data: Archive, seed: int) -> np.ndarray:
    """For each row, or NaN."""
    truth, track = wrap_deg(data["gaze"]), np.unique(data["track"], return_inverse=True)[1]
    rng, people = np.random.default_rng(seed), track.max() + 1
    fine = truth + rng.normal(0, NOISE_DEG, people)[track] + rng.normal(0, NOISE_DEG, len(truth))
    taught = (rng.random(people) < 0.25)[track] & (abs(truth) < 90) & (abs(fine) < TEACHES_DEG)
    return np.where(taught, fine, np.nan)


def main(path: Path, bundle: Path) -> None:
    data, test = np.load(path), dict(np.load(str(path).replace("_train", "_test")))
    plain_rows = dataset._rows

    def error(face_deg: np.ndarray) -> float:
        def with_faces(*columns: np.ndarray) -> np.ndarray:
            rows = plain_rows(*columns)
            rows["lesson_deg"] = face_deg[rows["place"]]
            return rows

        with patch.object(dataset, "_rows", with_faces):  # an archive has no column for them
            train([path], bundle, Options())
        return errors(test, bundle)[0].mean()

    print(f"walkers alone: {error(np.full(len(data['t']), np.nan)):.1f}", flush=True)
    for seed in range(DRAWS):
        print(f"with near faces, draw {seed}: {error(simulated_deg(data, seed)):.1f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch, "model.gaze"))
