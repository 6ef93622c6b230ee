"""Times scenegaze beside the usual pipeline, in one run on one thread, and scores both.

    python tools/benchmark.py DATA_DIR MODEL_DIR

DATA_DIR has pets/ and tud/, each with its video and people.csv. MODEL_DIR has the fetched models
and peers/fsanet_1x1.onnx. Needs `pip install ".[trainer,benchmark]"`. Times are CPU time without
start-up, the least of a few runs taken in turn.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, which would count as CPU time

import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from peer import Peer, network
from scenegaze import Bundle, GazeEstimator
from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.config.schema import Config
from scenegaze.fine.near_faces import NearFaces
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline import tracking_stage
from scenegaze.pipeline.collect import collect
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.records import Frame, json_line
from scenegaze.sources.video import VideoFile
from scenegaze.view.lighting import PeriodicSampler
from scenegaze.view.monitor import ViewMonitor
from scenegaze.vision.background import Background
from scenegaze.vision.detect.yolo import YoloDetector
from scenegaze.vision.heads import HeadFinder
from scenegaze.vision.runtime import Network
from scenegaze.vision.tracker import Tracker
from scenegaze.vision.velocities import Velocities
from scenegaze_trainer.train import Options, train
from scoring import read_truth, tracking_scores
from workload import estimator_workload

REPEATS = 3
STAGES = {
    "background": [(Background, "compare"), (Background, "learn"), (PeriodicSampler, "take")],
    "view": [(ViewMonitor, "update")],
    "detector": [(YoloDetector, "detect")],
    "  its network": [(Network, "__call__")],
    "tracker": [(Tracker, name) for name in ("advance", "update", "hold", "people", "expected")],
    "heads": [(HeadFinder, "find"), (tracking_stage, "cut")],
    "ground": [(Velocities, "fit"), (Camera, "ground")],
    "forest and filter": [(GazeEstimator, "update")],
    "faces": [(NearFaces, "see"), (NearFaces, "finish")],
    "visits": [(AttentionCounter, "update")],
}


def cpu_ms(records: Iterable) -> tuple[float, list]:
    start = time.process_time()
    done = list(records)
    return 1e3 * (time.process_time() - start) / len(done), done


def ours(video: VideoFile, config: Config) -> Iterable[Frame]:
    """As `scenegaze run`. The bundle is PETS's, so other footage also calibrates as it goes."""
    pipeline = Pipeline(load_models(config), new_view=video.path.parent.name != "pets")
    counter, faces = AttentionCounter(config, Clock(0, False)), pipeline._faces
    assert faces and faces._follower and faces._shipped  # loaded before timing, like the peer's

    def sent(result: FrameResult) -> Frame:
        for record in (result.record, *counter.update(result)):
            json_line(record)
        return result.record

    return map(sent, pipeline.run(video))


def stage_times(video: VideoFile, config: Config) -> dict[str, float]:
    spent: Counter[str] = Counter()

    def timed(stage: str, function: Callable) -> Callable:
        def wrapper(*args: object) -> object:
            start = time.perf_counter()
            result = function(*args)
            spent[stage] += time.perf_counter() - start
            return result

        return wrapper

    with ExitStack() as patches:
        for stage, places in STAGES.items():
            for owner, name in places:
                patches.enter_context(patch.object(owner, name, timed(stage, getattr(owner, name))))
        frames = len(list(ours(video, config)))
    return {stage: 1e3 * spent[stage] / frames for stage in STAGES}


def show(title: str, figures: dict[str, float]) -> None:
    print(f"  {title}: " + ", ".join(f"{k.strip()} {v:.3g}" for k, v in figures.items()))


def compare(path: Path, fps: float, config: Config, models: Path) -> None:
    def video() -> VideoFile:
        return VideoFile(path, fps)

    runs = {"decoding": lambda: (t for t, _ in video()), "scenegaze": lambda: ours(video(), config)}
    runs["peer"] = lambda: Peer(models, fps).run(video())
    results = [{name: cpu_ms(run()) for name, run in runs.items()} for _ in range(REPEATS)]
    ms = {name: min(result[name][0] for result in results) for name in runs}
    ratio = ms["peer"] / ms["scenegaze"]
    print(f"{path.parent.name}/{path.name} at {fps:g} fps: {ratio:.1f}x the peer")
    show("ms a frame", ms)
    if (truth := path.with_name("people.csv")).exists():
        for name in ("scenegaze", "peer"):
            show(name, tracking_scores(read_truth(truth), results[0][name][1]))
    show("stages, ms a frame", stage_times(video(), config))


def per_head(bundle: Bundle, models: Path) -> None:
    pose, crop = network(models / "peers" / "fsanet_1x1.onnx"), np.zeros((1, 3, 64, 64), np.float32)
    peer_us = 1e3 * min(cpu_ms(pose(crop) for _ in range(300))[0] for _ in range(REPEATS))
    print(f"GazeEstimator.update, default lag, beside {peer_us:.0f} us for one FSA-Net call")
    for people, fps in ((1, 10), (20, 10), (20, 30), (200, 10)):
        runs = (cpu_ms(estimator_workload(bundle, people, fps, 600)) for _ in range(REPEATS))
        us = 1e3 * min(ms for ms, _ in runs) / people
        print(
            f"  {people} heads at {fps} fps: {us:.2f} us a head, 1/{peer_us / us:.0f} of the peer"
        )


def rewrite(
    source: Path, out: Path, frames: int, change: Callable[[np.ndarray], np.ndarray]
) -> Path:
    writer = cv2.VideoWriter()
    for _, (_, frame) in zip(range(frames), VideoFile(source), strict=False):
        frame = change(frame)
        if not writer.isOpened():
            writer.open(str(out), cv2.VideoWriter.fourcc(*"mp4v"), 25, frame.shape[1::-1])
        writer.write(frame)
    writer.release()
    return out


def footprint(video: Path, config: Config) -> None:
    command = [sys.executable, "-m", "scenegaze", "run", str(video), "--new-view"]
    command += ["--bundle", str(config.bundle), "--model-dir", str(config.model_dir)]
    start, peak = time.perf_counter(), ""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        assert run.stdout and run.stdout.readline()
        first_s = time.perf_counter() - start
        for _ in run.stdout:
            status = Path(f"/proc/{run.pid}/status").read_text()
            peak = status.partition("VmHWM:")[2].partition("kB")[0] or peak
    print(f"run at 1080p: first record after {first_s:.2f} s, at most {int(peak) / 1024:.0f} MB")


def main(data: Path, models: Path) -> None:
    cv2.setNumThreads(1)
    pets, tud = data / "pets" / "video.avi", data / "tud" / "video.mp4"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        config = Config(bundle=str(scratch / "pets.gaze"), model_dir=str(models))
        video = VideoFile(pets, 7)
        collect(video, scratch / "recording", config)
        bundle = train([scratch / "recording"], scratch / "pets.gaze", Options())
        training = bundle.training
        print(f"PETS held out: {training.held_out_deg}, constant {training.constant_deg} degrees")
        large = rewrite(
            tud, scratch / "1080p.mp4", 999, lambda f: cv2.resize(f[40:400], (1920, 1080))
        )
        empty = rewrite(
            pets, scratch / "empty.mp4", 400, lambda f: cv2.resize(f[:90, 300:], (768, 576))
        )
        footage = (
            (pets, 7),
            (tud, 25),
            (data / "indoor" / "video.mp4", 10),
            (large, 25),
            (empty, 25),
        )
        for path, fps in footage:
            if path.exists():
                compare(path, fps, config, models)
        per_head(bundle, models)
        footprint(large, config)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
