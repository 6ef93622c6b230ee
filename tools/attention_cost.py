"""The CPU time that counting takes for a frame of a made-up crowd.

python tools/attention_cost.py
"""

import time

import numpy as np

from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import Config
from scenegaze.config.shapes import Target, Zone
from scenegaze.geometry.angles import BIN_CENTRES_DEG, wrap_deg
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.records import Frame, Person

FRAMES, FPS, STAY_S = 1000, 2, 15
SIZE, CAMERA = (640, 480), Camera(6, 25, 50)
TARGETS = (
    Target("left", ((0.0, 0.63), (0.14, 0.45)), (0.15, 0.6), 4),
    Target("right", ((0.9, 0.41), (0.99, 0.7)), (0.85, 0.6), 4),
    Target("stand", ((0.26, 0.97), (0.45, 0.86)), None, 3),
)
ZONE = Zone("middle", ((0.3, 0.3), (0.7, 0.3), (0.7, 0.8), (0.3, 0.8)))


def crowd(count: int) -> list[FrameResult]:
    """Each keeps a place and a direction until someone else takes over. Half count as walking."""
    rng, steady_state = np.random.default_rng(0), Priors.load().steady_state()
    feet, heading_deg = rng.uniform((0, 120), SIZE, (count, 2)), rng.uniform(-180, 180, count)
    box = np.column_stack([feet - (15, 90), np.tile((30, 90), (count, 1))])
    bell = np.exp(-0.5 * (wrap_deg(BIN_CENTRES_DEG) / 25) ** 2)
    posterior, seen = np.tile(bell / bell.sum(), (count, 1)), np.ones(count, bool)
    place_m, rows, results = CAMERA.floor(feet, SIZE), np.arange(count), []
    for frame in range(FRAMES):
        ids = rows + count * ((frame + rows) // (STAY_S * FPS))
        people = [
            Person(id, tuple(b), tuple(b), deg, deg, 0.6, 32.0, deg, 1.2 * (id % 2), "coarse")
            for id, b, deg in zip(ids.tolist(), box.tolist(), heading_deg.tolist(), strict=True)
        ]
        scene = Frame(frame, frame / FPS, people), SIZE, CAMERA, "ok", True
        arrays = ids, box, seen, seen, posterior, heading_deg, place_m, steady_state
        results.append(FrameResult(*scene, *arrays))
    return results


def frame_us(results: list[FrameResult], config: Config) -> float:
    counter, started = AttentionCounter(config, Clock(0, True)), time.thread_time()
    for result in results:
        counter.update(result)
    return 1e6 * (time.thread_time() - started) / len(results)


if __name__ == "__main__":
    for count in 0, 30, 300:
        results = crowd(count)
        for name, config in (
            ("no target", Config()),
            ("3 targets", Config(target=TARGETS)),
            ("3 targets and a zone", Config(target=TARGETS, zone=(ZONE,))),
        ):
            best_us = min(frame_us(results, config) for _ in range(3))
            print(f"{count} people, {name}: {best_us:.1f} µs a frame")
