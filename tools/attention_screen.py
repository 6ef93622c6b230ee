"""Scores looks at a screen on clips that are composed from Pointing'04's portraits.

python tools/attention_screen.py MODEL_DIR POINTING04_DIR FINE_MODEL PERSON...

FINE_MODEL must not have been trained on these people. Each holds pose after pose before the lens:
facing it, turned 60° or more aside, or bent 60° down. In one clip they stay, and in another they
leave after each pose.
"""

import argparse
import csv
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.config.schema import Config
from scenegaze.config.shapes import Target
from scenegaze.pipeline.loading import LoadedModels, load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.records import Look

FPS, POSE_S, AWAY_S = 10, 2.5, 2.0
WALL = (
    np.random.default_rng(0).integers(110, 200, (15, 20, 3), np.uint8).repeat(32, 0).repeat(32, 1)
)
# Yaw and pitch. Every look follows a pose that is not one.
POSES = (
    *((0, 0), (60, 0), (15, 0), (0, -60), (0, -15), (-60, 0), (-15, -15), (90, 0), (15, -15)),
    *((15, -60), (-15, 0), (-75, 0), (0, 0), (-15, -60)),
)


class Trial(NamedTuple):
    pose: tuple[int, int]
    announced_s: float | None  # after the pose began

    @property
    def is_look(self) -> bool:
        return max(map(abs, self.pose)) < 60


def staged(portrait: Path, zoom: float) -> np.ndarray:
    """On the lower edge of the wall."""
    image = cv2.resize(cv2.imread(str(portrait)), None, None, zoom, zoom, cv2.INTER_AREA)
    frame, (height, width) = WALL.copy(), image.shape[:2]
    left = (WALL.shape[1] - width) // 2
    frame[-height:, left : left + width] = image
    return frame


def clip(portraits: Path, person: int, zoom: float = 1.0) -> list[np.ndarray]:
    """A picture for each of POSES."""
    with (portraits / "labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if int(row["person"]) == person]
    images = {(int(row["yaw_deg"]), int(row["pitch_deg"])): row["image"] for row in rows}
    return [staged(portraits / images[pose], zoom) for pose in POSES]


def trials(loaded: LoadedModels, pictures: list[np.ndarray], apart_s: float) -> Iterator[Trial]:
    """A look is announced when the frame that brings its start record has been read."""
    pipeline, counter = Pipeline(loaded), AttentionCounter(loaded.config, Clock(0, True))
    times = (frame / FPS for frame in count())

    def show(picture: np.ndarray, seconds: float) -> float | None:
        announced_s = None
        for frame in range(round(seconds * FPS)):
            for result in pipeline.push(next(times), picture):
                events = counter.update(result)
                started = any(isinstance(e, Look) and e.phase == "start" for e in events)
                if started and announced_s is None:
                    announced_s = frame / FPS
        return announced_s

    show(WALL, AWAY_S)
    for pose, picture in zip(POSES, pictures, strict=True):
        yield Trial(pose, show(picture, POSE_S))
        show(WALL, apart_s)


def describe(found: list[Trial]) -> str:
    delays_s = [t.announced_s for t in found if t.is_look and t.announced_s is not None]
    missed = [t.pose for t in found if t.is_look and t.announced_s is None]
    false = [t.pose for t in found if not t.is_look and t.announced_s is not None]
    f1 = 2 * len(delays_s) / (2 * len(delays_s) + len(missed) + len(false))
    return (
        f"F1 {f1:.3f} over {len(found)} poses; missed {missed}; false {false}; announced after "
        f"{np.median(delays_s):.1f} s (median), {max(delays_s):.1f} s at most, and "
        f"{np.mean(np.less_equal(delays_s, 1.5)):.0%} within 1.5 s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models")
    parser.add_argument("portraits", type=Path)
    parser.add_argument("fine")
    parser.add_argument("people", nargs="+", type=int)
    parser.add_argument("--width-m", type=float, default=1.2)
    parser.add_argument("--zoom", type=float, default=1.0, help="of the portraits")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    screen = Target("screen", at_camera=True, width_m=options.width_m)
    config = Config(bundle=options.fine, model_dir=options.models, target=(screen,))
    clips = [clip(options.portraits, person, options.zoom) for person in options.people]
    for name, apart_s in ("staying", 0), ("visiting", AWAY_S):
        found = [t for pictures in clips for t in trials(load_models(config), pictures, apart_s)]
        print(f"{name}: {describe(found)}")
