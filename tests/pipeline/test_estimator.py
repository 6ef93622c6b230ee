import numpy as np
import pytest

from builders import random_bundle
from scenegaze import GazeEstimator, ScenegazeError
from scenegaze.geometry.angles import wrap_deg

RNG = np.random.default_rng(0)
HEADS = RNG.integers(0, 256, (40, 32, 32, 3), np.uint8)
STILL = np.zeros((1, 2))


@pytest.fixture
def bundle(motion):
    return random_bundle(motion)


@pytest.mark.parametrize(("lag_s", "frames_late"), [(0, 0), (0.5, 5), (0.25, 3)])
def test_estimates_come_once_and_on_time(bundle, lag_s, frames_late):
    estimator, seen = GazeEstimator(bundle, lag_s), []
    for k in range(20):
        estimates = estimator.update(k / 10, [4], HEADS[[k]], STILL)
        assert estimates.t.tolist() == ([(k - frames_late) / 10] if k >= frames_late else [])
        seen += estimates.t.tolist()
    assert seen + estimator.flush().t.tolist() == [k / 10 for k in range(20)]
    assert not estimator.flush()


def test_a_track_that_ends_is_flushed_and_forgotten(bundle):
    estimator = GazeEstimator(bundle)
    estimator.update(0.0, [1, 2], HEADS[:2], np.zeros((2, 2)))
    assert estimator.flush([2, 99]).track.tolist() == [2]
    assert estimator.update(0.6, [], [], []).track.tolist() == [1]
    estimator.update(4.0, [], [], [])
    assert len(estimator._filter._filter) == 0


def test_memory_does_not_grow_with_a_tracks_age(bundle):
    estimator, held = GazeEstimator(bundle), []
    for k in range(3000):
        estimator.update(k / 30, [1, 100 + k // 50], HEADS[:2], np.zeros((2, 2)))
        held.append(estimator._filter._filter.frames_held)
    assert max(held[1500:]) <= max(held[:300])


def test_other_people_do_not_change_an_estimate(bundle):
    def track_five(crowd):
        estimator, out = GazeEstimator(bundle), []
        for k in range(30):
            ids = np.random.default_rng(k).permutation([5, *range(10 + k, 10 + k + crowd)])
            velocity = np.column_stack([np.sin(ids + k / 9), np.cos(ids)])
            out += estimator.update(k / 7, ids, HEADS[(ids + k) % 40], velocity)
        return [e for e in [*out, *estimator.flush()] if e.track == 5]

    assert track_five(0) == track_five(35)


@pytest.mark.parametrize(
    ("velocity", "yaw"),
    [((0, -1), 0), ((1, 0), 90), ((0, 1), 180), ((-1, 0), -90), ((-0.1, 1), -174.3)],
)
def test_a_hidden_head_leaves_the_walking_direction(bundle, velocity, yaw):
    (estimate,) = GazeEstimator(bundle, 0).update(0, [1], HEADS[:1], [velocity], visible=[False])
    assert abs(wrap_deg(estimate.yaw_deg - yaw)) < 0.1
    assert -180 <= estimate.yaw_deg <= 180


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0.0, [1], HEADS[:1], STILL), "later than"),
        ((np.nan, [1], HEADS[:1], STILL), "finite"),
        ((1.0, [1, 1], HEADS[:2], np.zeros((2, 2))), "twice"),
        ((1.0, [1.5], HEADS[:1], STILL), "track_ids"),
        ((1.0, [1], HEADS[:2], STILL), "heads"),
        ((1.0, [1], HEADS[:1, :24], STILL), "heads"),
        ((1.0, [1], HEADS[:1] / 255, STILL), "uint8"),
        ((1.0, [1], HEADS[:1], [[np.nan, 0]]), "NaN"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(bundle, arguments, cause):
    estimator = GazeEstimator(bundle)
    estimator.update(0.0, [1], HEADS[:1], STILL)
    with pytest.raises(ScenegazeError, match=cause):
        estimator.update(*arguments)
    assert estimator.update(1.0, [1], HEADS[:1], STILL).t.tolist() == [0.0]
