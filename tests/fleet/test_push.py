import fcntl
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from builders import argv, command, refusal, wait_for
from posts import Post, fleet, on, place, refused, view_of
from running import Daemon
from scenegaze.base.errors import ScenegazeError
from scenegaze.daemon.control import Control
from scenegaze.fine.model import FineModel
from scenegaze.fleet import known_answers
from scenegaze.fleet.board import cameras, install
from scenegaze.fleet.board.cameras import Installed
from scenegaze.formats.bundle import Bundle
from scenegaze.vision.heads import Method


def test_push_keeps_the_last_good_bundle_and_repeats_change_nothing(post, bundle):
    a, b, c = bundle(), bundle(), bundle()
    assert "no earlier good bundle" in refused(post, "rollback")
    assert "will use it when it starts" in on(post, "push", a.path)["message"]
    assert post.bundles() == {"gaze": a.id}
    for _ in range(2):
        assert on(post, "push", b.path)["previous"] == a.id
        assert post.bundles() == {"gaze": b.id, "previous": a.id}
    for _ in range(2):
        assert on(post, "rollback")["bundle"] == a.id
    on(post, "push", c.path)
    assert post.bundles() == {"gaze": c.id, "previous": a.id}


def test_a_bad_bundle_in_place_does_not_become_the_last_good_one(post, bundle):
    a, b, c = bundle(), bundle(), bundle()
    on(post, "push", a.path), on(post, "push", b.path)
    for bad in b.path.read_bytes()[:-9], bundle(method=Method("other")).path.read_bytes():
        post.bundle.write_bytes(bad)
        on(post, "push", c.path)
        assert post.bundles() == {"gaze": c.id, "previous": a.id}


def test_a_damaged_bundle_is_refused_at_both_ends(post, bundle):
    a = bundle()
    answers, data = known_answers.answer(Bundle.load(a.path)), bytearray(a.path.read_bytes())
    data[len(data) // 2] ^= 1
    a.path.write_bytes(data)
    assert "digest" in refusal("push", a.path, "--config", post.config)
    with pytest.raises(ScenegazeError, match="digest"):
        install.install(Installed(post.config), bytes(data), answers)
    assert not any(post.state.iterdir())


@pytest.mark.parametrize(
    ("field", "at", "by", "said"),
    [
        ("leaves", (5, 0), 1, "other leaves"),
        ("estimates", (5, 0), 0.2, "0.2° off"),
        ("estimates", (5, 0), np.nan, "off"),
        ("estimates", (5, 1), 0.01, "confidence"),
    ],
)
def test_other_answers_than_the_workstations_are_refused(post, bundle, field, at, by, said):
    a = bundle()
    answers = known_answers.answer(Bundle.load(a.path))
    getattr(answers, field)[at] += by
    with pytest.raises(ScenegazeError, match=f"known-answer.*{said}"):
        install.install(Installed(post.config), a.path.read_bytes(), answers)
    assert not any(post.state.iterdir())


def test_the_crops_reach_most_leaves_of_a_real_forest():
    forest = Bundle.load(Path(__file__).parents[1] / "data/v1/street.gaze").forest
    leaves = forest.classify(known_answers.synthetic_tracks().heads)[1]
    assert len(np.unique(leaves)) > len(forest.leaves) / 2


def test_a_stopped_daemons_saved_view_and_name_are_checked(tmp_path, bundle):
    post = Post(tmp_path, tables='[camera]\nname = "door"', seen=1)
    assert "another view" in refused(post, "push", bundle(view=view_of(2, "door")).path)
    assert "camera 'till'" in refused(post, "push", bundle(view=view_of(1, "till")).path)
    wide = replace(view_of(1, "door"), size=(640, 240))
    assert "another view" in refused(post, "push", bundle(view=wide).path)
    assert "detector" in refused(post, "push", bundle(method=Method("other")).path)
    assert post.bundles() == {}
    assert on(post, "push", bundle(view=view_of(1, "door")).path)["ok"]


def test_a_camera_that_has_seen_nothing_is_known_by_its_bundle(post, bundle):
    assert "not shown that view yet" in on(post, "push", bundle(view=view_of(1)).path)["message"]
    assert "another view" in refused(post, "push", bundle(view=view_of(2)).path)


def test_each_camera_gets_its_own_bundle_from_a_folder(tmp_path, bundle):
    posts = {
        "by-view": Post(tmp_path, "by-view", seen=1),
        "till": Post(tmp_path, "by-name", tables='[camera]\nname = "till"'),
        "by-file": Post(tmp_path, "by-file", seen=3),
    }
    Post(tmp_path, "orphan", seen=4)
    (tmp_path / "etc/broken.toml").write_text("sorce = 1")
    own = {
        "by-view": bundle("all/x.gaze", view=view_of(1)),
        "till": bundle("all/y.GAZE", view=view_of(2, "till")),
        "by-file": bundle("all/By-File.gaze"),
    }
    (tmp_path / "all/x.gaze.memory").write_text("not a bundle")
    results = fleet("push", tmp_path / "all", "--config", tmp_path / "etc")
    for name, post in posts.items():
        assert results[name]["ok"] and post.bundles() == {"gaze": own[name].id}
    assert "no bundle in" in results["orphan"]["message"]
    assert "did you mean 'source'" in results["broken"]["message"]
    bundle("all/z.gaze", view=view_of(1))
    assert "x.gaze and z.gaze fit it equally" in refused(posts["by-view"], "push", tmp_path / "all")


def test_one_bundle_finds_its_camera_among_several(tmp_path, bundle, monkeypatch):
    door, till = Post(tmp_path, "door", seen=1), Post(tmp_path, "till", seen=2)
    monkeypatch.setenv("SCENEGAZE_CONFIG", str(door.configs))
    tills, anyones = bundle(view=view_of(2)), bundle()
    assert list(fleet("push", tills.path)) == ["till"]
    assert "give --camera with one of 'door', 'till'" in fleet("push", anyones.path)[""]["message"]
    assert "no camera 'dor'" in fleet("push", anyones.path, "--camera", "dor")[""]["message"]
    assert (door.bundles(), till.bundles()) == ({}, {"gaze": tills.id})
    assert list(fleet("push", anyones.path, "--camera", "door")) == ["door"]


def test_two_pushes_at_once_take_turns(post, bundle):
    a, b = bundle(), bundle()
    folder = os.open(post.state, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    pushes = [subprocess.Popen(argv("push", x.path, "--config", post.config)) for x in (a, b)]
    with pytest.raises(subprocess.TimeoutExpired):
        pushes[0].wait(2)
    assert post.bundles() == {}
    os.close(folder)
    assert [push.wait() for push in pushes] == [0, 0]
    assert sorted(post.bundles().values()) == sorted([a.id, b.id])


def test_many_pushes_at_once_leave_two_of_them(post, bundle):
    def push(made):
        answers = known_answers.answer(Bundle.load(made.path))
        return install.install(Installed(post.config), made.path.read_bytes(), answers)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(push, [bundle() for _ in range(8)]))
    assert len({result.previous for result in results}) == 8
    assert tuple(map(post.bundles().get, ("gaze", "previous"))) in {
        (result.bundle, result.previous) for result in results
    }


def test_swaps_lose_no_frame(live, bundle):
    a, b = bundle(view=view_of(1)), bundle()
    live.daemon.frames(3)

    def dropped_in_swaps():
        before = live.daemon.control.status().dropped["camera"]
        on(live, "push", a.path), on(live, "push", b.path), on(live, "rollback")
        return live.daemon.control.status().dropped["camera"] - before

    # A machine that is starved drops frames by itself, now and then; a faulty swap would always.
    live.daemon.until(lambda: dropped_in_swaps() == 0)
    assert live.daemon.fresh_frame()["bundle"] == a.id
    frames = live.daemon.of("frame")
    assert list(dict.fromkeys(frame["bundle"] for frame in frames)) == [None, a.id, b.id]
    assert [frame["frame"] for frame in frames] == list(range(len(frames)))
    assert live.daemon.control.status().reconnects == 0


def test_what_the_daemon_refuses_is_rolled_back(live, bundle):
    a, b = bundle(), bundle()
    on(live, "push", a.path), on(live, "push", b.path)
    assert "another view" in refused(live, "push", bundle(view=view_of(2)).path)
    said = refused(live, "push", bundle(method=Method("other")).path)
    assert "detector" in said and f"rolled back to {b.id}" in said
    assert live.bundles() == {"gaze": b.id, "previous": a.id}
    status = on(live, "status")
    assert status["ok"] and (status["bundle"], status["previous"]) == (b.id, a.id)


def test_a_daemon_that_dies_on_a_bundle_gets_the_old_one_back(live, bundle, monkeypatch):
    a = bundle()
    on(live, "push", a.path)
    monkeypatch.setattr(install, "_TRIAL_FRAMES", 10_000)
    b = bundle()
    with ThreadPoolExecutor() as pool:
        said = pool.submit(refused, live, "push", b.path)
        live.daemon.until(lambda: live.daemon.of("frame")[-1]["bundle"] == b.id)
        live.daemon.process.kill()
        assert "daemon stopped" in said.result()
    assert live.bundles() == {"gaze": a.id}


def test_a_daemon_that_was_given_its_bundle_by_flag_is_not_taken_for_pushed(live, bundle):
    live.daemon.stop()
    with Daemon(live.config, "--bundle", bundle().path) as daemon:
        daemon.frames(1)
        assert "without --bundle" in refused(live, "push", bundle().path)
    assert live.bundles() == {}


def test_a_moved_camera_is_unwell_until_confirmed(live):
    assert "nothing to confirm" in on(live, "confirm")["message"]
    said = command("status", "--config", live.config).stdout
    assert said.startswith("ok     door: ") and "fps" in said and "no bundle" in said
    live.camera.frames = [np.roll(place(1), (25, 40), (0, 1))]
    live.daemon.reaches("moved")
    assert "scenegaze confirm" in refused(live, "status")
    assert on(live, "confirm")["ok"]
    live.daemon.reaches("ok")
    assert on(live, "status")["status"]["state"] == "ok"
    live.daemon.stop()
    assert "not running" in refused(live, "status")
    assert "not running" in refused(live, "confirm")


def test_a_refused_change_of_config_holds_up_neither_push_nor_rollback(live, bundle):
    a, b = bundle(), bundle()
    live.config.write_text(live.config.read_text() + "[metrics]\n")  # needs a restart
    assert on(live, "push", a.path)["ok"] and on(live, "push", b.path)["ok"]
    assert on(live, "rollback")["ok"]
    status = on(live, "status")
    assert (status["ok"], status["bundle"]) == (False, a.id) and "restart" in status["message"]


def test_a_daemon_that_restarts_on_a_mistyped_config_is_still_looked_after(live, bundle, tmp_path):
    live.daemon.until((live.state / "last_good.toml").exists)
    live.daemon.process.kill(), live.daemon.stop()
    good = live.config.read_text()
    mistyped = good.replace("detector =", "detectr =")
    live.config.write_text(mistyped)
    assert "did you mean 'detector'" in on(live, "doctor")["checks"][0]["message"]
    with subprocess.Popen(
        argv("run", "--config", live.config), stdout=subprocess.DEVNULL
    ) as daemon:
        try:
            wait_for(lambda: (on(live, "status")["status"] or {}).get("frames"))
            said = refused(live, "status")
            assert "did you mean 'detector'" in said and "last good config" in said
            made = bundle()
            assert on(live, "push", made.path)["bundle"] == made.id
            assert on(live, "pull", "--out", tmp_path / "out")["ok"]
            live.config.write_text(good)
            wait_for(lambda: on(live, "status")["ok"])
        finally:
            daemon.terminate()


def test_rollback_holds_when_the_daemon_is_stuck(live, bundle, monkeypatch):
    a, b = bundle(), bundle()
    on(live, "push", a.path), on(live, "push", b.path)
    monkeypatch.setattr(cameras, "Control", partial(Control, timeout_s=0.2))
    live.daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert "has not taken it" in refused(live, "rollback")
    finally:
        live.daemon.process.send_signal(signal.SIGCONT)
    assert live.bundles() == {"gaze": a.id, "previous": a.id}
    live.daemon.until(lambda: live.daemon.of("frame")[-1]["bundle"] == a.id)


def test_rollback_refuses_a_bundle_of_the_view_before_a_move(tmp_path, bundle):
    post = Post(tmp_path, seen=2)
    bundle(view=view_of(1)).path.rename(post.state / "bundle.gaze.previous")
    bundle(view=view_of(2)).path.rename(post.bundle)
    assert "another view" in refusal("rollback", "--config", post.config)


def test_a_fine_model_is_checked_too_and_never_displaces_a_scenes_bundle(post, bundle, tmp_path):
    fine = FineModel.shipped()
    fine.save(alone := tmp_path / "fine.gaze")
    both = bundle(fine=fine)
    answers = known_answers.answer(Bundle.load(both.path))
    answers.densities[:] = np.roll(answers.densities, 1, 0)
    with pytest.raises(ScenegazeError, match="fine model's answers"):
        install.install(Installed(post.config), both.path.read_bytes(), answers)
    assert on(post, "push", alone)["bundle"] == fine.id
    assert on(post, "push", both.path)["previous"] == fine.id
    assert "fine attach" in refused(post, "push", alone)
