"""No sink stops a camera, whether it fails to open or fails later."""

import socket
from contextlib import closing

import pytest

from builders import free_port, listens, wait_for
from scenegaze.base.errors import ScenegazeError
from scenegaze.sinks import deferred, sockets
from scenegaze.sinks.fanout import Sinks
from streams import config_of, frame, seqs, sinks_of, stored, visit


def tolerant(text, folder):
    return closing(Sinks(config_of(text, folder), live=True, tolerant=True, retry_s=0.02))


def test_a_folder_that_comes_late_gets_the_events_that_waited(tmp_path):
    text = '[files]\nfolder = "disk/records"'
    (tmp_path / "disk").write_text("not yet a folder")
    with pytest.raises(ScenegazeError, match="cannot write to"):
        sinks_of(text, tmp_path)
    with tolerant(text, tmp_path) as sinks:
        sinks.send(visit(0)), sinks.send(frame(1)), sinks.send(visit(2))
        assert "cannot write to" in sinks.problems()["files"]
        (tmp_path / "disk").unlink()
        wait_for(lambda: not sinks.problems())
        sinks.send(frame(3))
    assert seqs(stored(tmp_path / "disk/records")) == [0, 2, 3]


def test_a_port_that_is_taken_holds_up_no_other_sink_and_is_served_once_free(tmp_path):
    port = free_port()
    text = f'[files]\nfolder = "."\n[socket]\nport = {port}'
    with socket.create_server(("127.0.0.1", port)) as other, tolerant(text, tmp_path) as sinks:
        sinks.send(visit(0))
        wait_for(lambda: stored(tmp_path))
        assert list(sinks.problems()) == ["socket"] and "in use" in sinks.problems()["socket"]
        other.close()
        wait_for(lambda: not sinks.problems())
        assert listens(port)
    assert not listens(port)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [('ca_file = "gone.pem"', "gone.pem"), ('username = "${NOT_SET}"', "NOT_SET")],
)
def test_a_broker_that_cannot_be_set_up_does_not_hold_back_a_new_config(tmp_path, setting, cause):
    text = f'[mqtt]\nhost = "127.0.0.1"\nport = {free_port()}\n{setting}\n'
    with tolerant(text, tmp_path) as sinks:
        sinks.configure(config_of(text + '[files]\nfolder = "."', tmp_path))
        for seq in range(deferred._WAITING_EVENTS + 5):
            sinks.send(visit(seq))
        assert cause in sinks.problems()["mqtt"]
        assert sinks.dropped() == {"files": 0, "mqtt": 5}


def test_a_sink_that_raises_costs_the_others_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(sockets.SocketSink, "send", lambda *_: 1 / 0)
    with sinks_of('[files]\nfolder = "."\n[socket]\npath = "s"', tmp_path) as sinks:
        sinks.send(visit(0)), sinks.send(visit(1))
        assert "ZeroDivisionError" in sinks.problems()["socket"]
        assert sinks.dropped() == {"files": 0, "socket": 2}
    assert seqs(stored(tmp_path)) == [0, 1]
