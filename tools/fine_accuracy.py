"""The tables of docs/fine.md: python tools/fine_accuracy.py CACHE [SHARED]

Pointing'04 is split four ways by person. Every step of training is run afresh without the people
of a fold, who are then tested at pitches within 30 degrees, on faces that the product finds. The
four models are kept in the folder CACHE; empty it after any change to training.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from scenegaze.base.csv_table import read_table
from scenegaze.coarse.chain import softmax
from scenegaze.fine.cues import CUES, POSES_DEG
from scenegaze.fine.density import KERNELS, peak_deg
from scenegaze.fine.faces import FaceFinder
from scenegaze.fine.image_list import Images
from scenegaze.fine.model import FineModel
from scenegaze.fine.predict import smoothed
from scenegaze.fine.temporal import Estimate
from scenegaze.formats.bundle import load_fine
from scenegaze_trainer.fine import augment
from scenegaze_trainer.fine.examples import read_examples
from scenegaze_trainer.fine.learn import learn
from scenegaze_trainer.fine.train import HEADER, score_line

FOLDS, FRAMES = 4, 150
# Frames a second, and the standard deviation of a frame's turn. Real heads have 1.7 at 30.
WALKS = (30, 1.7), (30, 5.0), (10, 9.0)
HOPS = (10, 0.1), (10, 0.3)  # frames a second, and the chance that a level head hops by a pose


def fold_models(labels: Path, finder: FaceFinder, folder: Path) -> list[FineModel]:
    examples = cache(lambda: read_examples(labels, finder, 0))
    paths = [folder / f"without-{fold}.fine" for fold in range(FOLDS)]
    for fold, path in enumerate(paths):
        if not path.exists():
            people = np.flatnonzero(np.arange(len(examples().names)) % FOLDS != fold)
            learn(examples().of(people)).model.save(path)
    return [load_fine(path) for path in paths]


def spoilt(image: np.ndarray, box: np.ndarray, how: str, rng: np.random.Generator) -> np.ndarray:
    if how == "a third covered":
        augment.cover(image := image.copy(), box, 1 / 3, rng)
    elif how == "blurred and covered":
        augment.cover(image := image.copy(), box, 1 / 3, rng)
        return augment.blur(image, box[3], rng)
    elif how == "24 pixels tall":
        return cv2.resize(image, None, fx=24 / box[3], fy=24 / box[3], interpolation=cv2.INTER_AREA)
    elif how == "leaning by 45°":
        turn = cv2.getRotationMatrix2D((box[:2] + box[2:] / 2).tolist(), rng.choice([-45, 45]), 1)
        return cv2.warpAffine(image, turn, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    elif how == "grey":
        return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return image


class Bench:
    def __init__(self, shared: Path, folder: Path) -> None:
        labels, self.finder = shared / "data/pointing04/labels.csv", FaceFinder(shared / "models")
        table = read_table(labels, ("image", "person", "yaw_deg", "pitch_deg"))
        self.yaw_deg, self.pitch_deg = table.numbers("yaw_deg"), table.numbers("pitch_deg")
        self.person = np.unique(table.numbers("person"), return_inverse=True)[1]
        self.rows, read = np.flatnonzero(np.abs(self.pitch_deg) <= 30), Images(table).read
        self.images = {row: read(row) for row in self.rows}
        self.boxes = {row: self.finder.find(image).box for row, image in self.images.items()}
        self.models = fold_models(labels, self.finder, folder)
        self.rng = np.random.default_rng(1)

    def see(self, row: int, how: str):
        """The model that has not met this person, and their face, if one is found."""
        image = spoilt(self.images[row], self.boxes[row], how, self.rng)
        face = self.finder.find(image)
        return self.models[self.person[row] % FOLDS], face and self.finder.upright(image, face)

    def stills(self, how: str) -> None:
        estimates, truth, sure = defaultdict(list), [], []
        for row in self.rows:
            model, face = self.see(row, how)
            if face:
                truth.append(self.yaw_deg[row])
                for cue, log_p, found in zip(CUES, *model.cues(face, full=True), strict=True):
                    estimates[cue].append(peak_deg(softmax(log_p) @ KERNELS) if found else math.nan)
                estimates["full model"].append(peak_deg(model.density(face, full=True)))
                estimates["default model"].append(peak_deg(density := model.density(face)))
                estimates["default, as a mean"].append(model.poses(face) @ POSES_DEG)
                sure.append(Estimate.of(density).confidence)
        print(f"\n{how}: no face in {len(self.rows) - len(truth)} of {len(self.rows)}\n{HEADER}")
        for name, values in estimates.items():
            given = ~np.isnan(values)
            print(score_line(name, np.array(values)[given], np.array(truth)[given]))
        within = np.abs(np.array(estimates["default model"]) - truth) <= 22.5
        print(f"mean confidence {np.mean(sure):.3f}; really within 22.5°: {within.mean():.3f}")

    def walk(self, person: int, turn_deg: float) -> list[int]:
        """The rows of one sitting that are nearest to a pose that wanders, with a heavy tail."""
        own = self.rows[self.person[self.rows] == person]
        own = np.array_split(own, 2)[self.rng.integers(2)]
        poses, bounds = (
            np.column_stack([self.yaw_deg[own], self.pitch_deg[own]]),
            np.array([90, 30]),
        )
        pose, rows = self.rng.uniform(-bounds, bounds), []
        for step in self.rng.standard_t(3, (FRAMES, 2)) * turn_deg / math.sqrt(3):
            pose = (pose + step).clip(-bounds, bounds)
            rows.append(own[np.abs(poses - pose).sum(1).argmin()])
        return rows

    def hop(self, person: int, chance: float) -> list[int]:
        """The rows of one sitting, for a level head that rests or hops by 15 degrees."""
        own = self.rows[(self.person[self.rows] == person) & (self.pitch_deg[self.rows] == 0)]
        own = sorted(np.array_split(own, 2)[self.rng.integers(2)], key=self.yaw_deg.__getitem__)
        pose, rows = self.rng.integers(len(own)), []
        for step in self.rng.choice([-1, 0, 1], FRAMES, p=[chance / 2, 1 - chance, chance / 2]):
            rows.append(own[pose := np.clip(pose + step, 0, len(own) - 1)])
        return rows

    def walks(self, fps: float, walk: Callable[[int, float], list[int]], pace: float) -> None:
        estimates, truth = defaultdict(list), []
        for person in np.unique(self.person).repeat(2):
            rows = walk(person, pace)
            seen = [self.see(row, "blurred and covered") for row in rows]
            densities = [face and model.density(face) for model, face in seen]
            truth += [self.yaw_deg[row] for row, (_, face) in zip(rows, seen, strict=True) if face]
            estimates["each frame alone"] += [peak_deg(d) for d in densities if d is not None]
            for label, lag_s in ("causal", 0), ("lag of 0.5 s", 0.5), ("whole track", math.inf):
                frames = ((i / fps, density) for i, density in enumerate(densities))
                estimates[label] += [e.yaw_deg for e in smoothed(frames, lag_s) if e]
        print(f"\n{walk.__name__}s of {pace} a frame, at {fps} fps\n{HEADER}")
        for label, values in estimates.items():
            print(score_line(label, np.array(values), np.array(truth)))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    bench = Bench(Path(sys.argv[2] if len(sys.argv) > 2 else "../shared"), Path(sys.argv[1]))
    for condition in "as taken", "a third covered", "24 pixels tall", "grey":
        bench.stills(condition)
    for walk, paces in (bench.walk, WALKS), (bench.hop, HOPS):
        for fps, pace in paces:
            bench.walks(fps, walk, pace)
    bench.stills("leaning by 45°")
