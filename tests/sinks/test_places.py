"""A reader's place at the socket, and a camera's among the topics."""

import select
import socket
from contextlib import ExitStack

import pytest

from builders import free_port, wait_for
from scenegaze.sinks import sockets
from scenegaze.sinks.mqtt import topics
from streams import config_of, sinks_of, visit


@pytest.mark.parametrize("unix", [True, False])
def test_probes_of_the_socket_keep_nobody_out_and_push_nobody_off(tmp_path, monkeypatch, unix):
    monkeypatch.setattr(sockets, "MAX_READERS", 4)
    address = str(tmp_path / "s") if unix else ("127.0.0.1", free_port())
    place = 'path = "s"' if unix else f"port = {address[1]}"
    accepted, start = [], sockets._Connection.__init__
    monkeypatch.setattr(sockets._Connection, "__init__", lambda *a: accepted.append(start(*a)))

    def connect():
        before = len(accepted)
        reader = stack.enter_context(socket.socket(socket.AF_UNIX if unix else socket.AF_INET))
        reader.settimeout(60)
        reader.connect(address)
        wait_for(lambda: len(accepted) > before)
        return reader

    def hears(reader):
        wait_for(lambda: sinks.send(visit(0)) or select.select([reader], [], [], 0)[0])
        return reader.recv(1) == b"{"

    with sinks_of(f"[socket]\n{place}\nframes = false", tmp_path) as sinks, ExitStack() as stack:
        first = connect()
        first.shutdown(socket.SHUT_WR)  # as nc does when it has no input
        lines = stack.enter_context(first.makefile("rb"))
        assert hears(first)
        sinks.send(visit(11111))
        assert any(b"11111" in line for line in lines)
        for _ in range(10):
            connect().close()
        wait_for(lambda: not sinks.problems())
        assert hears(connect())
        sinks.send(visit(12345))
        assert any(b"12345" in line for line in lines)


def test_a_camera_keeps_its_topics_from_whichever_folder_it_is_started(tmp_path):
    def of(folder):
        return topics.Topics.of(config_of('state_dir = "state"\n[mqtt]\nhost = "broker"', folder))

    (tmp_path / "beside").mkdir()
    assert of(tmp_path) == of(tmp_path / "beside/..")
