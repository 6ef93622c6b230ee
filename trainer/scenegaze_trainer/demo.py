"""The whole job at a simulated shop front: collect, train, run on other people, and report."""

import logging
import tempfile
from collections import Counter, defaultdict
from datetime import datetime, timezone
from pathlib import Path

import msgspec
import numpy as np
import tomlkit
from tqdm import tqdm

from scenegaze.api.settings import without_outputs
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.outputs import marked, require_writable
from scenegaze.config.schema import Config, load_config, parse_config
from scenegaze.formats.bundle import Bundle
from scenegaze.geometry.angles import WALKING_MPS
from scenegaze.geometry.boxes import iou
from scenegaze.pipeline.collect import collect
from scenegaze.records import Frame, Look, State, Summary, Visit
from scenegaze.report.page import PAGE_MARK
from scenegaze.report.report import write_report
from scenegaze.report.tally import Series
from scenegaze.sources.opencv_setup import set_up_opencv
from scenegaze_trainer.analysis.counting import require_outputs, run_into
from scenegaze_trainer.analysis.folder import Outputs, private_folder
from scenegaze_trainer.replacing import model_at
from scenegaze_trainer.report.page import is_report
from scenegaze_trainer.simulate import ShopFront, Street, Truth
from scenegaze_trainer.train import Options, train
from scenegaze_trainer.validation.evaluate import against_truth

log = logging.getLogger(__name__)

TRAINING_S, TESTING_S = 540, 150
# Learning gains more from other people than from more frames of the same ones.
_TRAINING_FPS, _TESTING_FPS = 3, 5
_CAMERA = "demo-street"
_NOON = datetime(2026, 1, 5, 12, tzinfo=timezone.utc)  # on a Monday
# It uses no model that is downloaded, so its results are the same with or without them.
_SETTINGS = {
    "source": "street.mp4",
    "bundle": "street.gaze",
    "site": "Simulated street",
    "timezone": "UTC",
    "detector": "motion",
    "camera": {"name": _CAMERA},
    "fine": {"enabled": False},
    "keypoints": {"calls_per_s": 0},
}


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


def _watchers(scene: ShopFront, path: Path, records: list[Frame], truths: list[Truth]) -> str:
    """Whether those who were counted are the right people. Each track stands for the person whose
    box it overlapped the most."""
    overlaps: dict[int, Counter[int]] = defaultdict(Counter)
    for record, truth in zip(records, truths, strict=True):
        for person in record.people:
            shares = iou(np.array([person.box]), truth.box)[0]
            overlaps[person.id].update(dict(zip(truth.id.tolist(), shares.tolist(), strict=True)))
    decoder = msgspec.json.Decoder(Frame | Look | State | Summary | Visit)
    visits = [r for r in decoder.decode_lines(path.read_bytes()) if isinstance(r, Visit)]
    counted = {
        (person, name)
        for visit in visits
        for person, _ in overlaps[visit.id].most_common(1)
        for name in visit.attention_s
    }
    scripted = {(person, name) for person, looks in scene.attention_s().items() for name in looks}
    return (
        f"It found {len(counted & scripted)} of the {len(scripted)} scripted watchers, and counted "
        f"{len(counted - scripted)} who had not looked."
    )


def _audience(scene: ShopFront, counted: list[Series]) -> str:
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


def _require_outputs(out: Path, outputs: Outputs, force: bool) -> None:
    """A user's own street.gaze or street.mp4, or targets that they have drawn, are not replaced."""
    has_run = (out / "street.toml").is_file() and marked(_CAMERA.encode())(out / "street.toml")

    def is_own_config(path: Path) -> bool:
        try:
            config = load_config(path, {})
        except ScenegazeError:
            return False
        names = [target.name for target in config.target]
        return has_run and names == list(ShopFront.displays) and not (config.zone or config.mask)

    def is_own_bundle(path: Path) -> bool:
        model = model_at(path)
        return isinstance(model, Bundle) and bool(model.view and model.view.camera == _CAMERA)

    for name, kind, is_own in (
        ("street.toml", "the demo's config", is_own_config),
        ("street.mp4", "the demo's video", lambda _: has_run),
        ("street.gaze", "the demo's bundle", is_own_bundle),
        ("street.gaze.memory", "the demo's memory", lambda _: is_own_bundle(out / "street.gaze")),
        ("training.html", "a training report", is_report),
        ("report.html", "a report's page", marked(PAGE_MARK)),
    ):
        require_writable(out / name, kind, is_own, (), force)
    require_outputs(outputs, (), force)


def _learn(out: Path, config: Config, seconds: float) -> None:
    config = msgspec.structs.replace(config, bundle=None)
    with tempfile.TemporaryDirectory(dir=out, prefix=".scratch-") as scratch:
        log.info("1/4 collecting head tracks from %d s of a simulated street, unlabelled", seconds)
        street, recording = Street(1, seconds, _TRAINING_FPS), Path(scratch, "recording")
        frames = tqdm(street.frames(), total=len(street), unit="frame", leave=False, disable=None)
        collect(((truth.t, frame) for frame, truth in frames), recording, config)
        log.info("2/4 training")
        options = Options(config, report=out / "training.html", teachers=False, force=True)
        train([recording], out / "street.gaze", options)


def demo(
    out: Path, training_s: float = TRAINING_S, testing_s: float = TESTING_S, force: bool = False
) -> str:
    """Leaves its files in `out`, and returns the scores."""
    set_up_opencv()
    config_path, report = out / "street.toml", out / "report.html"
    outputs = Outputs(out / "gaze.jsonl", out / "gaze.csv", out / "overlay.mp4")
    with private_folder(out):
        _require_outputs(out, outputs, force)
        scene = ShopFront(2, testing_s, looking=0.7, fps=_TESTING_FPS)
        text = tomlkit.dumps(_SETTINGS | {"target": scene.targets()})
        config_path.write_text(text)
        config = without_outputs(parse_config(text, config_path, {}))
        _learn(out, config, training_s)
        log.info(
            "3/4 running on %d s of other people, some of whom look at two displays", testing_s
        )
        truths, records = scene.write(out / "street.mp4"), list[Frame]()
        run_into(outputs, config, _NOON, records.append)
        log.info("4/4 reporting")
        counted = write_report([outputs.records], report, force=force)
    log.info("see report.html, overlay.mp4, gaze.csv, gaze.jsonl and training.html in %s", out)
    log.info("to draw targets of your own: scenegaze setup --config %s", config_path)
    return "\n\n".join(
        [
            "Against simulated truth, on people not trained on:",
            score(records, truths),
            _watchers(scene, outputs.records, records, truths),
            _audience(scene, counted),
        ]
    )
