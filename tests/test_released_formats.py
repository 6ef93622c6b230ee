"""Files that a release wrote. They must open whole for ever, so none is ever made again.

Those in v1 are from the simulated street. Those in v2 have what was added later: a fine model of
random numbers, alone and in a bundle with a grey view, and a recording with fine yaws. Those in v3
are a bundle whose finder and head network have random weights, and a version 2 recording of the
simulated street with whole frames.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from scenegaze import Bundle, GazeEstimator
from scenegaze.cli.main import main
from scenegaze.config.schema import CameraConfig, Config
from scenegaze.fine.cues import COLUMNS, POSES_DEG, Aligned
from scenegaze.fleet import known_answers
from scenegaze.formats import recording
from scenegaze.formats.bundle import Site, load_fine
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.predict import predict_appearance
from scenegaze_trainer.data.dataset import survey
from scenegaze_trainer.data.footage import FrameReservoir
from scenegaze_trainer.recipes.memory import load_memory
from scenegaze_trainer.train import Options, train

V1 = Path(__file__).parent / "data" / "v1"
V2, V3 = V1.with_name("v2"), V1.with_name("v3")


def test_a_version_1_bundle_gives_the_answers_that_it_gave():
    bundle = Bundle.load(V1 / "street.gaze")
    estimator, (y, x, colour) = GazeEstimator(bundle, 0), np.indices((32, 32, 3))
    answers = (-45.26, 0.21, 118.21), (-35.79, 0.18, 129.11), (81.44, 0.48, 47.2)
    for k, answer in enumerate(answers):
        head = ((x * (7 + k) + y * y + 60 * colour) % 256).astype(np.uint8)
        (estimate,) = estimator.update(k / 10, [1], [head], [[k / 2, 0]])
        assert estimate[2:] == pytest.approx(answer, rel=0.004, abs=0.01)
    assert load_models(Config(bundle=str(V1 / "street.gaze"))).detector.name == "motion"
    assert load_memory(bundle, V1 / "street.gaze").examples.codes.shape == (40, 252)


def test_a_version_1_recording_reads_whole():
    assert recording.read_header(V1 / "000001.rec").view.size == (960, 540)
    chunks = [chunk for _, chunk in recording.read_chunks(V1 / "000001.rec")]
    assert sum(len(chunk.t) for chunk in chunks) == 39
    assert sum(len(chunk.patches()) for chunk in chunks) == 38


def drawn_face(k):
    """Waves and a disc, by formula, since a generator's numbers may change with NumPy."""
    y, x, colour = np.indices((64, 64, 3))
    waves = 45 * np.sin(x / (3.1 + k) + colour) + 35 * np.cos((y + x * k) / 5.3 - colour)
    crop = (90 + waves + 80 * (np.hypot(x - 24 - 7 * k, y - 30) < 17)).astype(np.uint8)
    features = np.sin(np.arange(16 * COLUMNS[-1], dtype=np.float32) * (k + 0.7)).reshape(16, -1)
    return Aligned(crop, features, np.cos(np.arange(10) + k) / 4)


@pytest.mark.parametrize("name", ["random.fine", "random.gaze"])
def test_a_stored_fine_model_gives_the_answers_that_it_gave(name):
    """So the descriptors, whose words a user's model has learned, cannot change unnoticed."""
    model = load_fine(V2 / name)
    answers = [
        (-6.03, 7.21, 7.1, 2.53, -23.89, -3.21),
        (0.74, -15.75, -14.79, 15.1, -1.61, -3.92),
        (-0.8, -16.53, -12.71, -0.5, -11.94, -3.88),
    ]
    for k, answer in enumerate(answers):
        cues, found = model.cues(drawn_face(k), full=True)
        means = [*np.exp(cues), *(model.poses(drawn_face(k), full) for full in (False, True))]
        assert found.all() and means @ POSES_DEG == pytest.approx(answer, abs=0.1)
    assert load_models(Config(bundle=str(V2 / name), detector="motion")).fine.origin.images == 50


def test_a_version_2_bundle_keeps_its_scene():
    bundle = Bundle.load(V2 / "random.gaze")
    assert (bundle.version, bundle.view.grey, bundle.view.size) == (2, True, (960, 540))
    head = drawn_face(0).crop[::2, ::2].copy()
    (estimate,) = GazeEstimator(bundle, 0).update(0, [1], [head], [[0, 0]])
    assert estimate[2:] == pytest.approx((169.69, 0.49, 101.69), rel=0.004, abs=0.01)


def test_a_recording_with_fine_yaws_reads_whole():
    ((_, chunk),) = recording.read_chunks(V2 / "000001.rec")
    assert chunk.face_deg.tolist() == [-40, recording.NO_FACE, 15]
    assert len(chunk.patches()) == 3


@pytest.mark.parametrize(
    ("path", "version", "id"),
    [
        (V1 / "street.gaze", 1, "74984c81c484"),
        (V2 / "random.gaze", 2, "da4e6f68320a"),
        (V3 / "random.gaze", 3, "558b77cc440f"),
    ],
)
def test_a_bundle_keeps_its_id_and_is_saved_to_the_same_bytes(tmp_path, path, version, id):
    bundle = Bundle.load(path)
    bundle.save(tmp_path / "again.gaze")
    assert (bundle.version, bundle.id) == (version, id)
    assert (tmp_path / "again.gaze").read_bytes() == path.read_bytes()


def test_a_version_3_bundles_networks_give_the_answers_that_they_gave():
    bundle = Bundle.load(V3 / "random.gaze")
    assert bundle.training.site == Site(5, 12.5, 18, 38, 0.875)
    assert bundle.training.labels == ("0123abcd:7:120:45",)
    answers = known_answers.answer(bundle)
    np.testing.assert_allclose(answers.maps[:3, 17], (0.156, -1.201, 0.413), atol=0.002)
    heads = known_answers.synthetic_tracks().heads[[0, 20, 40]]
    np.testing.assert_allclose(
        predict_appearance(heads, bundle)[:, 0], (-37.27, -136.06, -26.04), atol=0.1
    )


def test_a_version_2_recording_reads_whole_with_its_frames():
    header = recording.read_header(V3 / "000001.rec")
    assert (header.version, header.footage) == (2, "0123abcd0123abcd")
    patches = np.concatenate([c.patches() for _, c in recording.read_chunks(V3 / "000001.rec")])
    assert patches.shape == (116, 96, 64, 3)
    (reservoir := FrameReservoir(0)).offer_recorded(V3)
    assert np.shape(reservoir.frames()) == (3, 270, 480, 3)


def test_a_version_1_recording_can_be_added_to(street, tmp_path):
    old = shutil.copy(V1 / "000001.rec", tmp_path / "000001.rec")
    assert main(["collect", str(street / "short.mp4"), "--out", str(tmp_path)]) == 0
    assert old.read_bytes() == (V1 / "000001.rec").read_bytes()
    data = survey([tmp_path], tmp_path, CameraConfig(height_m=5, tilt_deg=19, hfov_deg=48))
    (first, rows), second = (data.shards[0], data.shards[0].rows()), data.shards[1]
    assert len(rows) == 38 and len(second.rows()) > 100
    assert np.array_equal(first.patches(rows)[:, 16:48, 16:48], first.heads(rows))


@pytest.mark.slow
def test_a_version_1_bundle_and_memory_are_updated_from_both_kinds_of_recording(street, tmp_path):
    old = Bundle.load(V1 / "street.gaze").training
    paths = [V1 / "000001.rec", street / "recording"]
    new = train(paths, tmp_path / "b.gaze", Options(update=V1 / "street.gaze")).training
    assert new.heads == old.heads + 38 + Bundle.load(street / "street.gaze").training.heads
