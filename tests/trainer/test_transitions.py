import numpy as np
import pytest
from scipy.optimize import minimize

from scenegaze.coarse.priors import Priors
from scenegaze_trainer.chain import transitions
from scenegaze_trainer.chain.transitions import quickened


@pytest.mark.parametrize(
    "priors", [Priors.load(), quickened(Priors.load())], ids=["paper", "joint"]
)
@pytest.mark.parametrize("walking", [0, 1])
def test_t_meets_its_constraints_and_the_joint_chain_moves_by_it(priors, walking):
    motion = transitions.build_motion(priors)
    steady = priors.steady_state() if walking else np.full(32, 1 / 32)
    for k, interval_s in enumerate(transitions.INTERVALS_S):
        q = transitions.step_matrices(*transitions.step_kernels(priors, interval_s))
        z = transitions.optimise_weights(q, steady, transitions.acceleration(priors, 1e3)[0])
        t = np.einsum("si,sij->ij", z, q)
        assert z.min() > 0
        assert np.abs(z.sum(0) - 1).max() < 1e-6
        assert np.abs(steady @ t / steady - 1).max() < 1e-6
        state = np.einsum("i,si,sij->sj", steady, z, q)
        flow = np.einsum("ri,rsi,sij->isj", state, motion.switch[k, walking], q)
        assert np.abs(flow.sum(0) / state - 1).max() < 1e-3
        assert np.abs(flow.sum(1) / steady[:, None] - t).max() < 1e-3


def test_weights_are_the_optimum_and_pull_the_head_back():
    priors = Priors.load()
    q = transitions.step_matrices(*transitions.step_kernels(priors, 0.1))
    steady, preferred = priors.steady_state(), np.array([0.8, 0.1, 0.1])
    z = transitions.optimise_weights(q, steady, preferred)

    def violations(x):
        x = x.reshape(3, 32)
        return np.r_[x.sum(0) - 1, (np.einsum("i,si,sij->j", steady, x, q) / steady - 1)[1:]]

    start = np.repeat(preferred, 32)
    best = minimize(
        lambda x: ((x - start) ** 2).sum(),
        start,
        method="SLSQP",
        bounds=[(transitions.MIN_WEIGHT, 1)] * 96,
        constraints={"type": "eq", "fun": violations},
        tol=1e-12,
    )
    assert np.abs(best.x - z.ravel()).max() < 1e-3
    assert z[2, 4] > 2 * z[1, 4]  # 45° to the positive side, it more often turns negative


def test_a_is_the_fitted_one_at_its_own_interval():
    priors = Priors.load()
    a = transitions.acceleration(priors, priors.acceleration_interval_s)
    assert np.abs(a - priors.acceleration).max() < 0.01
