"""The teachers' EM, on made-up people and features."""

import os

import numpy as np
import pytest

from scenegaze.coarse.priors import Priors
from scenegaze.geometry.angles import BIN_CENTRES_DEG, wrap_deg, wrapped_normal
from scenegaze_trainer.data.shards import ROW
from scenegaze_trainer.teachers.sample import Sample

if not os.environ.get("CI"):
    pytest.importorskip("torch", reason="needs the [teachers] extra")

from scenegaze_trainer.teachers.evidence import WAVE, Teacher, agree
from scenegaze_trainer.teachers.observe import Observed

SURE, GUESS = 4, 0  # groups of the keypoint model's answers


def scene(people=80, frames=6, walkers=0.5, seed=0):
    """The sample, what was observed, and the truth. Keypoints are sure of a third of the heads."""
    rng, count = np.random.default_rng(seed), people * frames
    rows = np.zeros(count, ROW)
    rows["track"], frame = np.divmod(np.arange(count), frames)
    rows["t"], rows["face_deg"], rows["given_deg"] = frame / 2, np.nan, np.nan
    path = rng.uniform(-np.pi, np.pi, people)[rows["track"]]
    rows["weight"] = (rng.random(people) < walkers)[rows["track"]]
    rows["velocity"] = 1.2 * (rows["weight"] * [np.sin(path), -np.cos(path)]).T
    yaw = path + rng.normal(0, 0.3, people)[rows["track"]] + rng.normal(0, 0.15, count)
    features = np.column_stack([np.cos(yaw), np.sin(yaw)]) @ rng.normal(0, 1, (2, 40))
    features += rng.normal(0, 1, features.shape)
    sure, yaw_deg = (rng.random(people) < 1 / 3)[rows["track"]], np.degrees(yaw)
    keypoint_deg = np.where(sure, yaw_deg + rng.normal(0, 15, count), rng.uniform(-180, 180, count))
    sample = Sample(rows, np.zeros(count, int), np.arange(count), np.arange(count))
    return sample, Observed(keypoint_deg, np.where(sure, SURE, GUESS), features), yaw_deg


def error_deg(distribution, yaw_deg):
    return np.abs(wrap_deg(np.degrees(np.angle(distribution @ WAVE)) - yaw_deg))


@pytest.mark.parametrize("walkers", [0.5, 0])
def test_sure_labels_spread_to_standing_people_that_no_teacher_spoke_of(walkers):
    sample, observed, yaw_deg = scene(walkers=walkers)
    consensus = agree(sample, observed, Priors.load(), [])
    unspoken = (observed.keypoint_group == GUESS) & (sample.rows["weight"] == 0)
    assert error_deg(consensus.posterior, yaw_deg)[unspoken].mean() < 20
    assert error_deg(consensus.targets, yaw_deg)[unspoken].mean() < 20


def test_a_useless_teacher_is_fitted_as_useless_and_a_good_one_as_good():
    rng, count = np.random.default_rng(0), 600
    yaw_deg, good = rng.uniform(-180, 180, count), np.arange(count) % 2
    said_deg = np.where(good, yaw_deg + rng.normal(0, 15, count), rng.uniform(-180, 180, count))
    others = wrapped_normal(BIN_CENTRES_DEG - yaw_deg[:, None], 10, 0.01)
    teacher = Teacher(np.arange(count), said_deg, good, np.array([[35, 0.25]] * 2))
    (_, useless_share), (good_sd, good_share) = teacher.refitted(others).fitted
    assert useless_share >= 0.75 and good_sd <= 20 and good_share <= 0.1


def test_a_useless_teacher_that_claims_to_be_sure_does_little_harm():
    sample, observed, yaw_deg = scene()
    noise_deg = np.random.default_rng(1).uniform(-180, 180, len(yaw_deg))
    useless = Teacher(sample.asked, noise_deg, 0 * sample.asked, np.array([[20, 0.1]]))
    alone, misled = (
        error_deg(agree(sample, observed, Priors.load(), more).posterior, yaw_deg).mean()
        for more in ([], [useless])
    )
    assert misled < alone + 3


def test_users_labels_teach_where_nothing_else_does():
    sample, observed, yaw_deg = scene(walkers=0)
    observed.keypoint_group[:] = GUESS
    observed.keypoint_deg[:] = 0
    sample.rows["given_deg"][::12] = yaw_deg[::12]
    assert error_deg(agree(sample, observed, Priors.load(), []).targets, yaw_deg).mean() < 25


@pytest.mark.parametrize(("people", "frames"), [(1, 1), (2, 3)])
def test_hardly_any_heads_still_give_distributions(people, frames):
    consensus = agree(*scene(people, frames, walkers=0)[:2], Priors.load(), [])
    np.testing.assert_allclose([consensus.posterior.sum(1), consensus.targets.sum(1)], 1, atol=1e-3)
