"""A camera that has run once starts again, whatever is then typed into its config."""

import socket
import urllib.request

import pytest

from builders import free_port, listens, refusal, wait_for
from running import Daemon
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import load_config
from scenegaze.daemon import last_good
from scenegaze.daemon.control import Control
from scenegaze.daemon.service import started


@pytest.fixture
def path(tmp_path):
    """The config of an absent camera, which has been started once."""
    (path := tmp_path / "door.toml").write_text(
        f"source = 'http://127.0.0.1:{free_port()}/'\nstate_dir = 'state'\nsite = 'north'\n"
        "detector = 'motion'\nstdout = false\n[events]\nreserve_mb = 0\n"
    )
    with start(path):
        return path


def start(path):
    return started(
        lambda: load_config(path, {}), path, read_last_good=lambda: last_good.load(path, {})
    )


def control(path):
    return Control(path.parent / last_good.config_in_use(path).state_dir / "control")


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("site =", "sight =", "did you mean"),
        ("'state'", "'state", "door.toml"),
        ("state_dir", "state_dri", "did you mean"),
        ("http://", "htp://", "htp"),
        ("site =", "bundle = 'nowhere.gaze'\nsite =", "nowhere.gaze"),
        ("'motion'", "'onnx'", "models fetch"),
    ],
)
def test_a_typo_gives_way_to_the_last_good_config(path, right, wrong, cause):
    good = path.read_text()
    path.write_text(good.replace(right, wrong))
    with start(path):
        status = control(path).status()
    assert status.site == "north"
    assert cause in status.problems["config"] and "last good" in status.problems["config"]
    assert (path.parent / "state" / last_good.NAME).read_text().endswith(good)


def test_a_config_that_a_power_cut_has_emptied_is_found_through_systemd(path, monkeypatch):
    path.write_bytes(b"")
    with pytest.raises(ScenegazeError, match="no video or camera"), start(path):
        pass
    monkeypatch.setenv("STATE_DIRECTORY", str(path.parent / "state"))
    with start(path):
        assert control(path).status().site == "north"


def test_the_mended_config_is_taken_up_and_kept(path):
    good = path.read_text()
    path.write_text(good.replace("site", "sight"))
    with Daemon(path) as daemon:
        wait_for(lambda: any("last good" in line for line in daemon.said))
        path.write_text(good.replace("north", "south"))
        assert not daemon.control.reload().problems
    assert last_good.load(path, {}).site == "south"


def test_a_file_or_another_config_never_runs_on_it(path):
    (other := path.with_name("other.toml")).write_text("state_dir = 'state'\nsight = 1")
    assert "sight" in refusal("run", "--config", other)
    path.write_text(other.read_text())
    assert "sight" in refusal("run", "clip.mp4", "--config", path)


def test_the_copy_is_no_more_open_than_the_config(path):
    assert (path.parent / "state" / last_good.NAME).stat().st_mode & 0o077 == 0


def test_ports_that_are_taken_at_the_start_are_waited_for(path):
    ports = free_port(), free_port()
    with path.open("a") as file:
        file.write("[metrics]\nport = {}\n[socket]\nport = {}\n".format(*ports))
    with start(path):
        pass
    with (
        socket.create_server(("127.0.0.1", ports[0])) as first,
        socket.create_server(("127.0.0.1", ports[1])) as second,
        start(path),
    ):
        wait_for(lambda: control(path).status().problems.keys() == {"metrics", "socket"})
        first.close()
        second.close()
        wait_for(lambda: not control(path).status().problems and listens(ports[1]))
        assert urllib.request.urlopen(f"http://127.0.0.1:{ports[0]}/metrics").status == 200
