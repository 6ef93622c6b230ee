"""Counts the aarch64 instructions that a head and a frame take, under QEMU. Its timings mean
nothing, but its counts are exact.

    python tools/count_instructions.py ARM_PYTHON BUNDLE VIDEO FPS MODEL_DIR

ARM_PYTHON is one from arm_python.sh, with scenegaze installed.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HEADS, CALLS, FRAMES = 20, 50, 60


def guest(bundle: str, video: str, fps: str, models: str) -> None:
    import cv2

    from scenegaze import Bundle
    from scenegaze.config.schema import Config
    from scenegaze.pipeline.loading import load_models
    from scenegaze.pipeline.pipeline import Pipeline
    from scenegaze.sources.video import VideoFile
    from workload import estimator_workload

    cv2.setNumThreads(1)
    source = VideoFile(Path(video), float(fps))
    pipeline = Pipeline(load_models(Config(bundle=bundle, model_dir=models)))
    works = [(estimator_workload(Bundle.load(bundle), HEADS, 10, 2 * CALLS), CALLS)]
    works += [(pipeline.run(source), FRAMES), (iter(VideoFile(Path(video))), FRAMES)]
    for work, count in works:
        for _ in range(2):  # the first half warms up
            sum(1 for _ in itertools.islice(work, count))
            os.getppid()


def main(arm_python: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        plugin, source = f"{folder}/counter.so", Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", plugin, source], check=True)
        env = os.environ | {"QEMU_PLUGIN": plugin, "OPENBLAS_NUM_THREADS": "1"}
        guest_argv = [arm_python, __file__, "--guest", *arguments]
        run = subprocess.run(guest_argv, stderr=subprocess.PIPE, text=True, env=env)
    totals = map(int, re.findall(r"instructions so far: (\d+)", run.stderr))
    counts = [after - before for before, after in itertools.pairwise([0, *totals])]
    if run.returncode or len(counts) < 6:
        sys.exit(f"no counts came back:\n{run.stderr[-2000:]}")
    heads, frames, decoding = counts[-5::2]
    print(f"a head: {heads / HEADS / CALLS:,.0f} instructions")
    print(f"a frame: {frames / FRAMES / 1e6:.1f} million, decoding {decoding / FRAMES / 1e6:.1f}")


if __name__ == "__main__":
    guest(*sys.argv[2:]) if sys.argv[1] == "--guest" else main(*sys.argv[1:])
