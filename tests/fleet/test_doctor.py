import os
import time
from dataclasses import replace

import pytest

from broker import Broker
from builders import PATIENT_TOML, command, free_port, write_video
from networks import random_finder, random_head_network
from posts import Post, on, place, view_of
from running import Daemon, HttpCamera
from scenegaze import Bundle, ScenegazeError
from scenegaze.base import clock
from scenegaze.fleet import known_answers
from scenegaze.fleet.board import install
from scenegaze.fleet.board.cameras import Installed
from scenegaze.formats.bundle import Site, Training
from scenegaze.vision.downloads import MOVENET
from scenegaze_trainer.simulate import Street


def examined(post):
    """Each part's verdict and message."""
    return {c["part"]: f"{c['verdict']}: {c['message']}" for c in on(post, "doctor")["checks"]}


def test_a_sound_camera_that_is_not_yet_running(tmp_path, bundle):
    with HttpCamera([place(1)]) as camera:
        post = Post(tmp_path, settings=f'{PATIENT_TOML}source = "{camera.url}"')
        on(post, "push", bundle().path)
        said = command("doctor", "--config", post.config).stdout
    assert (
        said.startswith("ok     door: its parts work, and the site is")
        and "gives 320x240 frames" in said
    )
    assert "systemctl start scenegaze@door" in said and "loads and runs" in said


def test_each_fault_is_named_with_its_remedy(tmp_path):
    source = f"http://admin:hunter22@127.0.0.1:{free_port()}/video"
    broker = f'[mqtt]\nhost = "127.0.0.1"\nport = {free_port()}'
    post = Post(tmp_path, settings=f'source = "{source}"', tables=broker)
    post.config.write_text(post.config.read_text().replace("motion", "onnx"))
    post.bundle.write_bytes(b"cut")
    found = examined(post)
    for part, remedy in [
        ("camera", "check its address"),
        ("models", "models fetch"),
        ("bundle", "scenegaze rollback"),
        ("broker", "127.0.0.1"),
    ]:
        assert found[part].startswith("mend: ") and remedy in found[part]
    assert found["disk"].startswith("ok: ") and "hunter22" not in str(found)
    post.config.write_text("sorce = 1")
    assert "did you mean 'source'" in examined(post)["config"]


@pytest.mark.parametrize(
    ("settings", "tables", "holder"),
    [
        ('secrets = "s.env"\nsource = "http://me:${PASSWORD}@127.0.0.1:PORT/"', "", "s.env"),
        ('source = "http://me:hunter22@127.0.0.1:PORT/"', "", "door.toml"),
        (
            "",
            '[mqtt]\nhost = "127.0.0.1"\nport = PORT\nusername = "me"\npassword = "a b"',
            "door.toml",
        ),
    ],
)
def test_passwords_that_every_user_can_read_are_a_fault(tmp_path, settings, tables, holder):
    port = str(free_port())
    post = Post(tmp_path, "door", settings.replace("PORT", port), tables.replace("PORT", port))
    (post.configs / "s.env").write_text("PASSWORD=hunter22")
    for path in post.configs.iterdir():
        path.chmod(0o644)
    said = examined(post)["secrets"]
    assert said.startswith("mend: ") and said.endswith(f"`chmod o= {post.configs / holder}`")
    (post.configs / holder).chmod(0o660)
    assert examined(post)["secrets"] == "ok: closed to other users"


def test_a_bundle_of_another_view_is_a_fault(tmp_path, bundle):
    post = Post(tmp_path, seen=1)
    bundle(view=view_of(2)).path.rename(post.bundle)
    assert "another view" in examined(post)["bundle"]


@pytest.mark.parametrize(
    ("synced", "behind_s", "verdict"), [(True, 0, "ok"), (False, 0, "note"), (False, 9e5, "mend")]
)
def test_the_clock(post, monkeypatch, synced, behind_s, verdict):
    monkeypatch.setattr(clock, "is_synced", lambda: synced)
    os.utime(post.config, (0, time.time() + behind_s))
    said = examined(post)["clock"]
    assert said.startswith(verdict) and ("set-ntp" in said) != synced


def test_a_running_daemon_speaks_for_its_camera_and_its_broker(tmp_path):
    """It has their passwords in its environment, and the doctor has not."""
    with HttpCamera([place(1)]) as camera, Broker(tmp_path) as broker:
        source = camera.url.replace("//", "//admin:${PASSWORD}@")
        tables = f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}'
        settings = f'timeouts = {{connect_s = 90, frame_s = 8}}\nsource = "{source}"'
        post = Post(tmp_path, settings=settings, tables=tables)
        with Daemon(post.config, env=os.environ | {"PASSWORD": "hunter22"}) as daemon:
            daemon.frames(1)
            connections = len(camera.logins)
            daemon.until(lambda: on(post, "doctor")["ok"])
            assert len(camera.logins) == connections
            assert "Nothing has been learned" in examined(post)["site"]
            camera.stalled = True
            broker.kill()
            daemon.reaches("no_camera")
            daemon.until(lambda: examined(post)["broker"].startswith("mend"))
            daemon.until(lambda: examined(post)["camera"].startswith("mend: no_camera"))
            assert "hunter22" not in str(on(post, "status"))
            camera.stalled = False


@pytest.mark.parametrize(
    ("fps", "headline", "words"),
    [
        (10, "nothing to mend", "This site is good"),
        (2, "its parts work, and the site is usable", "2 pictures a second"),
        (1, "mend its site", "set it to 5 or more"),
    ],
)
def test_the_site_is_judged_by_what_the_camera_gives_now(tmp_path, bundle, fps, headline, words):
    video = write_video(tmp_path / "camera.mp4", [place(1)] * 40, fps)
    post = Post(tmp_path, settings=f'source = "{video}"')
    bundle(training=Training("joint", 0, 0, 0, 0, site=Site(10, 30, 28, 30, 1))).path.rename(
        post.bundle
    )
    result = on(post, "doctor")
    assert result["message"] == headline and words in result["checks"][-1]["message"]
    assert list(post.state.iterdir()) == [post.bundle]


def test_small_heads_are_noticed_with_no_bundle(tmp_path):
    frames = [frame for frame, _ in Street(1, 14, 2, (640, 360)).frames()][8:]
    video = write_video(tmp_path / "camera.mp4", frames, 2)
    post = Post(tmp_path, settings=f'source = "{video}"')
    assert "pixels tall. Zoom in" in examined(post)["site"]


def test_the_keypoint_model_is_checked_until_a_bundle_has_a_head_network(tmp_path, bundle, shared):
    post = Post(tmp_path, settings=f'model_dir = "{tmp_path}"')
    (tmp_path / "yunet_n_dynamic.onnx").symlink_to(shared / "models/yunet_n_dynamic.onnx")
    assert examined(post)["models"].startswith("note: there is no keypoint model")
    (tmp_path / MOVENET.name).write_bytes(MOVENET.read(shared / "models"))
    assert examined(post)["models"].endswith("the keypoint model runs")
    (tmp_path / MOVENET.name).write_bytes(b"cut")
    assert examined(post)["models"].startswith("mend: ")
    bundle(head_network=random_head_network()).path.rename(post.bundle)
    assert examined(post)["models"] == "ok: the detector motion loads"


@pytest.mark.parametrize(
    ("other", "said"), [({"finder": random_finder(1)}, "finder"), ({"head_network": None}, "off")]
)
def test_a_push_checks_the_networks_answers_too(post, bundle, other, said):
    made = bundle(finder=random_finder(), head_network=random_head_network())
    answers = known_answers.answer(replace(Bundle.load(made.path), **other))
    with pytest.raises(ScenegazeError, match=f"known-answer.*{said}"):
        install.install(Installed(post.config), made.path.read_bytes(), answers)
    assert on(post, "push", made.path)["bundle"] == made.id
