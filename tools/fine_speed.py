"""Times a tracked face beside FSA-Net, in one run: python tools/fine_speed.py [SHARED]

The face is followed, aligned, judged and smoothed as in `run`. FSA-Net is timed on its two networks
alone, on a face that has already been found, cut and scaled. Times are one thread's CPU time; the
contenders take turns, so that a change in the machine's load falls on all of them.
"""

import sys
from pathlib import Path
from time import thread_time

import cv2
import numpy as np

from scenegaze.base.csv_table import read_table
from scenegaze.config.vision import FineConfig
from scenegaze.fine.faces import FaceFinder
from scenegaze.fine.near_faces import NearFaces
from scenegaze.vision.runtime import Network

FACES, FRAMES, FPS, LAG_FRAMES = 40, 40, 10, 5


def tracked_ms(faces: NearFaces, person: int, image: np.ndarray, head: np.ndarray) -> float:
    """The first frames, in which the face is found, are not counted."""
    ids, heads, first = np.array([person]), head[None], person * (FRAMES + LAG_FRAMES)
    for frame in range(first, first + LAG_FRAMES + FRAMES):
        if frame == first + LAG_FRAMES:
            started = thread_time()
        faces.see(frame / FPS, image, ids, heads)
        near = faces.finish((frame - LAG_FRAMES) / FPS)
    assert near[person].share == 1, "the face was lost"
    return 1e3 * (thread_time() - started) / FRAMES


def peer_ms(halves: list[Network], image: np.ndarray, box: np.ndarray) -> float:
    left, top, right, bottom = np.maximum([*box[:2], *(box[:2] + box[2:])], 0).astype(int)
    crop = cv2.resize(image[top:bottom, left:right], (64, 64)).transpose(2, 0, 1)[None]
    blob = np.ascontiguousarray((crop - 127.5) / 128, np.float32)
    for frame in range(LAG_FRAMES + FRAMES):
        if frame == LAG_FRAMES:
            started = thread_time()
        for half in halves:
            half(blob)
    return 1e3 * (thread_time() - started) / FRAMES


def main(shared: Path) -> None:
    cv2.setNumThreads(1)
    models, folder = shared / "models", shared / "data/pointing04"
    table = read_table(folder / "labels.csv", ("image", "pitch_deg"))
    level = np.flatnonzero(np.abs(table.numbers("pitch_deg")) <= 30)
    halves = [
        Network(path.read_bytes(), path.name, ["cpu"], 1)
        for path in sorted(models.glob("peers/fsanet_*.onnx"))
    ]
    finder, default, full = FaceFinder(models), NearFaces(), NearFaces()
    default.use(FineConfig(), None, models)
    full.use(FineConfig(full=True), None, models)
    times = []
    for person, row in enumerate(np.random.default_rng(0).choice(level, FACES, replace=False)):
        image = cv2.imread(str(folder / table.columns["image"][row]))
        started = thread_time()
        box = finder.find(image).box
        found_ms = 1e3 * (thread_time() - started)
        head = np.concatenate([box[:2] - box[2:] / 6, box[2:] * 4 / 3])
        ours = [tracked_ms(faces, person, image, head) for faces in (default, full)]
        times.append([peer_ms(halves, image, box), *ours, found_ms])
    names = "FSA-Net, both halves", "default model", "full model", "finding a face in a picture"
    shares = np.median(np.array(times) / np.array(times)[:, :1], 0)
    for name, ms, share in zip(names, np.median(times, 0), shares, strict=True):
        print(f"{name:<30}{ms:6.3f} ms a face{share:7.2f} of FSA-Net")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared"))
