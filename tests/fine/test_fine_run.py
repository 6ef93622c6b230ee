"""Near faces in `run`: who gets a fine yaw, the hand-over, and the budget."""

from itertools import count, islice

import cv2
import numpy as np
import pytest

from builders import command, random_bundle, records, write_video
from fine_builders import bell, portraits, random_fine_model, staged
from scenegaze.coarse.chain import summarise
from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import CameraConfig, Config
from scenegaze.config.vision import FineConfig
from scenegaze.fine import near_faces
from scenegaze.fine.density import Estimate
from scenegaze.fine.follower import Follower
from scenegaze.fine.near_faces import Near, NearFaces, least_face_px
from scenegaze.geometry.angles import BIN_CENTRES_DEG, wrap_deg
from scenegaze.pipeline.fusion import Direction, fuse
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.sources.video import VideoFile
from scenegaze_trainer.data.dataset import survey
from scenegaze_trainer.jobs.workers import open_workers
from scenegaze_trainer.recipes.joint.examples import Sampler
from scenegaze_trainer.recipes.paper import random_tests


def coarse_at(yaw_deg, concentration=4):
    p = np.exp(concentration * np.cos(np.radians(BIN_CENTRES_DEG - yaw_deg)))
    return Direction(0, p / p.sum(), *summarise(p[None])[0])


def mean_deg(origin_deg, posterior):
    return np.angle(posterior @ np.exp(1j * np.radians(origin_deg + BIN_CENTRES_DEG)), deg=True)


@pytest.mark.parametrize(("fine_deg", "coarse_deg"), [(20, 55), (-80, 170)])
def test_the_fusion_moves_steadily_from_coarse_to_fine(fine_deg, coarse_deg):
    coarse, estimate = coarse_at(coarse_deg), Estimate.of(bell(fine_deg))
    fused = [fuse(Near(estimate, share, 0.9), coarse) for share in np.linspace(0, 1, 11)]
    assert fused[0][2:] == pytest.approx(coarse[2:], rel=0.06)
    assert fused[-1].yaw_deg == pytest.approx(fine_deg, abs=3) and fused[-1].confidence > 0.9
    assert mean_deg(*fused[-1][:2]) == pytest.approx(fine_deg, abs=3)
    steps = np.abs(wrap_deg(np.diff([direction.yaw_deg for direction in fused])))
    assert steps.max() <= 0.11 * abs(wrap_deg(fine_deg - coarse_deg))


def test_a_doubtful_profile_may_be_turned_further():
    clear, doubtful = (fuse(Near(Estimate.of(bell(88)), 1, score), None) for score in (0.9, 0.7))
    assert clear.yaw_deg < 92 < 98 < doubtful.yaw_deg
    assert doubtful.confidence < 0.8 < 0.95 < clear.confidence


@pytest.fixture(scope="module")
def approach(shared, tmp_path_factory):
    """Someone who looks 45° to the right comes near, stays, and backs away."""
    path = portraits(shared, 6)[45]
    zooms = [*np.linspace(0.45, 1, 25), *[1] * 10, *np.linspace(1, 0.45, 25)]
    frames = [staged(path, zoom, 280 + i) for i, zoom in enumerate(zooms)]
    return write_video(tmp_path_factory.mktemp("fine") / "approach.mp4", frames)


def test_a_near_face_gets_a_fine_yaw_with_no_bundle(shared, approach):
    frames = records(approach, "--model-dir", shared / "models")
    people = [person for frame in frames for person in frame.people if person.method == "fine"]
    assert len(people) > 50
    assert np.median([person.yaw_deg for person in people]) == pytest.approx(45, abs=12)
    assert np.median([person.confidence for person in people]) > 0.8


def test_the_hand_over_has_no_jump_and_reaches_the_posterior(shared, approach, motion, tmp_path):
    bundle = random_bundle(motion)
    bundle.forest.leaves[:] = 200 * coarse_at(-15).posterior / coarse_at(-15).posterior.max()
    bundle.save(path := tmp_path / "b.gaze")
    config = Config(
        bundle=str(path), model_dir=str(shared / "models"), fine=FineConfig(min_face_px=105)
    )
    results = [m for m in Pipeline(load_models(config)).run(VideoFile(approach)) if len(m.id)][8:]
    people = [result.record.people[0] for result in results]
    methods = [person.method for person in people]
    assert (methods[0], methods[25], methods[-1]) == ("coarse", "fine", "coarse")
    yaw_deg = np.array([person.yaw_deg for person in people], float)
    assert np.ptp(yaw_deg) > 35 and np.abs(np.diff(yaw_deg)).max() < np.ptp(yaw_deg) / 3
    heading_deg = mean_deg(results[25].origin_deg[0], results[25].posterior[0])
    assert heading_deg == pytest.approx(people[25].heading_deg, abs=3)


def test_a_users_own_model_is_the_one_that_runs(shared, approach, tmp_path):
    model = random_fine_model()
    model.cue_forests.leaves[:] = 255 * np.eye(13)[6]  # to it, every face is frontal
    model.save(path := tmp_path / "own.fine")
    frames = records(approach, "--model-dir", shared / "models", "--bundle", path)
    assert frames[0].bundle == model.id
    yaws = [p.yaw_deg for frame in frames for p in frame.people if p.method == "fine"]
    assert np.abs(yaws[:10]).max() < 5  # while it takes over from the keypoints, which see 45°
    assert len(yaws) > 40 and np.abs(yaws[10:]).max() < 1


def test_without_yunet_it_says_so_once_and_carries_on(shared, approach, tmp_path):
    (tmp_path / "yolox_nano.onnx").symlink_to(shared / "models/yolox_nano.onnx")
    done = command("run", approach, "--model-dir", tmp_path)
    assert done.stderr.count("no fine yaw") == 1 and "models fetch" in done.stderr
    assert done.stdout.count('"type":"frame"') == 60 and '"fine"' not in done.stdout


def test_the_back_of_a_head_is_no_face(shared):
    """The man of these frames has his back to the camera, and YuNet takes his ear for a face."""
    video = VideoFile(shared / "data/indoor/video.mp4")
    frames = (frame for i, frame in zip(range(420), video, strict=False) if i >= 230)
    pipeline = Pipeline(load_models(Config(model_dir=str(shared / "models"))))
    methods = [p.method for result in pipeline.run(frames) for p in result.record.people]
    assert len(methods) > 150 and "fine" not in methods


def test_someone_who_walks_in_from_the_lower_edge_is_walking_away(shared):
    """His box grows as his legs come into view. He then looks to the right, well past profile, so
    that his face is clear only for a moment, and either it or his keypoints may tell."""
    video = VideoFile(shared / "data/indoor/video.mp4")
    frames = (frame for i, frame in zip(range(780), video, strict=False) if i >= 738)
    config = Config(model_dir=str(shared / "models"), camera=CameraConfig(height_m=3.5))
    pipeline = Pipeline(load_models(config))
    seen = [(result.record.t, p) for result in pipeline.run(frames) for p in result.record.people]
    entering = [p for t, p in seen if t < 76]
    assert len(entering) > 8 and all(abs(p.yaw_deg) > 110 for p in entering)
    paths_deg = [p.walk_deg for p in entering if p.walk_deg is not None]
    assert paths_deg and np.abs(paths_deg).min() > 110
    turned = [p.yaw_deg for t, p in seen if 76.95 < t < 77.65]
    assert len(turned) == 7 and min(turned) > 90 and np.mean(turned) == pytest.approx(115, abs=12)


def crowd(shared, yaws):
    tiles = [cv2.imread(str(portraits(shared, 6)[yaw]))[::3, ::3] for yaw in yaws]
    heads = np.array([[128 * i + 36, 8, 56, 68] for i in range(len(yaws))], float)
    return np.hstack(tiles), heads


def test_a_face_that_has_gone_is_soon_in_doubt(shared):
    (frame, heads), faces, sure = crowd(shared, [30]), NearFaces(), []
    faces.use(FineConfig(), None, shared / "models")
    for i in range(20):
        faces.see(i / 10, frame * (i < 10), np.array([1]), heads)
        sure += [fuse(face, None).confidence for face in faces.finish(i / 10).values()]
    assert min(sure[:10]) > 0.8 and sure[-1] < 0.3


def test_a_nod_shows_within_a_third_of_a_second(shared):
    level, bent = (cv2.imread(str(portraits(shared, 6, p)[0]))[::3, ::3] for p in (0, -60))
    faces, heads, found = NearFaces(), crowd(shared, [0])[1], []
    faces.use(FineConfig(), None, shared / "models")
    for i in range(14):
        faces.see(i / 10, np.ascontiguousarray(level if i < 10 else bent), np.array([1]), heads)
        found.append(faces.finish(i / 10)[1])
    assert abs(found[9].pitch_deg) < 15 and found[13].pitch_deg < -35
    assert found[9].face_px == pytest.approx(0.75 * heads[0, 3], rel=0.25)


@pytest.mark.parametrize(
    ("head_px", "eager", "searches"), [(60, False, 11), (60, True, 50), (28, False, 4)]
)
def test_heads_with_no_usable_face_are_searched_seldom(
    shared, monkeypatch, head_px, eager, searches
):
    """In ten seconds. The smaller head's face would be under `min_face_px`."""
    faces, times, update = NearFaces(), [], Follower.update
    monkeypatch.setattr(Follower, "update", lambda *given: times.append(given[1]) or update(*given))
    faces.use(FineConfig(), None, shared / "models", eager)
    wall, heads = np.full((120, 160, 3), 128, np.uint8), np.array([[50.0, 30, head_px, head_px]])
    for i in range(100):
        faces.see(i / 10, wall, np.array([1]), heads)
    assert len(times) == pytest.approx(searches, abs=1)


def test_no_face_is_large_enough_without_yunet(shared, tmp_path):
    assert least_face_px(FineConfig(min_face_px=30), shared / "models") == 30
    assert least_face_px(FineConfig(), tmp_path) == np.inf
    assert least_face_px(FineConfig(enabled=False), shared / "models") == np.inf


def test_a_files_results_do_not_depend_on_the_machines_speed(shared, approach, monkeypatch):
    def people(look_s):
        monkeypatch.setattr(near_faces, "thread_time", count(step=look_s).__next__)
        pipeline = Pipeline(load_models(Config(model_dir=str(shared / "models"))))
        return [result.record.people for result in pipeline.run(islice(VideoFile(approach), 15))]

    assert (quick := people(1e-4)) == people(0.05) and quick[-1][0].method == "fine"


def test_without_a_clock_faces_still_take_turns(shared):
    (frame, heads), faces = crowd(shared, [-30, 0, 30, 0, -30, 30]), NearFaces()
    faces.use(FineConfig(budget_ms=1), None, shared / "models")
    measured = [faces.see(i / 10, frame, np.arange(6), heads) for i in range(20)]
    assert np.mean([len(ids) for ids in measured[10:]]) == pytest.approx(2, abs=0.15)
    assert set().union(*measured[-4:]) == set(range(6))


def test_faces_share_the_budget(shared, monkeypatch):
    clock = count(step=0.001)  # so each face costs 1 ms
    monkeypatch.setattr(near_faces, "thread_time", clock.__next__)
    yaws = [-60, -30, 0, 30, 60, 0]
    (frame, heads), faces = crowd(shared, yaws), NearFaces(timed=True)
    faces.use(FineConfig(budget_ms=1.5), None, shared / "models")
    for i in range(30):
        faces.see(i / 10, frame, np.arange(6), heads)
        found = faces.finish(i / 10)
    assert next(clock) / 2 == pytest.approx(30 * 0.0015, abs=0.0011)
    assert [found[i].estimate.yaw_deg for i in range(6)] == pytest.approx(yaws, abs=16)
    assert all(face.share == 1 for face in found.values())
    faces.see(3, frame, np.arange(0), heads[:0])
    assert not faces.finish(3) and not faces._tracks


def test_a_face_is_not_lent_to_a_neighbour_and_far_heads_load_nothing(shared):
    (frame, heads), faces = crowd(shared, [30]), NearFaces()
    faces.use(FineConfig(), None, shared / "models")
    faces.see(0, frame, np.array([1]), heads / 3)
    assert "_follower" not in vars(faces)
    faces.see(0.1, frame, np.array([1, 2]), np.vstack([heads + np.array([50, 0, 0, 0]), heads]))
    assert list(faces.finish(0.1)) == [2]


def test_a_standing_persons_face_is_recorded_and_teaches_the_coarse_model(shared, tmp_path):
    frames = [staged(portraits(shared, 6)[45], 0.4, 300 + i % 2) for i in range(110)]
    video, folder = write_video(tmp_path / "stand.mp4", frames), tmp_path / "recording"
    command("collect", video, "--out", folder, "--model-dir", shared / "models")
    camera = CameraConfig(height_m=1.6, tilt_deg=10, hfov_deg=60, roll_deg=0, distortion=0)
    data = survey([folder], tmp_path, camera)
    assert data.shards[0].coverage.sum() > 50 > data.walking_heads
    tests = random_tests(np.random.default_rng(0), (4, 3))
    with open_workers(None) as workers:
        drawn = Sampler(data.shards, None, Priors.load(), None).draw(200, tests, [0], workers)
    taught_deg = wrap_deg(drawn.walk / 256 * 360)
    assert np.abs(taught_deg) == pytest.approx(45, abs=15)
    assert 0.3 < (taught_deg < 0).mean() < 0.7  # mirrored half the time
