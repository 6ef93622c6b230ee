"""The good files that fuzz.py starts from, and all that is done with a file that loads."""

import io
import math
import os
import shutil
import zlib
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import msgspec
import numpy as np

from scenegaze import Bundle
from scenegaze.base.errors import ScenegazeError
from scenegaze.cli.main import main
from scenegaze.config.schema import CameraConfig
from scenegaze.fine.cues import COLUMNS, Aligned
from scenegaze.fine.model import SHIPPED, FineModel
from scenegaze.fine.predict import smoothed
from scenegaze.fleet.known_answers import synthetic_tracks
from scenegaze.formats import recording
from scenegaze.formats.bundle import load_model
from scenegaze.formats.describe import describe
from scenegaze.pipeline.predict import predict, predict_appearance
from scenegaze.vision.finder import FinderRunner
from scenegaze_trainer.data.dataset import survey
from scenegaze_trainer.data.footage import FrameReservoir
from scenegaze_trainer.data.views import MIN_SAMPLES
from scenegaze_trainer.simulate import Street

RELEASED = Path(__file__).parents[1] / "tests/data/v1"
WITH_NETWORKS = RELEASED.with_name("v3")
SIZE = 640, 360
CAMERA = CameraConfig(height_m=5, tilt_deg=19, hfov_deg=48, roll_deg=0, distortion=0)


def _command(*arguments: object) -> None:
    errors = io.StringIO()
    with Path(os.devnull).open("w") as out, redirect_stdout(out), redirect_stderr(errors):
        if main([*map(str, arguments)]):
            raise ScenegazeError(errors.getvalue())


def seed_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Bundles and recordings: the first release's, and this one's."""
    released = Bundle.load(RELEASED / "street.gaze")
    forest, trees = released.forest, 5
    leaves = forest.row_of_code[trees].min()
    few = forest.tests[:trees], forest.leaf_depths[:leaves], forest.leaves[:leaves]
    chain = replace(released.chain, change=released.chain.change[:, : trees + 1])
    small = replace(released, forest=type(forest)(*few, "logit", 0.01), chain=chain)
    small.save(folder / "small.gaze")
    replace(small, fine=FineModel.shipped()).save(folder / "near.gaze")
    Street(1, 14, size=SIZE).write(folder / "long.mp4")
    _command("collect", folder / "long.mp4", "--detector", "motion", "--out", folder)
    made = (folder / f"{name}.gaze" for name in ("small", "near"))
    return (
        [RELEASED / "street.gaze", *made, WITH_NETWORKS / "random.gaze", SHIPPED],
        [
            RELEASED / "000001.rec",
            *recording.recording_files(folder),
            WITH_NETWORKS / "000001.frames",
        ],
    )


def _use_fine(model: FineModel, rng: np.random.Generator) -> None:
    """On faces from flat to pure noise, with and without landmarks."""
    estimates = []
    for number, side in enumerate((1, 3, 12, 64)):
        levels = rng.choice([2, 256])
        picture = rng.integers(0, levels, (side, side, 3)) * (255 // (levels - 1))
        crop = cv2.resize(picture.astype(np.uint8), (64, 64))
        features = rng.random((rng.choice([0, 16]), COLUMNS[-1]), np.float32)
        face = Aligned(crop, features, rng.normal(0, 0.2, 10))
        estimates += [
            (number / 10 + full / 20, model.estimate(face, full)) for full in (False, True)
        ]
    for estimate in smoothed(estimates, 0.2):
        assert abs(estimate.yaw_deg) <= 90, "a fine yaw is out of range"
        assert abs(estimate.density.sum() - 1) < 1e-3, "a density is not one"


class Uses:
    def __init__(self, folder: Path) -> None:
        self._folder, self._tracks = folder, synthetic_tracks(3)
        (folder / "frames").mkdir()
        for number, (frame, _) in enumerate(islice(Street(1, 14, size=SIZE).frames(), 90, 120, 2)):
            cv2.imwrite(f"{folder}/frames/{number:02d}.bmp", frame)

    def bundle(self, path: Path) -> None:
        bundle = load_model(path)
        msgspec.json.encode(describe(path))
        if fine := bundle if isinstance(bundle, FineModel) else bundle.fine:
            _use_fine(fine, np.random.default_rng(zlib.crc32(path.read_bytes())))
        if isinstance(bundle, FineModel):
            return
        for answers in (
            predict(self._tracks, bundle),
            predict(self._tracks, bundle, math.inf),
            predict_appearance(self._tracks.heads, bundle),
        ):
            assert (np.abs(answers) <= (180.01, 1.001, 180.01)).all(), "an answer is out of range"
        if bundle.finder:  # `run` leaves it aside, having no general detector here to check it
            found = FinderRunner(bundle.finder).find(cv2.imread(f"{self._folder}/frames/00.bmp"))
            assert all(np.isfinite(part).all() for part in found), "a detection is not finite"
        _command("run", self._folder / "frames", "--fps", 5, "--bundle", path)

    def recording(self, path: Path) -> None:
        if path.suffix == recording.FRAMES_SUFFIX:
            with TemporaryDirectory() as alone:
                shutil.copy(path, alone)
                FrameReservoir(0).offer_recorded(Path(alone))
            return
        facts = describe(path)
        msgspec.json.encode(facts)
        if facts["heads"] >= MIN_SAMPLES:  # as `train` reads it, calibration and all
            for shard in survey([path], self._folder, CAMERA).shards:
                shard.heads(shard.rows())
        elif facts["heads"]:
            for _, chunk in recording.read_chunks(path):
                chunk.patches()
        else:
            raise ScenegazeError("nothing is left of it")
