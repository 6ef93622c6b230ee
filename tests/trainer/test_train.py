import shutil
import signal
import stat
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client, LocalCluster

from builders import argv, cartoon_tracks, command, mean_error, predictions, refusal, write_video
from scenegaze import Bundle
from scenegaze.config.schema import CameraConfig
from scenegaze.formats import recording
from scenegaze.sources.video import VideoFile
from scenegaze_trainer.data.dataset import survey


def saved(path, data):
    np.savez(path, **data)
    return path


def test_both_recipes_beat_walking_direction_on_other_people(archives, tmp_path):
    command("train", archives / "train.npz", "--out", tmp_path / "paper.gaze", "--recipe", "paper")
    paper = Bundle.load(tmp_path / "paper.gaze")
    assert paper.forest.tests.shape[0] == 40 and np.ptp(paper.chain.change) > 0
    errors = [
        mean_error(archives / "test.npz", b)
        for b in (archives / "joint.gaze", tmp_path / "paper.gaze")
    ]
    assert errors[0] < 14 and errors[0] < errors[1] < 24
    table = command("eval", archives / "test.npz", "--bundle", archives / "joint.gaze").stdout
    rows = {line[:22].strip(): line.split()[-3] for line in table.splitlines()}
    assert float(rows["scenegaze"]) == pytest.approx(errors[0], abs=0.06)
    assert float(rows["walking direction"]) > 35


def test_one_bundle_serves_half_the_frame_rate(archives, tmp_path):
    half = saved(
        tmp_path / "half.npz", {k: v[::2] for k, v in np.load(archives / "test.npz").items()}
    )
    bundle = archives / "joint.gaze"
    assert mean_error(half, bundle) < 1.2 * mean_error(archives / "test.npz", bundle)


@pytest.mark.slow
def test_the_bundle_depends_on_the_seed_but_not_on_gaze_order_or_packing(archives, tmp_path):
    data = dict(np.load(archives / "train.npz"))
    order = np.random.default_rng(0).permutation(len(data["t"]))
    data = {k: np.asfortranarray(v[order]) if k != "heads" else v[order] for k, v in data.items()}
    np.savez_compressed(tmp_path / "same.npz", **data | {"gaze": np.array([None])})
    for seed in (0, 1):
        command("train", tmp_path / "same.npz", "--out", tmp_path / "b.gaze", "--seed", seed)
        same = (
            Bundle.load(tmp_path / "b.gaze").forest.leaves
            == Bundle.load(archives / "joint.gaze").forest.leaves
        )
        assert same.all() == (seed == 0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: {k: v[:90] for k, v in d.items()}, "too little data"),
        (lambda d: {k: v[:0] for k, v in d.items()}, "no heads"),
        (lambda d: d | {"velocity": d["velocity"] * 0.1}, "nobody walks"),
        (lambda d: d | {"velocity": d["velocity"] * 0 + 1}, "nothing was learned"),
    ],
)
def test_hopeless_data_is_refused_and_the_old_bundle_stays(archives, tmp_path, change, cause):
    old = shutil.copy(archives / "joint.gaze", tmp_path / "b.gaze")
    data = saved(tmp_path / "a.npz", change(cartoon_tracks(3, 30)))
    assert cause in refusal("train", data, "--out", old, "--recipe", "paper", "--force")
    assert old.read_bytes() == (archives / "joint.gaze").read_bytes()
    assert "also reads" in refusal("train", data, "--out", data)


@pytest.mark.slow
def test_missing_directions_are_named_and_lower_confidence(archives, tmp_path):
    data = saved(tmp_path / "a.npz", cartoon_tracks(3, 160, headings=(-60, 60)))
    assert "away from the camera" in command("train", data, "--out", tmp_path / "b.gaze").stderr
    standing = ~np.load(archives / "test.npz")["velocity"].any(1)
    thin, full = (
        predictions(archives / "test.npz", bundle)["confidence"][standing].mean()
        for bundle in (tmp_path / "b.gaze", archives / "joint.gaze")
    )
    assert thin < 0.75 * full


@pytest.mark.slow
def test_an_update_keeps_what_only_the_old_data_showed(archives, tmp_path):
    halves = [
        cartoon_tracks(4, 160, headings=(-70, 70)),
        cartoon_tracks(5, 160, headings=(110, 250)),
    ]
    first, second = (saved(tmp_path / f"{i}.npz", half) for i, half in enumerate(halves))
    old, new, other, pooled = (tmp_path / f"{name}.gaze" for name in "abcd")
    command("train", first, "--out", old)
    assert "already" in refusal("train", first, "--update", old, "--out", new)
    first.unlink()
    command("train", second, "--update", old, "--out", new)
    command("train", second, "--tests-from", old, "--out", other)
    command("merge", old, other, "--out", pooled)
    errors = [
        mean_error(archives / "test.npz", b, "--appearance-only") for b in (old, other, new, pooled)
    ]
    assert max(errors[2:]) < 0.7 * min(errors[:2])
    assert Bundle.load(new).training.tracks == Bundle.load(pooled).training.tracks == 320
    assert stat.S_IMODE((tmp_path / "a.gaze.memory").stat().st_mode) == 0o600
    assert "--tests-from" in refusal("merge", old, archives / "joint.gaze", "--out", pooled)
    assert "same data" in refusal("merge", old, new, "--out", pooled)
    (tmp_path / "a.gaze.memory").unlink()
    assert "a.gaze.memory is missing" in refusal("train", second, "--update", old, "--out", new)


@pytest.mark.slow
def test_a_killed_training_resumes_to_the_same_bundle(archives, tmp_path):
    train = "train", archives / "train.npz", "--out", tmp_path / "b.gaze"
    with subprocess.Popen(argv(*train)) as process:
        while process.poll() is None and not list(tmp_path.glob("*.work/fold-1-*")):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not (tmp_path / "b.gaze").exists()
    assert "resuming: fold-1" in command(*train).stderr
    assert (tmp_path / "b.gaze").read_bytes() == (archives / "joint.gaze").read_bytes()
    assert not list(tmp_path.glob("*.work"))


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_bundle(archives, tmp_path):
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(**options, local_directory=str(tmp_path)) as cluster,
        Client(cluster) as client,
    ):
        train = "train", archives / "train.npz", "--out", tmp_path / "b.gaze"
        with subprocess.Popen(argv(*train, "--scheduler", cluster.scheduler_address)) as process:
            while process.poll() is None and not any(client.processing().values()):
                time.sleep(0.005)
            assert process.poll() is None
            cluster.workers[0].process.process._process.kill()
    assert process.returncode == 0
    local = mean_error(archives / "test.npz", archives / "joint.gaze")
    assert mean_error(archives / "test.npz", tmp_path / "b.gaze") == pytest.approx(local, abs=0.1)


@pytest.mark.slow
def test_two_views_are_calibrated_apart(street, tmp_path):
    frames = (frame[140:, 100:] for _, frame in VideoFile(street / "long.mp4"))
    folder = tmp_path / "recording"
    command("collect", write_video(tmp_path / "cut.mp4", frames), "--out", folder)
    command("collect", street / "long.mp4", "--out", folder)
    assert (
        "2 different views"
        in command("train", folder, "--out", tmp_path / "b.gaze", "--recipe", "paper").stderr
    )
    both, alone = Bundle.load(tmp_path / "b.gaze"), Bundle.load(street / "street.gaze")
    assert both.calibration.camera == alone.calibration.camera
    assert both.training.heads > 1.3 * alone.training.heads


@pytest.mark.slow
def test_given_camera_values_reach_the_bundle(street, tmp_path):
    (tmp_path / "c.toml").write_text("[camera]\nhfov_deg = 48")
    out = tmp_path / "b.gaze"
    command(
        "train",
        street / "recording",
        "--out",
        out,
        "--recipe",
        "paper",
        "--config",
        tmp_path / "c.toml",
    )
    camera = Bundle.load(out).calibration.camera
    assert camera.hfov_deg == 48
    assert (camera.height_m, camera.tilt_deg) == pytest.approx((5, 19), rel=0.08)
    assert "best constant" in command("eval", street / "recording", "--bundle", out).stdout


def test_the_report_is_one_private_file_and_names_stay_text(street, tmp_path):
    (tmp_path / "c.toml").write_text("[camera]\nname = '<b>{x}</b>'")
    command(
        "collect", street / "long.mp4", "--out", tmp_path / "r", "--config", tmp_path / "c.toml"
    )
    page = tmp_path / "report.html"
    command(
        "train", tmp_path / "r", "--out", tmp_path / "b.gaze", "--recipe", "paper", "--report", page
    )
    text = page.read_text()
    assert text.count('src="data:image/png') == text.count("src=") == 5
    assert "&lt;b&gt;{x}&lt;/b&gt;" in text
    assert "This site is not ready yet" in text and "<code>train --update</code>" in text
    assert stat.S_IMODE(page.stat().st_mode) == 0o600


def test_outputs_never_overwrite_a_bundle_and_a_refusal_keeps_checkpoints(archives, tmp_path):
    old, data = shutil.copy(archives / "joint.gaze", tmp_path / "old.gaze"), archives / "test.npz"
    out = "--out", tmp_path / "new.gaze"
    assert "also reads" in refusal("train", data, *out, "--tests-from", old, "--report", old)
    (work := tmp_path / "new.gaze.work").mkdir()
    (work / "scenegaze-work").touch()
    (tmp_path / "cut.npz").write_bytes(data.read_bytes()[:999])
    assert "not a whole .npz" in refusal("train", tmp_path / "cut.npz", *out)
    assert work.exists()


def test_a_recording_that_grew_is_learned_from_where_it_was_left(street, tmp_path):
    whole = (street / "recording" / "000001.rec").read_bytes()
    (path := tmp_path / "000001.rec").write_bytes(whole[: len(whole) // 2])
    first = survey([path], tmp_path, CameraConfig())
    path.write_bytes(whole)
    rest, everything = (survey([path], tmp_path, CameraConfig(), k) for k in (first.sources, ()))
    assert rest.heads > 500 and first.heads + rest.heads == everything.heads


def test_a_view_with_no_feet_trains_and_is_calibrated_by_given_values(street, tmp_path, caplog):
    header = recording.read_header(street / "recording" / "000001.rec")
    writer = recording.Writer(tmp_path, header)
    for _, chunk in recording.read_chunks(street / "recording" / "000001.rec"):
        box = chunk.box.copy()
        box[:, 3] = 540 - box[:, 1]
        writer.append(replace(chunk, box=box))
    writer.close()
    guessed = survey([writer.path], tmp_path, CameraConfig())
    assert guessed.calibration is None and "give height_m" in caplog.text
    given = survey([writer.path], tmp_path, CameraConfig(height_m=5, tilt_deg=19, hfov_deg=48))
    assert given.calibration.camera.height_m == 5
    assert min(guessed.walking_heads, given.walking_heads) > 1000
