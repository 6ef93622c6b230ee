"""Short versions of tools/attention.py, which learn from a sixth of its footage."""

import pytest
import tomlkit

from attention import as_infrared, frames
from attention_scores import by_walking, events_of, identities, score, total
from builders import output
from scenegaze.config.schema import Config, load_config
from scenegaze.pipeline.collect import collect
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze_trainer.simulate import Shoppers
from scenegaze_trainer.train import Options, train

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shop(made_once):
    def make(folder):
        scene = Shoppers(1, 300, fps=5)
        collect(frames(scene), folder / "recording", Config(detector="motion"))
        train([folder / "recording"], folder / "shop.gaze", Options())
        settings = {"bundle": "shop.gaze", "site": "Elm Street", "target": scene.targets()}
        (folder / "shop.toml").write_text(tomlkit.dumps(settings))

    return made_once("shoppers", make) / "shop.toml"


def moments_of(shop, footage):
    config = load_config(shop, {})
    return list(Pipeline(load_models(config)).run(footage)), config


def test_heads_find_watchers_that_walking_direction_misses(shop):
    scene = Shoppers(21, 200, fps=5)
    results, config = moments_of(shop, frames(scene))
    truth = identities(results, list(scene.truth())), scene.attention_s()
    heads, walking = (score(events_of(m, config), *truth) for m in (results, by_walking(results)))
    assert heads.f1 > max(0.5, walking.f1 + 0.1)
    assert heads.right > 0.7 * heads.claimed
    assert heads.visits == pytest.approx(heads.people, rel=0.15)


def test_totals_hold_between_5_and_25_fps(shop):
    runs = [events_of(*moments_of(shop, frames(Shoppers(22, 50, fps=fps)))) for fps in (5, 25)]
    slow, fast = ([total(run, k) for k in ("impressions", "watchers")] for run in runs)
    assert slow == pytest.approx(fast, abs=1)
    assert fast[1] > 0


def test_infrared_gives_impressions_and_no_conversion(shop):
    footage = ((t, as_infrared(image)) for t, image in frames(Shoppers(22, 50, fps=5)))
    events = events_of(*moments_of(shop, footage))
    assert total(events, "impressions") > 8
    assert total(events, "judged") == total(events, "judged_s") == 0


def test_run_sends_looks_visits_and_summaries_across_midnight(shop, tmp_path):
    Shoppers(22, 50, fps=5).write(video := tmp_path / "shop.mp4")
    records = output(video, "--config", shop, "--start-time", "2025-06-30T23:59:30Z")
    events = [r for r in records if r["type"] != "frame"]
    assert {(r["type"], r["site"]) for r in events} == {
        (kind, "Elm Street") for kind in ("look", "visit", "summary")
    }
    visits = [r for r in events if r["type"] == "visit"]
    totals = [r for r in events if r["type"] == "summary" and r["target"] is None]
    assert [r["time"] for r in totals] == ["2025-06-30T23:59:30.000Z", "2025-07-01T00:00:00.000Z"]
    assert sum(r["impressions"] for r in totals) == len(visits)
    looked_s = sum(r["duration_s"] or 0 for r in events if r["type"] == "look")
    assert sum(r["attention_s"] for r in totals) == pytest.approx(looked_s, abs=0.1)


def test_pets_has_about_as_many_visits_as_true_tracks(shared):
    video, models = shared / "data/pets/video.avi", shared / "models"
    records = output(video, "--fps", 7, "--detector", "onnx", "--model-dir", models)
    assert 15 <= sum(r["type"] == "visit" for r in records) <= 28  # of 19
    assert {r["conversion"] for r in records if r["type"] == "summary"} == {None}
