import msgspec
import numpy as np
import pytest

from builders import command
from scenegaze.base.errors import ScenegazeError
from scenegaze.coarse.priors import Priors
from scenegaze_trainer.chain.fit_priors import (
    fit_priors,
    fit_steady_state,
    fit_velocity_mixture,
    read_stretches,
)


def test_the_shipped_priors_are_what_the_command_fits(shared, tmp_path):
    shipped, out = Priors.load(), tmp_path / "priors.json"
    command(
        "priors",
        shared / "data/caviar/gaze.csv",
        "--fps",
        25,
        "--out",
        out,
        "--credit",
        shipped.credit,
    )
    for ours, theirs in zip(
        *map(msgspec.structs.astuple, (Priors.load(out), shipped)), strict=True
    ):
        assert ours == theirs if isinstance(ours, str) else np.allclose(ours, theirs, rtol=0.01)


def test_the_mixtures_recover_known_numbers():
    rng = np.random.default_rng(0)
    offsets = np.r_[rng.normal(0, 12, 6000), rng.normal(0, 45, 3000), rng.uniform(-180, 180, 1000)]
    weights, sd = fit_steady_state(offsets)
    assert weights == pytest.approx([0.6, 0.3, 0.1], abs=0.03)
    assert sd == pytest.approx([12, 45], rel=0.1)
    turns = rng.lognormal(np.log(80), 0.6, 3000) * rng.choice([-1, 1], 3000)
    *fitted, shares = fit_velocity_mixture(np.r_[rng.normal(0, 6, 7000), turns])
    assert fitted == pytest.approx([6, 80, 0.6], rel=0.08)
    assert shares.mean(0) == pytest.approx([0.7, 0.15, 0.15], abs=0.02)


def labels():
    rng = np.random.default_rng(1)
    gaze = np.cumsum(rng.normal(0, 4, 600))
    rows = [
        f"{k // 100},{k / 10},{k * 2.5},{-k},{20 + gaze[k] % 40:.1f},walking" for k in range(600)
    ]
    return "\n".join(["id,t,body_x,body_y,gaze_image_deg,movement", *rows])


def fitted(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    return fit_priors(read_stretches(tmp_path / "labels.csv", None), "")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: "Lobby, March\n\n" + text.replace("\n", "\n,,,,,\n") + "\n\n",
        lambda text: text.replace(",", ", ").replace("body_x", "Body X"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_priors(tmp_path, resave):
    assert fitted(tmp_path, resave(labels())) == fitted(tmp_path, labels())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace("movement", "action"), "header"),
        (lambda text: text.replace(",0.3,", ",soon,"), "line 5: t is 'soon'"),
        (lambda text: text.replace(",0.3,", ",0.2,"), "twice"),
        (lambda text: text.replace(",7.5,", ',"1,234",', 1), "line 5: body_x"),
        (lambda text: text.replace("walking", "sitting"), "has 0 s"),
        (lambda text: text.replace(",t,", ",frame,"), "--fps"),
    ],
)
def test_bad_labels_name_the_cause(tmp_path, spoil, cause):
    with pytest.raises(ScenegazeError, match=cause):
        fitted(tmp_path, spoil(labels()))
