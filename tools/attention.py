"""Measures attention through the whole pipeline, on simulated scenes and on PETS.

python tools/attention.py MODEL_DIR CACHE_DIR looks nobody shop rates night
python tools/attention.py MODEL_DIR CACHE_DIR pets --pets VIDEO

Bundles and the pipeline's output are kept in CACHE_DIR, so that a change to the look rule is
scored in seconds. Empty it after a change to anything else.
"""

import argparse
import pickle
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from attention_scores import Scores, by_walking, events_of, identities, score, total, watchers
from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.config.schema import Config
from scenegaze.config.shapes import Target, Zone
from scenegaze.pipeline.collect import collect
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.sources.video import VideoFile
from scenegaze_trainer.simulate import HardShop, Shoppers
from scenegaze_trainer.train import Options, train

TRAINING_SEED, SCENE_S = 2, 600
# The rule's constants were chosen on seeds 11 to 14, 101 to 103, 111 to 113, 201, 202 and 205.
LOOK_SEEDS, NOBODY_SEEDS, SHOP_SEEDS = range(104, 110), (203, 204, 206, 207, 208), (301, 302)
REPEATED_SEED = 101  # for comparing one scene with itself
CLEAR_DEG = 30
PETS_FPS, PETS_SIGN = 7.0, Target("sign", ((0.53, 0.50), (0.59, 0.50)))


class Run(NamedTuple):
    scene: Shoppers
    config: Config
    results: list[FrameResult]
    who: dict[int, list[tuple[float, int]]]

    def scores(self, walking: bool = False) -> Scores:
        events = events_of(by_walking(self.results) if walking else self.results, self.config)
        return score(events, self.who, self.scene.attention_s())


def frames(scene: Shoppers) -> Iterator[tuple[float, np.ndarray]]:
    return ((truth.t, image) for image, truth in scene.frames())


def as_infrared(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.cache = options, options.cache
        self.config = Config(detector="onnx", model_dir=options.models)

    def learned(self, name: str, footage: Iterator, targets: tuple[Target, ...]) -> Config:
        """The default settings, with these targets and a bundle that is learned from `footage`."""
        bundle, recording = self.cache / f"{name}.gaze", self.cache / name
        if not bundle.exists():
            if not recording.exists():
                collect(footage, recording, self.config)
            train([recording], bundle, Options())
        return msgspec.structs.replace(self.config, bundle=str(bundle), target=targets)

    def config_for(self, scene: Shoppers) -> Config:
        kind, minutes = type(scene), self.options.minutes
        reach = {"range_m": self.options.range_m} if self.options.range_m else {}
        targets = msgspec.convert([t | reach for t in scene.targets()], tuple[Target, ...])

        def footage() -> Iterator:
            yield from frames(kind(TRAINING_SEED, 60 * minutes))

        return self.learned(f"{kind.__name__}-{minutes}", footage(), targets)

    def run(self, scene: Shoppers) -> Run:
        config = self.config_for(scene)
        path = self.cache / f"{Path(config.bundle).stem}-{scene.seed}-{scene.fps:g}.pickle"
        if not path.exists():
            results = list(Pipeline(load_models(config)).run(frames(scene)))
            path.write_bytes(pickle.dumps((results, identities(results, list(scene.truth())))))
        return Run(scene, config, *pickle.loads(path.read_bytes()))

    def compare(self, scenes: list[Shoppers]) -> None:
        runs = [self.run(scene) for scene in scenes]
        for run in runs:
            print(f"  seed {run.scene.seed}: {run.scores()}")
        print(f"  all: {sum((run.scores() for run in runs), Scores())}")
        print(f"  walking direction: {sum((run.scores(True) for run in runs), Scores())}")

    def looks(self) -> None:
        self.compare([Shoppers(seed, SCENE_S) for seed in LOOK_SEEDS])

    def shop(self) -> None:
        self.compare([HardShop(seed, SCENE_S) for seed in SHOP_SEEDS])

    def nobody(self) -> None:
        runs = [self.run(Shoppers(seed, SCENE_S, looking=0)) for seed in NOBODY_SEEDS]
        for name, estimate in ("heads", list), ("walking direction", by_walking):
            n: Counter[str] = Counter()
            for scene, config, results, who in runs:
                events = events_of(estimate(results), config)
                clear = scene.clear_of_displays(CLEAR_DEG)
                n.update({k: int(total(events, k)) for k in ("watchers", "impressions")})
                n.update(clear=len(clear), wrong=len(clear & dict(watchers(events, who)).keys()))
            print(
                f"  {name}: {n['watchers']} of {n['impressions']} visits are watchers "
                f"({n['watchers'] / n['impressions']:.1%}), and {n['wrong']} of the {n['clear']} "
                f"people who keep {CLEAR_DEG}° clear ({n['wrong'] / n['clear']:.1%})"
            )

    def rates(self) -> None:
        for fps in (5, 10, 25):
            run = self.run(Shoppers(REPEATED_SEED, SCENE_S, fps=fps))
            events = events_of(run.results, run.config)
            fields = "impressions", "watchers", "dwell_s", "attention_s"
            print(f"  {fps} fps:", *(f"{name} {total(events, name):.0f}" for name in fields))

    def night(self) -> None:
        """The same people pass twice: in colour, and then in grey."""
        day = self.run(Shoppers(REPEATED_SEED, SCENE_S))

        def footage() -> Iterator:
            yield from frames(day.scene)
            yield from ((SCENE_S + t, as_infrared(image)) for t, image in frames(day.scene))

        both = Pipeline(load_models(day.config)).run(footage())
        for name, results in ("day", day.results), ("day and night", both):
            events = events_of(results, day.config)
            seen, judged, looked = (total(events, k) for k in ("impressions", "judged", "watchers"))
            print(
                f"  {name}: {seen} impressions, {judged} judged, conversion {looked / judged:.3f}"
            )

    def pets(self) -> None:
        """Visits, and attention's share of the CPU time from decoding a frame to its events."""
        video = self.options.pets
        learned = self.learned("pets", iter(VideoFile(video, PETS_FPS)), (PETS_SIGN,))
        road = Zone("road", ((0.2, 0.4), (0.9, 0.4), (0.9, 0.9), (0.2, 0.9)))
        for name, config in (
            ("no bundle or target", self.config),
            ("a bundle and a target", learned),
            ("and a zone", msgspec.structs.replace(learned, zone=(road,))),
        ):
            counter, events, spent_s = AttentionCounter(config, Clock(0, True)), [], 0.0
            pipeline, start_s = Pipeline(load_models(config)), time.process_time()
            for result in pipeline.run(VideoFile(video, PETS_FPS)):
                spent_s -= time.thread_time()
                events += counter.update(result)
                spent_s += time.thread_time()
            share = spent_s / (time.process_time() - start_s)
            events += counter.close()
            print(
                f"  {name}: {total(events, 'impressions')} visits, {total(events, 'watchers')} "
                f"watchers; {1e6 * spent_s / (result.record.frame + 1):.0f} µs a frame, {share:.1%}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models")
    parser.add_argument("cache", type=Path)
    parser.add_argument(
        "parts", nargs="+", choices=["looks", "nobody", "shop", "rates", "night", "pets"]
    )
    parser.add_argument("--minutes", type=int, default=30, help="of footage to learn from")
    parser.add_argument("--range-m", type=float, help="of every simulated target")
    parser.add_argument("--pets", type=Path, help="PETS 2009 S2L1's video")
    bench = Bench(parser.parse_args())
    cv2.setNumThreads(1)
    bench.cache.mkdir(parents=True, exist_ok=True)
    for part in bench.options.parts:
        print(part, flush=True)
        getattr(bench, part)()
