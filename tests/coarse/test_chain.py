import math
from dataclasses import replace

import numpy as np
import pytest

from builders import random_bundle
from scenegaze import GazeEstimator
from scenegaze.coarse.chain import neutral_chain, smooth, summarise
from scenegaze.coarse.priors import Priors
from scenegaze.geometry.angles import BIN_CENTRES_DEG, walk_deg, wrap_deg
from scenegaze_trainer.chain.em import changed_trees
from scenegaze_trainer.chain.transitions import step_matrices


def random_track(rng, frames):
    t = np.cumsum(rng.choice([0.033, 0.1, 0.14, 0.33], frames))
    angle = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.3, frames))
    velocity = rng.choice([0.2, 1.3], (frames, 1)) * np.column_stack([np.sin(angle), np.cos(angle)])
    return t, velocity, rng.integers(0, 256, (frames, 32, 32, 3), np.uint8)


def nearest(grid, value):
    return np.abs(np.log(grid / value)).argmin()


def enumerate_paths(bundle, t, velocity, heads):
    """The weight of every path through the 96 states, then each frame's summary."""
    chain, motion = bundle.chain, bundle.chain.motion
    log_like, leaves = bundle.forest.classify(heads)
    walking, origins = np.hypot(*velocity.T) > 0.7, []
    for i in range(len(t)):
        origins.append(walk_deg(velocity)[i] if walking[i] else origins[-1] if i else 0)
        dt = t[i] - t[i - 1] if i else 0.2
        image = np.interp(BIN_CENTRES_DEG + origins[i], BIN_CENTRES_DEG, log_like[i], period=360)
        image = (
            np.exp(min(1, dt / chain.evidence_s[int(walking[i])]) * (image - image.max())) + 1e-4
        )
        if i == 0:
            paths = (motion.start[int(walking[0])] * image).ravel()
            continue
        steps = math.ceil(dt / motion.interval_s[-1])
        k = nearest(motion.interval_s, dt / steps)
        switch = motion.switch[k, int(walking[i] and walking[i - 1])]
        step = np.einsum("rsi,sij->risj", switch, step_matrices(motion.slip[k], motion.turn[k]))
        link = np.linalg.matrix_power(step.reshape(96, 96), steps).reshape(96, 3, 32)
        if walking[i] and not walking[i - 1]:
            link = np.roll(link, -round((origins[i] - origins[i - 1]) / 11.25), 2)
            onset = min(1, t[i] - max(t[:i][walking[:i]], default=-math.inf))
            image *= 1 - onset + onset * 32 * motion.start[1].sum(0)
        c = nearest(chain.change_interval_s, dt)
        fade = min(dt / chain.change_interval_s[c], chain.change_interval_s[c] / dt)
        still = 1 + (chain.change[c, (leaves[i] != leaves[i - 1]).sum()] - 1) * fade
        paths = paths[..., None] * (link * image * [[still], [1], [1]]).reshape(96, 96)
    marginals = [np.moveaxis(paths, i, 0).reshape(3, 32, -1).sum((0, 2)) for i in range(len(t))]
    summary = summarise(np.array(marginals))
    summary[:, 0] += origins
    return summary


def filtered(bundle, lag_s, t, velocity, heads):
    estimator = GazeEstimator(bundle, lag_s)
    out = [e for i in range(len(t)) for e in estimator.update(t[i], [7], heads[[i]], velocity[[i]])]
    return np.array([*out, *estimator.flush()])[:, 2:]


def assert_same(a, b):
    assert np.abs(wrap_deg(a[:, 0] - b[:, 0])).max() < 0.05
    assert np.abs(a[:, 1] - b[:, 1]).max() < 1e-3
    assert np.abs(a[:, 2] - b[:, 2]).max() < 0.4


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("lag_s", [0, 0.15, math.inf])
def test_filter_equals_brute_force_enumeration(motion, seed, lag_s):
    bundle, track = random_bundle(motion, seed), random_track(np.random.default_rng(seed), 3)
    t = track[0]
    expected = [
        enumerate_paths(bundle, *(x[t <= now + lag_s] for x in track))[i] for i, now in enumerate(t)
    ]
    assert_same(filtered(bundle, lag_s, *track), np.array(expected))


@pytest.mark.parametrize("seed", range(4))
def test_unbounded_lag_equals_the_trainers_smoother(motion, seed):
    bundle = random_bundle(motion, seed)
    t, velocity, heads = random_track(np.random.default_rng(seed), 200)
    t[120:] += 10  # a gap that restarts both
    log_like, leaves = bundle.forest.classify(heads)
    smoothed = smooth(
        bundle.chain, np.zeros(200, int), t, velocity, log_like, changed_trees(leaves)
    )
    assert np.array_equal(filtered(bundle, math.inf, t, velocity, heads), smoothed.summary)


@pytest.mark.parametrize("fps", [3, 10, 30])
def test_a_walker_settles_on_the_steady_state(motion, fps):
    frames = 120 * fps
    log_like = np.zeros((frames, 32), np.float32)
    log_like[0, 16] = 1e3  # they start out looking backwards
    chain, away = neutral_chain(motion, 1, (0.1, 0.1)), np.tile([0.0, 1.3], (frames, 1))
    unknown, t = np.full(frames, -1, np.int32), np.arange(frames) / fps
    direction = smooth(chain, np.zeros(frames, int), t, away * (1, -1), log_like, unknown).direction
    steady = Priors.load().steady_state()
    assert direction[0, 16] > 0.5
    assert np.abs(direction[-1] / steady - 1).max() < 0.01


def test_summary_of_a_known_density():
    p = np.exp(-0.5 * (wrap_deg(BIN_CENTRES_DEG - 176) / 30) ** 2)
    yaw, confidence, interval = summarise(p[None])[0]
    assert yaw == pytest.approx(176, abs=0.3)
    assert confidence == pytest.approx(math.erf(22.5 / 30 / 2**0.5), abs=0.01)
    assert interval == pytest.approx(1.2816 * 30, abs=0.8)
    assert summarise(np.ones((1, 32)))[0, 1:] == pytest.approx((0.125, 144), abs=0.2)


def test_blur_widens_only_the_people_who_stand(motion):
    bundle = random_bundle(motion)
    blur = np.array([np.full(32, 1 / 32), np.eye(32)[0]], np.float32)
    track = random_track(np.random.default_rng(0), 40)
    blurred = filtered(replace(bundle, chain=replace(bundle.chain, blur=blur)), 0, *track)
    walking = np.hypot(*track[1].T) > 0.7
    assert np.array_equal(blurred[walking], filtered(bundle, 0, *track)[walking])
    assert blurred[~walking, 1] == pytest.approx(0.125, abs=1e-4)
