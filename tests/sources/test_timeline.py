import numpy as np
import pytest

from scenegaze.sources.timeline import Timeline

FRAMES = np.arange(1000)


def times(stamps, stated_fps=0, fps=None):
    found = np.array(list(Timeline(stamps.tolist(), stated_fps, fps)))
    assert len(found) == len(stamps) and np.diff(found).min() > 0
    return found - found[0]


@pytest.mark.parametrize("seed", range(40))
def test_steady_stamps_are_kept_through_drops_gaps_and_a_change_of_rate(seed):
    rng = np.random.default_rng(seed)
    fps = rng.choice([2, 7, 15, 25, 29.97, 60])
    steps = rng.geometric(rng.choice([1, 0.95, 0.6]), 1000) / fps
    steps[rng.integers(1000, size=rng.integers(6))] = rng.uniform(1, 1000)
    if seed % 4 == 0:
        steps = np.where(rng.integers(1000) < FRAMES, 1.6, 1) / fps
    stamps = np.round(np.cumsum(steps), 3)
    assert times(stamps, rng.choice([0, fps])) == pytest.approx(stamps - stamps[0], abs=0.002)


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("fps", [7, 25])
@pytest.mark.parametrize("kind", ["jitter", "pairs", "bunches", "random bunches", "stall"])
def test_stamps_of_arrival_give_the_speeds_of_the_true_times(kind, fps, stated):
    rng = np.random.default_rng(0)
    truth = FRAMES / fps + 900 * (FRAMES >= 600)
    flushes = np.append(np.flatnonzero(rng.random(1000) < 0.25), [599, 999])
    stamps = {
        "jitter": truth + rng.uniform(0, 0.9 / fps, 1000),
        "pairs": truth[FRAMES | 1] + FRAMES % 2 * 0.01,
        "bunches": truth[FRAMES // 10 * 10 + 9] + FRAMES % 10 * 0.002,
        "random bunches": truth[[flushes[flushes >= n].min() for n in FRAMES]],
        "stall": np.where(abs(FRAMES - 250) < 20, truth[270], truth),
    }[kind]
    found = times(stamps, fps * stated)
    half_seconds = found[fps // 2 :] - found[: -(fps // 2)]
    ratios = half_seconds / (truth[fps // 2 :] - truth[: -(fps // 2)])
    assert np.quantile(np.abs(ratios - 1), 0.9) < 0.1
    assert np.ptp(found - truth) < (8 if kind == "random bunches" else 1.5) / fps


@pytest.mark.parametrize(
    "spoil",
    [
        lambda s: np.where(FRAMES == 300, 5000, s),
        lambda s: np.where(FRAMES == 300, -5000, s),
        lambda s: np.where(FRAMES % 50 == 7, np.nan, s),
        lambda s: np.where(FRAMES % 50 == 7, s - 0.1, s),
        lambda s: s % 33,
    ],
)
def test_a_stamp_that_is_wild_missing_repeated_or_set_back_is_bridged(spoil):
    assert times(spoil(FRAMES / 10)) == pytest.approx(FRAMES / 10, abs=0.001)


def test_a_given_rate_overrides_any_clock():
    wrong = np.cumsum(np.random.default_rng(0).choice([0, 0.04, 0.2], 1000))
    assert times(wrong, 25, fps=7) == pytest.approx(FRAMES / 7)
    assert times(FRAMES * 3600.0, fps=2) == pytest.approx(FRAMES / 2)
    assert times(FRAMES * np.nan, fps=2) == pytest.approx(FRAMES / 2)
