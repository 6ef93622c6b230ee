"""The whole job on the simulated street: collect, train, run on other people, and report."""

import logging
import tempfile
from datetime import datetime, timezone
from pathlib import Path

import msgspec
import numpy as np
import tomlkit

from scenegaze.config.schema import CameraConfig, Config, load_config
from scenegaze.config.sinks import FilesConfig
from scenegaze.config.vision import FineConfig
from scenegaze.daemon.service import started
from scenegaze.geometry.angles import WALKING_MPS
from scenegaze.geometry.boxes import iou
from scenegaze.pipeline.collect import collect
from scenegaze.records import Frame
from scenegaze.report.local_time import Period
from scenegaze.report.report import write_report
from scenegaze.report.tally import Series
from scenegaze.sinks.overlay_video import OverlayVideo
from scenegaze.sources.video import VideoFile
from scenegaze_trainer.simulate import Shoppers, Street, Truth
from scenegaze_trainer.train import Options, train
from scenegaze_trainer.validation.evaluate import against_truth

log = logging.getLogger(__name__)

TRAINING_S, TESTING_S = 240, 60
_CAMERA = "demo-street"
_NOON = datetime(2026, 1, 5, 12, tzinfo=timezone.utc)  # on a Monday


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


def _audience(scene: Shoppers, counted: list[Series]) -> str:
    lines = ["target     watchers  scripted    attention  scripted"]
    for series in counted:
        if name := series.target:
            true = [s for looks in scene.attention_s().values() if (s := looks.get(name))]
            total = series.figures
            lines.append(
                f"{name:<10} {total.watchers:8.0f} {len(true):9} "
                f"{total.attention_s:10.1f} s {sum(true):7.1f} s"
            )
    return "\n".join(lines)


def _run(config: Config, out: Path) -> list[Frame]:
    """As `run --overlay overlay.mp4 > gaze.jsonl` would."""
    records = []
    with tempfile.TemporaryDirectory(dir=out, prefix=".scratch-") as scratch:
        config = msgspec.structs.replace(config, stdout=False, files=FilesConfig(scratch))
        with (
            started(lambda: config, start_time=_NOON) as loop,
            OverlayVideo(out / "overlay.mp4", loop.source.fps or 10) as overlay,
        ):
            loop.add_consumer(
                lambda result: overlay.write(result, config, loop.counter.looking), pictures=True
            )
            loop.add_consumer(lambda result: records.append(result.record))
            loop.run(lambda: False)
        parts = sorted(Path(scratch).glob("*.jsonl"))
        (out / "gaze.jsonl").write_bytes(b"".join(part.read_bytes() for part in parts))
    return records


def demo(out: Path, training_s: float = TRAINING_S, testing_s: float = TESTING_S) -> str:
    """Leaves its files in `out`, and returns the scores."""
    out.mkdir(parents=True, exist_ok=True)
    config = Config(detector="motion", camera=CameraConfig(name=_CAMERA), fine=FineConfig(False))
    with tempfile.TemporaryDirectory(dir=out, prefix=".scratch-") as scratch:
        log.info("1/5 rendering %d s of a simulated street", training_s)
        Street(1, training_s).write(footage := Path(scratch, "footage.mp4"))
        log.info("2/5 collecting head tracks, with no labels")
        collect(VideoFile(footage), recording := Path(scratch, "recording"), config)
        log.info("3/5 training")
        train(
            [recording],
            out / "street.gaze",
            Options(report=out / "training.html", teachers=False, force=True),
        )
    log.info("4/5 running on %d s of other people, some of whom look at two displays", testing_s)
    scene = Shoppers(2, testing_s)
    truths = scene.write(out / "street.mp4")
    settings = {
        **{"source": "street.mp4", "bundle": "street.gaze"},
        **{"site": "Simulated street", "timezone": "UTC"},
        **{"camera": {"name": _CAMERA}, "fine": {"enabled": False}, "target": scene.targets()},
    }
    (out / "street.toml").write_text(tomlkit.dumps(settings))
    records = _run(load_config(out / "street.toml", {}), out)
    log.info("5/5 reporting")
    counted = write_report([out / "gaze.jsonl"], out / "report.html", None, Period())
    log.info("see report.html, overlay.mp4, gaze.jsonl and training.html in %s", out)
    log.info("to draw targets of your own: scenegaze setup --config %s", out / "street.toml")
    parts = score(records, truths), _audience(scene, counted)
    return "\n\n".join(["Against simulated truth, on people not trained on:", *parts])
