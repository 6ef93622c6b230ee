"""Times scenegaze beside the usual pipeline, in one run on one thread, and scores both.

    python tools/benchmark.py DATA_DIR MODEL_DIR BUNDLE_DIR [mall pets tud large crowd heads start]

DATA_DIR has mall/, pets/ and tud/, each with its video and its truth. MODEL_DIR has the fetched
models and peers/fsanet_1x1.onnx. Bundles that are not in BUNDLE_DIR are trained and left there.
Needs `pip install ".[teachers,benchmark]"`. Times are CPU time without start-up, the least of a few
runs taken in turn.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, which would count as CPU time

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from peer import Peer, network
from scenegaze import Bundle
from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.config.schema import Config
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.records import Frame, json_line
from scenegaze.sources.video import VideoFile
from scenegaze_trainer.train import Options, train
from scoring import direction_scores, head_scores, read_truth, tracking_scores
from workload import estimator_workload

REPEATS = int(os.environ.get("REPEATS", "3"))
MALL_LEARNED = 700  # frames; heads are scored on the rest


def cpu_ms(records: Iterable) -> tuple[float, list]:
    start = time.process_time()
    done = list(records)
    return 1e3 * (time.process_time() - start) / len(done), done


def show(title: str, figures: dict[str, float]) -> None:
    print(f"  {title}: " + ", ".join(f"{k} {v:.3g}" for k, v in figures.items()), flush=True)


def rewrite(
    source: Path, out: Path, frames: int, fps: float, change: Callable[[np.ndarray], np.ndarray]
) -> Path:
    writer = cv2.VideoWriter()
    for _, frame in itertools.islice(VideoFile(source), frames):
        frame = change(frame)
        if not writer.isOpened():
            writer.open(str(out), cv2.VideoWriter.fourcc(*"mp4v"), fps, frame.shape[1::-1])
        writer.write(frame)
    writer.release()
    return out


@dataclass
class Bench:
    data: Path
    models: Path
    bundles: Path
    scratch: Path

    def bundle(self, name: str, video: Callable[[], Path], fps: float) -> Path:
        if not (path := self.bundles / f"{name}.gaze").exists():
            start = time.process_time()
            train([video()], path, Options(Config(model_dir=str(self.models), fps=fps)))
            print(f"{name}: trained in {time.process_time() - start:.0f} s")
        return path

    def pets_bundle(self) -> Path:
        return self.bundle("pets", lambda: self.data / "pets/video.avi", 7)

    def ours(
        self, video: Path, fps: float, bundle: Path | None, new_view: bool = False
    ) -> Iterable[Frame]:
        """As `scenegaze run`."""
        config = Config(bundle=bundle and str(bundle), model_dir=str(self.models))
        pipeline = Pipeline(load_models(config, new_view), new_view=new_view)
        counter = AttentionCounter(config, Clock(0, False))
        assert pipeline._faces._follower and pipeline._faces._shipped  # loaded first, as the peer's

        def sent(result: FrameResult) -> Frame:
            for record in (result.record, *counter.update(result)):
                json_line(record)
            return result.record

        return map(sent, pipeline.run(VideoFile(video, fps)))

    def compare(
        self, video: Path, fps: float, bundle: Path, new_view: bool = False
    ) -> dict[str, list[Frame]]:
        runs = {
            "scenegaze": lambda: self.ours(video, fps, bundle, new_view),
            "peer": lambda: Peer(self.models, fps).run(VideoFile(video, fps)),
            "decoding": lambda: (t for t, _ in VideoFile(video, fps)),
        }
        results = [{name: cpu_ms(run()) for name, run in runs.items()} for _ in range(REPEATS)]
        ms = {name: min(result[name][0] for result in results) for name in runs}
        print(f"{video.parent.name}/{video.name}: {ms['peer'] / ms['scenegaze']:.1f}x the peer")
        show("ms a frame", ms)
        return {name: results[0][name][1] for name in ("scenegaze", "peer")}

    def mall(self) -> None:
        video = self.data / "mall/video.mp4"

        def early() -> Path:
            cut = self.scratch / "early.mp4"
            copy = "-v", "error", "-i", video, "-frames:v", MALL_LEARNED, "-c", "copy", cut
            subprocess.run(["ffmpeg", *map(str, copy)], check=True)
            return cut

        runs = self.compare(video, 2, self.bundle("mall700", early, 2))
        ms, runs["no bundle"] = cpu_ms(self.ours(video, 2, None))
        show("no bundle", {"ms a frame": ms})
        for name, records in runs.items():
            show(
                name, head_scores(read_truth(video.with_name("heads.csv")), records[MALL_LEARNED:])
            )
        labels = read_truth(video.with_name("directions.csv"))
        whole = list(self.ours(video, 2, self.bundle("mall", lambda: video, 2)))
        show("learned from all of it", direction_scores(labels, whole))
        show("no bundle", direction_scores(labels, runs["no bundle"]))

    def _tracked(self, video: Path, fps: float, new_view: bool) -> None:
        for name, records in self.compare(video, fps, self.pets_bundle(), new_view).items():
            show(name, tracking_scores(read_truth(video.with_name("people.csv")), records))

    def pets(self) -> None:
        self._tracked(self.data / "pets/video.avi", 7, False)

    def tud(self) -> None:
        self._tracked(self.data / "tud/video.mp4", 25, True)

    def _enlarged(self) -> Path:
        video, out = self.data / "tud/video.mp4", self.scratch / "1080p.mp4"
        return rewrite(video, out, 999, 25, lambda frame: cv2.resize(frame[40:400], (1920, 1080)))

    def large(self) -> None:
        self.compare(self._enlarged(), 25, self.pets_bundle(), True)

    def crowd(self) -> None:
        counts = []
        for side in (1, 4):
            video, out = self.data / "pets/video.avi", self.scratch / f"{side}.mp4"
            rewrite(video, out, 140, 7, lambda frame, n=side: np.tile(frame, (n, n, 1)))
            counts.append(sum(len(record.people) for record in self.ours(out, 7, None)))
        print(f"16 copies of PETS: {counts[1] / counts[0] / 16:.0%} of 16 times one copy's people")

    def heads(self) -> None:
        pose, crop = (
            network(self.models / "peers/fsanet_1x1.onnx"),
            np.zeros((1, 3, 64, 64), np.float32),
        )
        whole = Bundle.load(self.pets_bundle())
        for name, bundle in (("forest", replace(whole, head_network=None)), ("and network", whole)):
            for people in (1, 20, 200):
                runs = [
                    (
                        cpu_ms(pose(crop) for _ in range(200))[0],
                        cpu_ms(estimator_workload(bundle, people, 10, 300))[0] / people,
                    )
                    for _ in range(REPEATS)
                ]
                peer_ms, ms = np.min(runs, 0)
                print(
                    f"{name}, {people} heads at 10 fps: {1e3 * ms:.1f} us a head, "
                    f"1/{peer_ms / ms:.0f} of FSA-Net"
                )

    def start(self) -> None:
        command = [sys.executable, "-m", "scenegaze", "run", str(self._enlarged()), "--new-view"]
        command += ["--bundle", str(self.pets_bundle()), "--model-dir", str(self.models)]
        start, peak = time.perf_counter(), ""
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            assert run.stdout and run.stdout.readline()
            first_s = time.perf_counter() - start
            for _ in run.stdout:
                status = Path(f"/proc/{run.pid}/status").read_text()
                peak = status.partition("VmHWM:")[2].partition("kB")[0] or peak
        print(
            f"run at 1080p: first record after {first_s:.2f} s, at most {int(peak) / 1024:.0f} MiB"
        )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(*map(Path, sys.argv[1:4]), Path(scratch))
        for part in sys.argv[4:] or ("mall", "pets", "tud", "large", "crowd", "heads", "start"):
            getattr(bench, part)()
