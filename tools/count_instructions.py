"""Counts the aarch64 instructions that a head and a frame take, under QEMU. Its timings mean
nothing, but its counts are exact.

    python tools/count_instructions.py ARM_PYTHON BUNDLE VIDEO FPS MODEL_DIR

ARM_PYTHON starts an emulated Python that has scenegaze installed, with a QEMU plugin that prints
"ICOUNT n" to stderr at each getppid system call, for the instructions since the last one.
"""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

HEADS, CALLS, FRAMES = 20, 50, 60


def guest(bundle: str, video: str, fps: str, models: str) -> None:
    import cv2

    from scenegaze import Bundle
    from scenegaze.config import Config
    from scenegaze.pipeline import Pipeline
    from scenegaze.sources.video import VideoFile
    from workload import estimator_workload

    cv2.setNumThreads(1)
    source = VideoFile(Path(video), float(fps))
    pipeline = Pipeline(Config(bundle=bundle, model_dir=models), source.size)
    works = [(estimator_workload(Bundle.load(bundle), HEADS, 10, 2 * CALLS), CALLS)]
    works += [(pipeline.run(source), FRAMES), (iter(VideoFile(Path(video))), FRAMES)]
    for work, count in works:
        for _ in range(2):  # the first half warms up
            sum(1 for _ in itertools.islice(work, count))
            os.getppid()


def main(arm_python: str, *arguments: str) -> None:
    run = subprocess.run(
        [arm_python, __file__, "--guest", *arguments], stderr=subprocess.PIPE, text=True
    )
    counts = [int(n) for n in re.findall(r"ICOUNT (\d+)", run.stderr)]
    if run.returncode or len(counts) < 6:
        sys.exit(f"no counts came back:\n{run.stderr[-2000:]}")
    heads, frames, decoding = counts[-5::2]
    print(f"a head: {heads / HEADS / CALLS:,.0f} instructions")
    print(f"a frame: {frames / FRAMES / 1e6:.1f} million, decoding {decoding / FRAMES / 1e6:.1f}")


if __name__ == "__main__":
    guest(*sys.argv[2:]) if sys.argv[1] == "--guest" else main(*sys.argv[1:])
