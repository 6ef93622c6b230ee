import logging
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import scenegaze
from builders import command, refusal, write_video
from scenegaze.sources.video import VideoFile
from scenegaze_trainer.analysis import counting, learning
from scenegaze_trainer.analysis.analyze import Request, analyze
from scenegaze_trainer.simulate import Street

SHOPS = '\n[[target]]\nname = "shops"\nground = [[0.05, 0.4], [0.95, 0.34]]\nrange_m = 12\n'
QUICK = Request(overlay=False)
BASE_INSTALL = """
import sys
sys.modules.update(dict.fromkeys(["scipy", "sklearn", "cma", "tqdm", "matplotlib", "torch"]))
from scenegaze.cli.main import main
sys.exit(main())
"""


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Of three seconds each, with one name."""
    paths = [tmp_path_factory.mktemp("clip") / "clip.mp4" for _ in range(2)]
    for seed, path in enumerate(paths):
        Street(seed, 3).write(path)
    return paths


@pytest.fixture
def trainings(street, monkeypatch):
    """The videos of each training, which a copy of the street's bundle stands in for."""
    calls = []

    def train(paths, out, options):
        calls.append(paths)
        shutil.copy(street / "street.gaze", out)

    monkeypatch.setattr("scenegaze_trainer.train.train", train)
    monkeypatch.setattr(learning, "_LEAST_FOOTAGE_S", 0)
    return calls


@pytest.mark.slow
def test_it_learns_counts_and_reports_and_then_counts_new_targets(street, tmp_path):
    video, out = street / "long.mp4", tmp_path / "out"
    said = command("analyze", video, "--out", out, "--no-overlay").stdout
    assert "This site is" in said and f"setup --config {out}/scene.toml\n" in said
    assert not out.stat().st_mode & 0o077
    assert set(pd.read_csv(out / "long.csv").method.dropna()) == {"coarse"}
    learned_at = (out / "scene.gaze").stat().st_mtime_ns
    with (out / "scene.toml").open("a") as config:
        config.write(SHOPS)
    said = command("analyze", video, "--out", out, "--no-overlay").stdout
    assert (out / "scene.gaze").stat().st_mtime_ns == learned_at
    assert pd.read_csv(out / "long.csv").looking_at.notna().any() and "\nshops: " in said
    page = (out / "report.html").read_text()
    assert "shops" in page and "This site is" in page


def test_short_clips_of_one_name_each_get_their_results(clips, tmp_path):
    said = analyze([*clips, clips[0]], tmp_path, Request())
    assert "too short" in said and "too short" in (tmp_path / "report.html").read_text()
    overlays, tables = sorted(tmp_path.glob("*.mp4")), sorted(tmp_path.glob("*.csv"))
    assert [len(list(VideoFile(path))) for path in overlays] == [30, 30]
    wanted = {pd.DataFrame(scenegaze.directions(clip)).to_csv(index=False) for clip in clips}
    assert {path.read_text() for path in tables} == wanted
    assert not any(path.stat().st_mode & 0o077 for path in [tmp_path, *overlays])
    assert [path.name for path in tmp_path.glob(".*")] == [".analysis.json"]


@pytest.mark.slow
def test_the_base_install_learns_nothing_and_says_so(street, tmp_path):
    arguments = "analyze", street / "long.mp4", "--out", tmp_path, "--no-overlay"
    done = subprocess.run([sys.executable, "-c", BASE_INSTALL, *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"pip install" in done.stdout and not (tmp_path / "scene.gaze").exists()
    assert len(pd.read_csv(tmp_path / "long.csv")) > 1000 and (tmp_path / "report.html").exists()


def test_too_few_people_to_learn_from_still_give_a_report(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_LEAST_FOOTAGE_S", 0)
    assert "there is no bundle" in analyze(clips[:1], tmp_path, QUICK)
    monkeypatch.delattr("scenegaze_trainer.train.train")  # it is not tried again
    assert "there is no bundle" in analyze(clips[:1], tmp_path, QUICK)
    assert (tmp_path / "report.html").exists()


def test_it_resumes_after_the_last_whole_video(clips, trainings, tmp_path, monkeypatch, caplog):
    started = counting.started

    def stop_at_the_second(read, **options):
        if read().source == str(clips[1]):
            raise KeyboardInterrupt
        return started(read, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(counting, "started", stop_at_the_second)
        analyze(clips, tmp_path, QUICK)
    with caplog.at_level(logging.INFO):
        caplog.clear()
        analyze(clips, tmp_path, QUICK)
    assert [text for text in caplog.messages if text.startswith("counting")] == [
        f"counting {clips[1]}"
    ]
    assert len(trainings) == 1 and len(list(tmp_path.glob("*.csv"))) == 2


def test_it_learns_again_only_to_gain(clips, trainings, tmp_path, monkeypatch):
    first, second = clips
    analyze([first], tmp_path, QUICK)
    with pytest.raises(scenegaze.ScenegazeError, match="--force"):
        analyze([second], tmp_path, QUICK)
    analyze(clips, tmp_path, QUICK)
    analyze([second], tmp_path, QUICK)
    assert trainings == [[first], clips]
    with monkeypatch.context() as patch:
        patch.setattr(learning, "what_is_missing", lambda _: "")
        analyze(clips, tmp_path, QUICK)
    analyze(clips, tmp_path, QUICK)  # the teachers have gone again
    assert len(trainings) == 3
    analyze(clips, tmp_path, Request(flags={"fps": 9.0}, overlay=False))
    assert len(trainings) == 4


def test_a_boards_config_sends_and_stores_nothing(street, clips, tmp_path):
    config = tmp_path / "board.toml"
    config.write_text(
        f'bundle = "{street}/street.gaze"\nstate_dir = "state"\n[record]\nenabled = true\n'
        '[socket]\npath = "socket"\n[files]\nfolder = "files"\n'
    )
    said = analyze(clips[:1], tmp_path / "out", Request(config, overlay=False))
    assert {path.name for path in tmp_path.iterdir()} == {"board.toml", "out"}
    assert "there is no bundle" not in said.lower() and str(clips[0]) in said


@pytest.mark.parametrize("name", ["report.html", "clip.csv", "clip.jsonl", "clip-overlay.mp4"])
def test_a_users_file_is_replaced_only_by_force(clips, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(scenegaze.ScenegazeError, match="--force"):
        analyze(clips[:1], tmp_path, Request())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_another_cameras_video_is_refused(street, clips, tmp_path):
    write_video(other := tmp_path / "other.mp4", (f[:, :300] for _, f in VideoFile(clips[0])))
    with pytest.raises(scenegaze.ScenegazeError, match=r"another shape.*folder of its own"):
        analyze([clips[0], other], tmp_path / "out", QUICK)
    with pytest.raises(scenegaze.ScenegazeError, match=r"another view.*folder of its own"):
        analyze([other], tmp_path / "out", Request(flags={"bundle": f"{street}/street.gaze"}))
    assert not list(tmp_path.glob("out/.partial*"))


def test_bad_input_is_refused_before_anything_is_made(clips, tmp_path):
    assert "missing.mp4" in refusal("analyze", clips[0], "missing.mp4", "--out", tmp_path / "out")
    assert "holds the footage" in refusal("analyze", clips[0].parent, "--out", clips[0].parent)
    assert not list(tmp_path.iterdir())
