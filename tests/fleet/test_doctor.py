import os
import time

import pytest
from patience import be_patient

from broker import Broker
from builders import command, free_port
from posts import Post, on, place, view_of
from running import Daemon, HttpCamera
from scenegaze.base import clock


def examined(post):
    """Each part's verdict and message."""
    return {c["part"]: f"{c['verdict']}: {c['message']}" for c in on(post, "doctor")["checks"]}


@pytest.mark.usefixtures("patient")
def test_a_sound_camera_that_is_not_yet_running(tmp_path, bundle):
    with HttpCamera([place(1)]) as camera:
        post = Post(tmp_path, settings=f'source = "{camera.url}"')
        on(post, "push", bundle().path)
        said = command("doctor", "--config", post.config).stdout
    assert said.startswith("ok     door: nothing to mend") and "gives 320x240 frames" in said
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


def test_a_running_daemon_speaks_for_its_camera_and_its_broker(tmp_path, monkeypatch):
    """It has their passwords in its environment, and the doctor has not."""
    be_patient(monkeypatch, "camera")
    with HttpCamera([place(1)]) as camera, Broker(tmp_path) as broker:
        source = camera.url.replace("//", "//admin:${PASSWORD}@")
        tables = f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}'
        post = Post(tmp_path, settings=f'source = "{source}"', tables=tables)
        with Daemon(post.config, env=os.environ | {"PASSWORD": "hunter22"}) as daemon:
            daemon.frames(1)
            connections = len(camera.logins)
            daemon.until(lambda: on(post, "doctor")["ok"])
            assert len(camera.logins) == connections
            camera.stalled = True
            broker.kill()
            daemon.reaches("no_camera")
            daemon.until(lambda: examined(post)["broker"].startswith("mend"))
            daemon.until(lambda: examined(post)["camera"].startswith("mend: no_camera"))
            assert "hunter22" not in str(on(post, "status"))
            camera.stalled = False
