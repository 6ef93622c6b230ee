import json
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

from builders import argv, command, output, records, refusal, write_video
from running import frames_of
from scenegaze import Bundle
from scenegaze.geometry.angles import wrap_deg
from scoring import read_truth, tracking_scores


def test_a_record_for_every_frame_and_an_overlay(street, tmp_path):
    flags = "--bundle", street / "street.gaze", "--overlay", tmp_path / "seen.mp4"
    lines = [r for r in output(street / "short.mp4", *flags) if r["type"] == "frame"]
    assert [(r["type"], r["frame"], r["t"]) for r in lines] == [
        ("frame", k, k / 10) for k in range(120)
    ]
    released = "id box head yaw_deg heading_deg confidence interval_deg walk_deg speed_mps method"
    assert " ".join(lines[-1]["people"][0]).startswith(released)
    assert all(person["yaw_deg"] is not None for person in lines[-1]["people"])
    turned = [
        (p["head"][0] - 480, wrap_deg(p["heading_deg"] - p["yaw_deg"]))
        for r in lines
        for p in r["people"]
        if p["yaw_deg"]
    ]
    x, turn = np.array(turned).T
    slope, middle = np.polyfit(x, turn, 1)
    assert slope == pytest.approx(-48 / 960, rel=0.2) and abs(middle) < 1
    assert np.corrcoef(x, turn)[0, 1] < -0.98
    drawn, plain = frames_of(tmp_path / "seen.mp4"), frames_of(street / "short.mp4")
    assert len(drawn) == 120
    assert (
        (cv2.absdiff(drawn[-1], plain[-1]) > 60).sum()
        > 500
        > (cv2.absdiff(drawn[0], plain[0]) > 60).sum()
    )


def test_without_a_bundle_only_walkers_have_a_direction(street):
    people = [
        p
        for r in records(street / "long.mp4", "--lag", "0")
        for p in r.people
        if p.speed_mps is not None
    ]
    walkers, standing = (
        [p for p in people if p.speed_mps > 0.71],
        [p for p in people if p.speed_mps < 0.69],
    )
    assert len(walkers) > 500 and len(standing) > 100
    assert all(p.yaw_deg == p.walk_deg and 0.4 < p.confidence < 0.7 for p in walkers)
    assert all(
        p.yaw_deg is p.heading_deg is p.confidence is p.interval_deg is None for p in standing
    )


def test_a_bundle_is_honoured_at_another_resolution_and_in_dimmer_light(street, tmp_path):
    frames = frames_of(street / "short.mp4")
    video = write_video(tmp_path / "v.mp4", (cv2.resize(f, (1280, 720)) // 2 for f in frames))
    found = records(video, "--bundle", street / "street.gaze", "--fps", "10")
    assert np.median(
        [p.speed_mps for r in found for p in r.people if p.speed_mps]
    ) == pytest.approx(1.3, abs=0.2)


@pytest.mark.parametrize(
    "change", [lambda f: f[::-1], lambda f: f[:, :720], lambda f: np.roll(f, 150, 1)]
)
def test_another_view_is_refused_unless_asked_for(street, tmp_path, change):
    video = write_video(tmp_path / "v.mp4", map(change, frames_of(street / "short.mp4")[:30]))
    assert "another view" in refusal("run", video, "--bundle", street / "street.gaze")
    assert len(records(video, "--bundle", street / "street.gaze", "--new-view")) == 30


@pytest.mark.slow
def test_another_camera_or_detector_is_refused(street, tmp_path):
    (tmp_path / "a.toml").write_text("[camera]\nname = 'door'")
    (tmp_path / "b.toml").write_text("[camera]\nname = 'till'")
    command(
        "collect", street / "long.mp4", "--out", tmp_path / "r", "--config", tmp_path / "a.toml"
    )
    command("train", tmp_path / "r", "--out", tmp_path / "door.gaze", "--recipe", "paper")
    run = "run", street / "short.mp4", "--bundle", tmp_path / "door.gaze"
    assert "'door', not 'till'" in refusal(*run, "--config", tmp_path / "b.toml")
    assert "'motion'" in refusal(*run, "--detector", "onnx")
    assert json.loads(command("inspect", tmp_path / "door.gaze").stdout)["view"]["camera"] == "door"


def test_bad_sources(street, tmp_path):
    (tmp_path / "notes.txt").write_text("not a video\n" * 500)
    (tmp_path / "cut.mp4").write_bytes((street / "short.mp4").read_bytes()[:5000])
    for name in ("missing.mp4", "notes.txt", "cut.mp4"):
        assert name in refusal("run", tmp_path / name)
    assert "fps" in refusal("run", street / "short.mp4", "--fps", "0")
    assert "also reads" in refusal("run", street / "short.mp4", "--overlay", street / "short.mp4")
    disc = cv2.circle(np.zeros((540, 960, 1), np.uint8), (480, 270), 280, 1, -1)
    fisheye = write_video(
        tmp_path / "round.mp4", [f * disc for f in frames_of(street / "short.mp4")[:3]]
    )
    assert "fisheye" in refusal("run", fisheye)


def test_sigterm_flushes_and_a_closed_reader_ends_quietly(street):
    run = argv("run", street / "long.mp4", "--bundle", street / "street.gaze")
    with subprocess.Popen(
        run, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        lines = [process.stdout.readline() for _ in range(50)]
        process.send_signal(signal.SIGTERM)
        lines += process.stdout.readlines()
        kinds = [json.loads(line)["type"] for line in lines]
        assert f"stopped after {kinds.count('frame')} frames" in process.stderr.read()
    assert kinds[-1] == "summary" and "visit" in kinds
    assert process.returncode == 0
    with subprocess.Popen(run, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_a_run_loads_no_trainer(shared, street):
    code = (
        "import sys; from scenegaze.cli.main import main; main(sys.argv[1:]); "
        "assert not {'scenegaze_trainer', 'scipy', 'http'} & set(sys.modules)"
    )
    arguments = ["run", street / "short.mp4", "--model-dir", shared / "models"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)


@pytest.mark.slow
def test_pets_through_the_three_commands(shared, tmp_path):
    source = shared / "data/pets/video.avi", "--fps", "7", "--model-dir", shared / "models"
    command("collect", *source, "--out", tmp_path / "recording")
    command("train", tmp_path / "recording", "--out", tmp_path / "pets.gaze")
    found = records(*source, "--bundle", tmp_path / "pets.gaze")
    scores = tracking_scores(read_truth(shared / "data/pets/people.csv"), found)
    assert len(found) == 795
    assert scores["MOTA"] > 75 and scores["IDF1"] > 70
    assert scores["head centre, median"] < 0.11
    assert scores["walk_deg to the path, median"] < 11
    assert scores["yaw_deg to the path, mean"] < 25 and scores["yaw_deg given, %"] > 98
    assert Bundle.load(tmp_path / "pets.gaze").training.held_out_deg < 46


@pytest.mark.slow
def test_people_who_stand_close_keep_their_ids(shared):
    found = records(shared / "data/indoor/video.mp4", "--model-dir", shared / "models")
    ids, frames = np.unique([p.id for r in found for p in r.people], return_counts=True)
    assert frames.sum() > 900
    assert len(ids) <= 10
