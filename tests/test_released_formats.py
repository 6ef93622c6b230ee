"""Files that a release wrote, from the simulated street. They must open whole for ever."""

from pathlib import Path

import numpy as np
import pytest

from scenegaze import Bundle, GazeEstimator, recording
from scenegaze.config import Config
from scenegaze.kit import load_kit
from scenegaze_trainer.memory import load_memory

V1 = Path(__file__).parent / "data" / "v1"


def test_a_version_1_bundle_gives_the_answers_that_it_gave():
    bundle = Bundle.load(V1 / "street.gaze")
    estimator, (y, x, colour) = GazeEstimator(bundle, 0), np.indices((32, 32, 3))
    answers = (-45.26, 0.21, 118.21), (-35.79, 0.18, 129.11), (81.44, 0.48, 47.2)
    for k, answer in enumerate(answers):
        head = ((x * (7 + k) + y * y + 60 * colour) % 256).astype(np.uint8)
        (estimate,) = estimator.update(k / 10, [1], [head], [[k / 2, 0]])
        assert estimate[2:] == pytest.approx(answer, rel=0.004, abs=0.01)
    assert load_kit(Config(bundle=str(V1 / "street.gaze"))).detector.name == "motion"
    assert load_memory(bundle, V1 / "street.gaze").examples.codes.shape == (40, 252)


def test_a_version_1_recording_reads_whole():
    assert recording.read_header(V1 / "000001.rec").view.size == (960, 540)
    chunks = [chunk for _, chunk in recording.read_chunks(V1 / "000001.rec")]
    assert sum(len(chunk.t) for chunk in chunks) == 39
    assert sum(len(chunk.patches()) for chunk in chunks) == 38
