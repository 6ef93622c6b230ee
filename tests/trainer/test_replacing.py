"""Training and merging never lose a user's file, or learning that they cannot make again."""

import errno
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from builders import cartoon_tracks
from scenegaze import Bundle, GazeEstimator, ScenegazeError
from scenegaze.cli.main import main
from scenegaze.config.schema import CameraConfig
from scenegaze.formats import recording
from scenegaze.formats.describe import describe
from scenegaze_trainer.data.dataset import survey
from scenegaze_trainer.jobs.checkpoint import work_folder
from scenegaze_trainer.recipes.memory import load_memory, save_with_memory
from scenegaze_trainer.train import Options, train

V1 = Path(__file__).parents[1] / "data/v1"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def copied(bundle, folder):
    shutil.copy(f"{bundle}.memory", folder / "shop.gaze.memory")
    return shutil.copy(bundle, folder / "shop.gaze")


@pytest.fixture
def shop(archives, tmp_path):
    return copied(archives / "joint.gaze", tmp_path)


@pytest.fixture
def refused(tmp_path, capsys):
    """Gives a command's error. It must have changed no file."""

    def error(*arguments):
        before = contents(tmp_path)
        assert main([*map(str, arguments)]) == 1 and contents(tmp_path) == before
        return capsys.readouterr().err

    return error


def test_no_output_replaces_a_file_of_another_kind(archives, shop, tmp_path, refused):
    data, new = archives / "train.npz", tmp_path / "new.gaze"
    for name in "shop.mp4", "shop.toml", "other.memory":
        (tmp_path / name).write_text("the user's own")
    for arguments in [
        ("train", data, "--out", tmp_path / "shop.mp4"),
        ("train", data, "--out", tmp_path / "other"),
        ("train", data, "--out", new, "--report", tmp_path / "shop.toml"),
        ("train", data, "--out", new, "--report", shop),
        ("merge", shop, archives / "joint.gaze", "--out", tmp_path / "shop.mp4"),
    ]:
        assert "--force" in refused(*arguments)
    assert "another name" in refused("train", data, "--out", new, "--report", new, "--force")


def test_forgetting_update_replaces_nothing(archives, shop, tmp_path, refused):
    assert f"--update {shop}" in refused("train", archives / "test.npz", "--out", shop)
    (tmp_path / "shop.gaze.memory").unlink()
    assert f"--update {shop}" in refused("train", archives / "test.npz", "--out", shop)
    train([archives / "test.npz"], shop, Options(recipe="paper", force=True))
    assert Bundle.load(shop).training.tracks == 40


@pytest.mark.parametrize("writes", [0, 1])
def test_on_a_full_disk_neither_the_bundle_nor_its_memory_changes(shop, monkeypatch, writes):
    old, before, synced = Bundle.load(shop), contents(shop.parent), []
    memory = replace(load_memory(old, shop), sources=["other"])

    def fsync(descriptor):
        if len(synced) == writes:
            raise OSError(errno.ENOSPC, "No space left on device")
        synced.append(descriptor)

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises((OSError, ScenegazeError), match="No space"):
        save_with_memory(replace(old, training=replace(old.training, seed=9)), memory, shop)
    assert contents(shop.parent) == before


def test_a_second_training_of_one_bundle_is_refused_and_harms_nothing(archives, tmp_path):
    with work_folder(tmp_path / "b.gaze") as folder:
        (folder / "rows").touch()
        with pytest.raises(ScenegazeError, match="another command is writing"):
            train([archives / "train.npz"], tmp_path / "b.gaze", Options())
        assert (folder / "rows").exists()


def test_a_copy_of_a_video_that_is_collected_again_counts_once(street, tmp_path):
    folder, copy = tmp_path / "r", shutil.copy(street / "short.mp4", tmp_path / "copy.mp4")
    camera, heads = CameraConfig(height_m=5, tilt_deg=19, hfov_deg=48), []
    for video in street / "short.mp4", copy:
        assert main(["collect", str(video), "--out", str(folder)]) == 0
        heads.append(survey([folder], tmp_path, camera).heads)
    assert heads[0] == heads[1] == describe(folder)["heads"] / 2


def test_an_update_keeps_to_its_parents_colour(street, tmp_path, refused, tmp_path_factory):
    day, night = street / "recording/000001.rec", tmp_path_factory.mktemp("night")
    header = recording.read_header(day)
    writer = recording.Writer(night, replace(header, view=replace(header.view, grey=True)))
    for _, chunk in recording.read_chunks(day):
        writer.append(chunk)
    writer.close()
    shop = copied(V1 / "street.gaze", tmp_path)
    assert "grey (night)" in refused("train", night, "--update", shop, "--out", shop)


@pytest.mark.slow
def test_small_updates_count_by_their_share(shop, tmp_path):
    old = Bundle.load(shop)
    for seed in range(10, 13):
        np.savez(data := tmp_path / f"{seed}.npz", **cartoon_tracks(seed, 15))
        new = train([data], shop, Options(update=shop))
    assert new.training.tracks == old.training.tracks + 45
    assert new.training.gain == pytest.approx(old.training.gain, rel=0.15)
    assert np.array_equal(new.chain.blur, old.chain.blur)


def test_an_estimator_without_a_bundle_says_how_to_get_one():
    with pytest.raises(ScenegazeError, match=r"Bundle\.load"):
        GazeEstimator(None)
