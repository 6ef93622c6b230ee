"""The fine model on Pointing'04: python tools/fine_accuracy.py MODEL [SHARED]

Every step of training is run without the last four people, who are then tested on faces that the
product finds. The model is kept in the file MODEL; delete that after any change to training.
"""

import math
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from scenegaze.base.csv_table import read_table
from scenegaze.fine.faces import FaceFinder, align
from scenegaze.fine.image_list import Images
from scenegaze.fine.model import FineModel
from scenegaze.fine.predict import Predictor, smoothed
from scenegaze.formats.bundle import load_fine
from scenegaze_trainer.fine import augment
from scenegaze_trainer.fine.examples import read_examples
from scenegaze_trainer.fine.learn import learn
from scenegaze_trainer.fine.train import HEADER, score_line

TESTED, FRAMES = 4, 150
# Frames a second, and the standard deviation of a frame's turn. Real heads have 1.7 at 30.
WALKS = (30, 1.7), (10, 9.0)


def held_out_model(labels: Path, finder: FaceFinder, path: Path) -> FineModel:
    if not path.exists():
        examples = read_examples(labels, finder, 0)
        learn(examples.of(np.arange(len(examples.names) - TESTED))).model.save(path)
    return load_fine(path)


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
    return image


class Bench:
    def __init__(self, shared: Path, model: Path) -> None:
        labels, finder = shared / "data/pointing04/labels.csv", FaceFinder(shared / "models")
        table = read_table(labels, ("image", "person", "yaw_deg", "pitch_deg"))
        self.yaw_deg, self.pitch_deg = table.numbers("yaw_deg"), table.numbers("pitch_deg")
        self.person, read = table.numbers("person"), Images(table).read
        self.tested = np.flatnonzero(np.isin(self.person, np.unique(self.person)[-TESTED:]))
        self.level = self.tested[np.abs(self.pitch_deg[self.tested]) <= 30]
        self.images = {row: read(row) for row in self.tested}
        self.boxes = {row: finder.find(self.images[row]).box for row in self.level}
        self.predictor = Predictor(finder, held_out_model(labels, finder, model))
        self.rng = np.random.default_rng(1)

    def picture(self, row: int, how: str) -> np.ndarray:
        return spoilt(self.images[row], self.boxes.get(row), how, self.rng)

    def stills(self, how: str, rows: np.ndarray) -> None:
        """As `fine predict` judges photographs."""
        found = {row: e for row in rows if (e := self.predictor.picture(self.picture(row, how)))}
        yaw_deg, _, pitch_deg = zip(*found.values(), strict=True)
        print(f"\n{how}: no face in {len(rows) - len(found)} of {len(rows)}\n{HEADER}")
        print(score_line("yaw", np.array(yaw_deg), self.yaw_deg[list(found)]))
        print(score_line("pitch", np.array(pitch_deg), self.pitch_deg[list(found)]))
        confidence = np.mean([estimate.confidence for estimate in found.values()])
        within = np.mean(np.abs(yaw_deg - self.yaw_deg[list(found)]) <= 22.5)
        print(f"mean confidence {confidence:.3f}; really within 22.5°: {within:.3f}")

    def walk(self, person: float, turn_deg: float) -> list[int]:
        """The rows of one sitting that are nearest to a pose that wanders, with a heavy tail."""
        own = self.level[self.person[self.level] == person]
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

    def walks(self, fps: float, turn_deg: float) -> None:
        """As a video is judged: one view of each frame, mirrored every other time."""
        finder, model = self.predictor.finder, self.predictor.model
        estimates, truth = defaultdict(list), []
        for person in np.unique(self.person[self.level]).repeat(2):
            frames = []
            for index, row in enumerate(self.walk(person, turn_deg)):
                image = self.picture(row, "blurred and covered")
                face = finder.follow(image, self.boxes[row], mirrored=bool(index % 2))
                frames.append((index / fps, face and model.estimate(align(image, face))))
                truth += [self.yaw_deg[row]] * bool(face)
            estimates["each frame alone"] += [e.yaw_deg for _, e in frames if e]
            for label, lag_s in ("causal", 0), ("lag of 0.5 s", 0.5):
                estimates[label] += [e.yaw_deg for e in smoothed(frames, lag_s) if e]
        print(f"\nwalks of {turn_deg}° a frame, at {fps} fps\n{HEADER}")
        for label, values in estimates.items():
            print(score_line(label, np.array(values), np.array(truth)))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    bench = Bench(Path(sys.argv[2] if len(sys.argv) > 2 else "../shared"), Path(sys.argv[1]))
    bench.stills("at every pitch", bench.tested)
    for condition in "as taken", "a third covered", "24 pixels tall", "leaning by 45°":
        bench.stills(condition, bench.level)
    for fps, turn_deg in WALKS:
        bench.walks(fps, turn_deg)
