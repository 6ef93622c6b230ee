"""The good files that fuzz.py starts from, and all that is done with a file that loads."""

import io
import math
import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import msgspec
import numpy as np

from scenegaze import Bundle, cli, recording
from scenegaze.config import CameraConfig
from scenegaze.errors import ScenegazeError
from scenegaze.fleet.known_answers import synthetic_tracks
from scenegaze.inspection import describe
from scenegaze.predict import predict, predict_appearance
from scenegaze_trainer.dataset import survey
from scenegaze_trainer.simulate import Street
from scenegaze_trainer.views import MIN_SAMPLES

RELEASED = Path(__file__).parents[1] / "tests/data/v1"
SIZE = 640, 360
CAMERA = CameraConfig(height_m=5, tilt_deg=19, hfov_deg=48, roll_deg=0, distortion=0)


def _command(*arguments: object) -> None:
    errors = io.StringIO()
    with Path(os.devnull).open("w") as out, redirect_stdout(out), redirect_stderr(errors):
        if cli.main([*map(str, arguments)]):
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
    Street(1, 14, size=SIZE).write(folder / "long.mp4")
    _command("collect", folder / "long.mp4", "--detector", "motion", "--out", folder)
    return (
        [RELEASED / "street.gaze", folder / "small.gaze"],
        [RELEASED / "000001.rec", *recording.recording_files(folder)],
    )


class Uses:
    def __init__(self, folder: Path) -> None:
        self._folder, self._tracks = folder, synthetic_tracks(3)
        (folder / "frames").mkdir()
        for number, (frame, _) in enumerate(islice(Street(1, 14, size=SIZE).frames(), 90, 120, 2)):
            cv2.imwrite(f"{folder}/frames/{number:02d}.bmp", frame)

    def bundle(self, path: Path) -> None:
        bundle = Bundle.load(path)
        msgspec.json.encode(describe(path))
        for answers in (
            predict(self._tracks, bundle),
            predict(self._tracks, bundle, math.inf),
            predict_appearance(self._tracks.heads, bundle),
        ):
            assert (np.abs(answers) <= (180.01, 1.001, 180.01)).all(), "an answer is out of range"
        _command("run", self._folder / "frames", "--fps", 5, "--bundle", path)

    def recording(self, path: Path) -> None:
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
