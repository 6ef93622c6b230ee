import json
import os
import shlex
import signal
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from builders import argv, free_port, wait_for
from posts import Post, fleet, on, view_of
from scenegaze.base.packing import pack
from scenegaze.fleet import known_answers, messages
from scenegaze.fleet.remote.link import Ssh, SshLink
from scenegaze.formats.bundle import Bundle


def test_each_board_gets_its_own_and_bad_ones_hold_up_no_other(ssh, tmp_path, bundle):
    posts = {host: Post(tmp_path / host, seen=seed) for seed, host in enumerate(["east", "west"])}
    own = {host: bundle(f"all/{i}.gaze", view=view_of(i)) for i, host in enumerate(posts)}
    for host, post in posts.items():
        ssh.add_board(host, post.configs)
    ssh.add_host("dead", f"Port {free_port()}")
    ssh.add_host("stranger", "HostKeyAlias unknown")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ssh.add_host("hung", f"Port {silent.getsockname()[1]}")
        hosts = "hung", "dead", "stranger", *posts
        line = argv("push", tmp_path / "all", "-F", ssh.config, *hosts, "--timeout", 600)
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as push:
            said = sorted(push.stdout.readline() for _ in range(4))
            assert push.poll() is None
            push.send_signal(signal.SIGINT)
            assert push.wait(60) == 130
        hung = fleet("status", "-F", ssh.config, "hung", "--timeout", 0.5)["hung"]
    assert "no answer for 0.5 s" in hung["message"]
    assert said[0].startswith("FAILED dead: ") and "Connection refused" in said[0]
    assert said[1].startswith("FAILED stranger: ") and "Host key verification failed" in said[1]
    for line, (host, post) in zip(said[2:], posts.items(), strict=True):
        assert line.startswith(f"ok     {host}/door: ") and own[host].id in line
        assert post.bundles() == {"gaze": own[host].id}
    results = fleet("push", own["east"].path, "-F", ssh.config, "east", "west")
    assert results["east/door"]["ok"] and "another view" in results["west/door"]["message"]


def test_names_and_paths_stay_text(ssh, tmp_path, bundle):
    name = f"<b>$(touch {tmp_path}/ran); 'a/#\x1b[2J"
    post = Post(tmp_path / "a b;$x", tables=f"[camera]\nname = {json.dumps(name)}")
    ssh.add_host("pi")
    flags = "-F", ssh.config, "--config", post.configs, "--camera", name
    made = bundle("it's $HOME.gaze")
    said = subprocess.check_output(argv("push", made.path, "pi", *flags), text=True)
    assert post.bundles() == {"gaze": made.id}
    assert "\x1b" not in said and "'a/#\\x1b[2J" in said
    assert not (tmp_path / "ran").exists()
    for host in "pi;id", "pi id", "":
        assert "not a host's name" in fleet("status", *flags, host)[host]["message"]


def test_ssh_options_login_chatter_and_a_missing_install(ssh, post, monkeypatch):
    ssh.add_board("pi", post.configs, "Port 1", "RequestTTY force", "RemoteCommand true")
    monkeypatch.setenv("SCENEGAZE_SSH", f"ssh -F {ssh.config}")
    asked = "status", "pi", "-p", ssh.port, "--remote-command"
    assert "not running" in fleet(*asked, "printf 'Welcome\\n$ '; scenegaze")["pi/door"]["message"]
    assert "not found there" in fleet(*asked, "/nowhere/scenegaze")["pi"]["message"]
    assert "same release" in fleet(*asked, "echo scenegaze agent 9; true")["pi"]["message"]


def test_a_live_board_is_pushed_to_asked_and_rolled_back(ssh, live, bundle):
    a, b = bundle(), bundle(view=view_of(1))
    ssh.add_board("pi", live.configs)
    on(live, "push", a.path)
    assert fleet("push", b.path, "pi", "-F", ssh.config)["pi/door"]["previous"] == a.id
    status = fleet("status", "pi", "-F", ssh.config)["pi/door"]
    assert status["ok"] and status["status"]["bundle"] == b.id
    assert fleet("rollback", "pi", "-F", ssh.config)["pi/door"]["ok"]
    assert live.daemon.control.status().bundle == a.id


def _begin_push(ssh, post, made, share):
    """A link on which this share of a push has been sent, and the agent's process id."""
    ssh.add_board("pi", post.configs)
    pid = post.configs / "pid"
    remote = f"echo $$ > {pid}; exec {shlex.join(argv())}"
    link = SshLink("pi", Ssh(("ssh", "-F", str(ssh.config)), remote, 60))
    link.ask(messages.ListCameras("", None), list[messages.CameraEntry])
    answers = known_answers.answer(Bundle.load(made.path))
    request = messages.Install(str(post.config), made.path.read_bytes(), answers)
    data = messages.framed(pack(request))
    link._socket.sendall(data[: int(share * len(data))])
    return link, int(pid.read_text())


def _has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_a_connection_that_dies_in_the_transfer_changes_nothing(ssh, post, bundle):
    a = bundle()
    on(post, "push", a.path)
    link, agent = _begin_push(ssh, post, bundle(), 0.5)
    link.close()
    wait_for(lambda: _has_ended(agent))
    assert post.bundles() == {"gaze": a.id}


@pytest.mark.parametrize("ending", ["crashed", "terminated", "taken"])
def test_the_board_settles_a_trial_whose_connection_has_died(ssh, live, bundle, ending):
    a, b = bundle(), bundle()
    on(live, "push", a.path)
    live.camera.stalled = True  # a trial lasts until some frames have come
    live.daemon.until(lambda: live.daemon.control.status().frame_age_s > 0.5)
    link, agent = _begin_push(ssh, live, b, 1)
    with closing(link):
        wait_for(lambda: live.daemon.control.status().bundle == b.id)
    assert (live.state / "bundle.gaze.undo").exists()
    if ending == "crashed":
        live.daemon.process.kill()
    elif ending == "terminated":
        os.kill(agent, signal.SIGTERM)
    else:
        live.camera.stalled = False
    wait_for(lambda: _has_ended(agent))
    live.camera.stalled = False
    assert live.bundles() == (
        {"gaze": b.id, "previous": a.id} if ending == "taken" else {"gaze": a.id}
    )
    if ending == "terminated":
        wait_for(lambda: live.daemon.control.status().bundle == a.id)
