"""The whole job on the simulated street: collect, train, and run on people not trained on."""

import logging
import tempfile
from pathlib import Path

import numpy as np

from scenegaze.angles import WALKING_MPS
from scenegaze.boxes import iou
from scenegaze.collect import collect
from scenegaze.config import CameraConfig, Config
from scenegaze.overlay import OverlayVideo
from scenegaze.pipeline import Pipeline
from scenegaze.records import Frame, json_line
from scenegaze.sources.video import VideoFile
from scenegaze_trainer.evaluate import against_truth
from scenegaze_trainer.simulate import Street, Truth
from scenegaze_trainer.train import Options, train

log = logging.getLogger(__name__)

TRAINING_S, TESTING_S = 240, 45


def score(records: list[Frame], truths: list[Truth]) -> str:
    """Over the people who were tracked, and whose heads were in sight."""
    rows = []
    for record, truth in zip(records, truths, strict=True):
        for person in record.people:
            overlap = iou(np.array([person.box]), truth.box)[0] * truth.head_visible
            if person.yaw_deg is not None and overlap.max(initial=0) > 0.5:
                i = overlap.argmax()
                estimate = person.yaw_deg, person.confidence, person.interval_deg
                rows.append((truth.yaw_deg[i], truth.speed_mps[i], truth.walk_deg[i], *estimate))
    gaze, speed, path, *estimates = np.array(rows).T
    in_sight = sum(truth.head_visible.sum() for truth in truths)
    text = against_truth(
        gaze, speed > WALKING_MPS, np.column_stack(estimates), {"true walking direction": path}
    )
    return f"{text}\n\nThose are {len(rows) / in_sight:.0%} of the heads in sight."


def demo(out: Path, training_s: float = TRAINING_S, testing_s: float = TESTING_S) -> str:
    """Leaves its files in `out`, and returns the scores."""
    out.mkdir(parents=True, exist_ok=True)
    bundle, video = out / "street.gaze", out / "street.mp4"
    config = Config(detector="motion", camera=CameraConfig(name="demo-street"))
    with tempfile.TemporaryDirectory(dir=out, prefix=".scratch-") as scratch:
        log.info("1/4 rendering %d s of a simulated street", training_s)
        Street(1, training_s).write(footage := Path(scratch, "footage.mp4"))
        log.info("2/4 collecting head tracks, with no labels")
        source = VideoFile(footage)
        collect(source, source.size, recording := Path(scratch, "recording"), config)
        log.info("3/4 training")
        train([recording], bundle, Options(report=out / "training.html"))
    log.info("4/4 running on %d s of other people", testing_s)
    truths = Street(2, testing_s).write(video)
    source = VideoFile(video)
    pipeline = Pipeline(Config(bundle=str(bundle)), source.size)
    records = []
    with OverlayVideo(out / "overlay.mp4", source.fps) as overlay:
        for record, frame in pipeline.run(source, keep_frames=True):
            overlay.write(frame, record)
            records.append(record)
    (out / "gaze.jsonl").write_bytes(b"".join(map(json_line, records)))
    log.info("see overlay.mp4, gaze.jsonl, street.gaze and training.html in %s", out)
    return "Against simulated truth, on people not trained on:\n\n" + score(records, truths)
