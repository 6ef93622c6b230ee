"""Stored fine models. The one in data/v3 is of version 2, and is made of random numbers."""

from dataclasses import replace
from pathlib import Path

import msgpack
import pytest

from scenegaze.fine.density import ANGLES_DEG
from scenegaze.fine.model import FineModel
from scenegaze.formats.bundle import load_fine
from test_released_formats import drawn_face

DATA = Path(__file__).parents[1] / "data"


def test_a_version_2_model_gives_the_answers_that_it_gave():
    model = load_fine(DATA / "v3/random.fine")
    for k, answer in enumerate([(-43.67, 1.91, -1.09), (2.34, 1.02, -8.4), (3.75, 2.48, -0.81)]):
        yaw_deg, density, pitch_deg = model.estimate(drawn_face(k))
        assert (yaw_deg, density @ ANGLES_DEG, pitch_deg) == pytest.approx(answer, abs=0.2)


def test_a_version_1_model_keeps_its_bytes_and_borrows_the_shipped_pitch(tmp_path):
    model = load_fine(stored := DATA / "v2/random.fine")
    model.save(again := tmp_path / "again.fine")
    assert again.read_bytes() == stored.read_bytes()
    assert model.id == msgpack.unpackb(stored.read_bytes())["sha256"].hex()[:12]
    borrowed = replace(model, pitch=FineModel.shipped().pitch).estimate(drawn_face(0)).pitch_deg
    assert model.estimate(drawn_face(0)).pitch_deg == borrowed
