"""Training with the teachers, on real footage and with their real weights."""

import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import cv2
import numpy as np
import pytest

from builders import unavailable, write_video
from scenegaze import Bundle
from scenegaze.cli.main import main
from scenegaze.config.schema import Config
from scenegaze.formats.verdict import judge
from scenegaze.geometry.boxes import centres
from scenegaze.pipeline.loading import load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.vision import downloads
from scenegaze_trainer.jobs.workers import open_workers
from scenegaze_trainer.teachers import installed
from scenegaze_trainer.train import Options, train

USERS_MODELS = downloads.model_folder()  # the tests hide it once they start
FPS = 2


@pytest.fixture
def models():
    folder = Path(os.environ.get("SCENEGAZE_TEACHER_DIR") or USERS_MODELS)
    if missing := installed.what_is_missing(Config(model_dir=str(folder))):
        unavailable(f"needs the teachers: {missing}")
    return folder


def crowd(shared, count, step=1):
    capture = cv2.VideoCapture(str(shared / "data/mall/video.mp4"))
    return [capture.read()[1] for _ in range(count * step)][::step]


def test_fetching_gets_the_teachers_too_and_skips_what_is_there(models, tmp_path, monkeypatch):
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path[1:])

    boards = [model.name for model in downloads.ALL]
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=models)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        mirror = f"http://127.0.0.1:{server.server_port}"
        fetch = ["models", "fetch", "--mirror", mirror, "--model-dir", str(tmp_path)]
        with monkeypatch.context() as board:
            board.setattr(installed, "has_libraries", lambda: False)
            assert main(fetch) == 0 and asked == boards
        assert "models fetch" in installed.what_is_missing(Config(model_dir=str(tmp_path)))
        assert main(fetch) == 0 and asked == [*boards, installed.DINOV2.name]
        server.shutdown()
    assert not installed.what_is_missing(Config(model_dir=str(tmp_path)))


@pytest.mark.slow
def test_a_poster_of_a_person_is_not_labelled(shared, models):
    from scenegaze_trainer.finder import labels

    config, frames = Config(model_dir=str(models)), crowd(shared, 9, step=25)
    box, score, _ = labels.open_general(config).find_people(frames[0])
    left, top, width, height = box[score.argmax()].round().astype(int)
    poster = np.s_[max(top - 8, 0) : top + height + 8, max(left - 8, 0) : left + width + 8]
    for frame in frames[1:]:
        frame[poster] = frames[0][poster]
    middle = centres(box[[score.argmax()]])

    def on_poster(boxes):
        return (np.linalg.norm(centres(boxes) - middle, axis=1) < width / 3).any()

    assert on_poster(labels.open_general(config).find_people(frames[5]).box)
    with open_workers() as workers:
        found = labels.label(frames, config, workers)
    sure = [people.box[people.score >= labels.SURE] for people in found]
    assert not any(map(on_poster, sure)) and min(map(len, sure)) >= 5


@pytest.mark.slow
def test_a_real_crowd_teaches_a_finder_and_a_head_network(shared, models, tmp_path, monkeypatch):
    """With so few steps neither is good, so this shows that the parts fit, and no accuracy."""
    for name, value in {
        "data.footage._FRAMES": 20,
        "finder.learn.MIN_FRAMES": 20,
        "finder.learn.MIN_PEOPLE": 100,
        "finder.learn._STEPS": (40, 40),
        "finder.learn._AS_GOOD": 1,
        "teachers.sample.MOST_HEADS": 200,
        "teachers.directions._STEPS": (40, 40),
        "teachers.directions.LEAST_HEADS": 100,
        # These two would rightly turn down networks so weak.
        "teachers.directions.Teaching.loses_to": lambda *_: False,
        "learn._require_learned": lambda *_: None,
        "learn._ENOUGH_HELD_OUT": 1,
    }.items():
        monkeypatch.setattr(f"scenegaze_trainer.{name}", value)
    frames, out = crowd(shared, 70), tmp_path / "out/shop.gaze"
    video = write_video(tmp_path / "shop.mp4", frames, FPS)
    train([video], out, Options(Config(model_dir=str(models)), report=tmp_path / "report.html"))
    bundle = Bundle.load(out)
    assert bundle.finder and bundle.head_network and out.stat().st_size < 2e6
    assert sorted(path.name for path in out.parent.iterdir()) == ["shop.gaze", "shop.gaze.memory"]
    assert judge(bundle).grade == "not yet"
    loaded = load_models(Config(model_dir=str(models), bundle=str(out)))
    assert loaded.finder and not loaded.keypoints
    results = list(Pipeline(loaded).run((k / FPS, frame) for k, frame in enumerate(frames[:30])))
    assert sum(person.method == "coarse" for person in results[-1].record.people) >= 3
    # A later day's footage builds on that bundle, and neither network is lost.
    later = write_video(tmp_path / "later.mp4", frames[::-1][:40], FPS)
    updated = train([later], out, Options(Config(model_dir=str(models)), update=out))
    assert updated.finder and updated.head_network
