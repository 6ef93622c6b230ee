import json
import os
import random
import socket
import sys
import threading
import time
import tracemalloc
from contextlib import ExitStack, contextmanager

import msgpack
import msgspec
import pytest

from builders import free_port, wait_for
from scenegaze import client
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.sinks import backlog, sockets
from scenegaze.sinks.fanout import Sinks
from streams import config_of, frame, seqs, sinks_of, stored, visit


def reading(address, **options):
    """A list that fills from the client, and its thread, which ends at a record numbered -1."""
    got = []

    def read():
        for record in client.records(address, **options):
            if record["seq"] == -1:
                return
            got.append(record)

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return got, thread


def has_readers(sinks, count):
    wait_for(lambda: len(sinks._sinks["socket"]._readers) == count)


def flood(sinks):
    """30 MB of frames, with an event among each hundred."""
    for seq in range(20_000):
        sinks.send(frame(seq, 8) if seq % 100 else visit(seq))


def assert_only_frames_were_dropped(got, dropped):
    assert seqs(got) == sorted(seqs(got))
    assert [r["seq"] for r in got if r["type"] == "visit"] == list(range(0, 20_000, 100))
    assert got[-1]["seq"] == 19_999
    assert len(got) + dropped == 20_000
    assert dropped > 15_000


@contextmanager
def piped_stdout(monkeypatch, blocking=True):
    out, into = os.pipe()
    os.set_blocking(into, blocking)
    with os.fdopen(out, "rb") as reader, os.fdopen(into, "w") as writer:
        monkeypatch.setattr(sys, "stdout", writer)
        yield reader


def test_a_backlog_keeps_order_and_accounts_for_every_record():
    rng, waiting, taken = random.Random(0), backlog.Backlog(), []
    for number in range(20_000):
        waiting.put(b"%8d" % number + bytes(rng.randrange(4000)), rng.random() < 0.3)
        if rng.random() < 0.01:
            taken += waiting.take(rng.randrange(50_000))
    rest = waiting.take(1 << 30)
    numbers = [int(data[:8]) for data in taken + rest]
    assert numbers == sorted(set(numbers))
    assert len(numbers) + waiting.dropped == 20_000
    assert sum(map(len, rest)) <= backlog.FRAME_BYTES + backlog.EVENT_BYTES


@pytest.mark.parametrize("blocking", [True, False])
def test_a_stalled_stdout_costs_a_camera_frames_but_no_events(monkeypatch, blocking):
    with piped_stdout(monkeypatch, blocking) as reader:
        sinks, got = Sinks(Config(), live=True), []
        flood(sinks)
        while not got or got[-1]["seq"] < 19_999:
            got.append(json.loads(reader.readline()))
        assert_only_frames_were_dropped(got, sinks.dropped()["stdout"])
        flood(sinks)
        started = time.monotonic()
        sinks.close()
        assert time.monotonic() - started < 10


def test_a_file_source_waits_for_stdout(monkeypatch):
    with piped_stdout(monkeypatch, blocking=False) as reader:
        sinks = Sinks(Config(), live=False)
        threading.Thread(target=flood, args=(sinks,), daemon=True).start()
        assert [json.loads(reader.readline())["seq"] for _ in range(20_000)] == list(range(20_000))


@pytest.mark.parametrize("live", [True, False])
def test_a_closed_stdout_raises_once_and_the_store_misses_nothing(
    tmp_path, monkeypatch, caplog, live
):
    config = config_of('state_dir = "."\n[events]\nreserve_mb = 0', tmp_path)
    with piped_stdout(monkeypatch) as reader:
        sinks, sent = Sinks(msgspec.structs.replace(config, stdout=True), live), []
        reader.close()
        with pytest.raises(BrokenPipeError):
            wait_for(lambda: sent.append(0) or sinks.send(visit(len(sent))))
        sinks.send(visit(len(sent) + 1))
        sinks.close()
    assert seqs(stored(tmp_path / "events")) == list(range(1, len(sent) + 2))
    assert "stdout was closed" in caplog.text


@pytest.mark.parametrize("form", ["json", "msgpack"])
@pytest.mark.parametrize("unix", [True, False])
def test_many_readers_get_the_same_records(tmp_path, form, unix):
    port, sent = free_port(), [frame(0), visit(1), frame(2, people=500)]
    place, address = (
        ('path = "s"', tmp_path / "s") if unix else (f"port = {port}", f"127.0.0.1:{port}")
    )
    with sinks_of(f'[socket]\n{place}\nformat = "{form}"', tmp_path) as sinks:
        readers = [reading(address) for _ in range(5)]
        has_readers(sinks, 5)
        for record in sent:
            sinks.send(record)
    for got, thread in readers:
        thread.join(60)
        assert got == json.loads(msgspec.json.encode(sent))
    assert not list(tmp_path.iterdir())


def test_msgpack_is_a_length_and_a_map_that_any_library_reads():
    port = free_port()
    with sinks_of(f'[socket]\nport = {port}\nformat = "msgpack"\nframes = false') as sinks:
        reader = socket.create_connection(("127.0.0.1", port))
        has_readers(sinks, 1)
        sinks.send(frame(0))
        sinks.send(visit(1))
    with reader:
        data = reader.makefile("rb").read()
    assert int.from_bytes(data[:4], "big") == len(data) - 4
    assert msgpack.unpackb(data[4:])["type"] == "visit"


def test_a_stalled_reader_holds_up_nobody_and_takes_little_memory():
    port = free_port()
    with sinks_of(f"[socket]\nport = {port}") as sinks:
        with socket.create_connection(("127.0.0.1", port)) as stalled:
            has_readers(sinks, 1)
            tracemalloc.start()
            flood(sinks)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 2e6
            prompt, _ = reading(f"127.0.0.1:{port}")
            has_readers(sinks, 2)
            sinks.send(visit(20_000))
            assert seqs(wait_for(lambda: prompt)) == [20_000]
            with stalled.makefile("rb") as lines:
                got = list(iter(lambda: json.loads(lines.readline()), prompt[0]))
        dropped = sinks.dropped()["socket"]
        assert_only_frames_were_dropped(got, dropped)
        wait_for(lambda: sinks.send(frame(0)) or len(sinks._sinks["socket"]._readers) == 1)
        assert sinks.dropped()["socket"] == dropped


def test_readers_past_the_limit_are_turned_away():
    port = free_port()
    with sinks_of(f"[socket]\nport = {port}") as sinks, ExitStack() as readers:
        for _ in range(sockets.MAX_READERS):
            readers.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert "turned away" in wait_for(sinks.problems)["socket"]
        assert list(client.records(f"127.0.0.1:{port}")) == []


def test_the_client_says_when_nobody_is_there_or_waits_if_asked(tmp_path):
    with pytest.raises(ScenegazeError, match=r"start the daemon with \[socket\]"):
        next(client.records(tmp_path / "s"))
    got, thread = reading(tmp_path / "s", reconnect=True)
    for seq in (1, 2, -1):
        with sinks_of('[socket]\npath = "s"', tmp_path) as sinks:
            has_readers(sinks, 1)
            sinks.send(visit(seq))
    thread.join(60)
    assert seqs(got) == [1, 2]


@pytest.mark.parametrize("greeting", [b"HTTP/1.1 400 Bad\r\n", b"{oops\n"])
def test_the_client_names_a_server_of_another_kind(greeting):
    def greet():
        with server.accept()[0] as connection:
            connection.sendall(greeting)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=greet, daemon=True).start()
        with pytest.raises(ScenegazeError, match="does not send scenegaze's records"):
            next(client.records(f"127.0.0.1:{server.getsockname()[1]}"))


def test_a_unix_socket_replaces_only_a_dead_one(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(ScenegazeError, match="is not a socket"):
        sinks_of('[socket]\npath = "notes"', tmp_path)
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "s"))
    with sinks_of('[socket]\npath = "s"', tmp_path):
        assert (tmp_path / "s").stat().st_mode & 0o777 == 0o660
        with pytest.raises(ScenegazeError, match="is in use"):
            sinks_of('[socket]\npath = "s"', tmp_path)
    with pytest.raises(ScenegazeError, match="too long"):
        sinks_of(f'[socket]\npath = "{"s" * 120}"', tmp_path)


def test_a_new_config_reopens_only_what_changed_and_a_refused_one_nothing(tmp_path):
    port, files = free_port(), '[files]\nfolder = "{}"\n'
    serving = f"[socket]\nport = {port}\n"
    with sinks_of(files.format("a") + serving, tmp_path) as sinks:
        assert sinks._sinks["socket"]._listener.getsockname()[0] == "127.0.0.1"
        got, thread = reading(f"127.0.0.1:{port}")
        has_readers(sinks, 1)
        sinks.send(visit(0))
        with socket.create_server(("127.0.0.1", 0)) as taken:
            refused = files.format("b") + f"[socket]\nport = {taken.getsockname()[1]}"
            with pytest.raises(ScenegazeError, match="in use; give each camera its own port"):
                sinks.configure(config_of(refused, tmp_path))
        sinks.send(visit(1))
        sinks.configure(config_of(files.format("b") + serving, tmp_path))
        sinks.send(visit(2))
    thread.join(60)
    assert seqs(got) == [0, 1, 2]
    assert (seqs(stored(tmp_path / "a")), seqs(stored(tmp_path / "b"))) == ([0, 1], [2])


def test_the_host_can_change_on_one_port_and_a_refused_one_leaves_the_port_served():
    port = free_port()
    serving = f"[socket]\nport = {port}\n"
    with sinks_of(serving) as sinks, socket.create_server(("127.0.0.2", port)):
        sinks.configure(config_of(serving + 'host = "localhost"'))
        with pytest.raises(ScenegazeError, match="in use"):
            sinks.configure(config_of(serving + 'host = "127.0.0.2"'))
        got, _ = reading(f"127.0.0.1:{port}")
        wait_for(lambda: sinks.send(frame(0)) or got)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[files]", "missing required field folder"),
        ('[socket]\npath = "s"\nport = 1', "either path"),
        ('[socket]\nformat = "xml"', "choose from json, msgpack"),
        ("[metrics]\nport = 70000", "metrics.port"),
        ('[mqtt]\nhost = "mqtt://me:hunter2@broker:1883"', "not a URL"),
        ('[mqtt]\nhost = "broker:1883"', "port has its own key"),
        ('[mqtt]\nhost = "b"\npassword = "hunter2"', "needs its username"),
        ('[mqtt]\nhost = "b"\ntls = false\nca_file = "c"', "are for TLS"),
        ('[mqtt]\nhost = "b"\ntopic_prefix = "a/#"', "no + or #"),
        ('[mqtt]\nhost = "b"\nid = "a b"', "id may hold only"),
        ('[mqtt]\nhost = "b"\nuser = "me"', "did you mean 'username'"),
    ],
)
def test_wrong_settings_are_named(text, words):
    with pytest.raises(ScenegazeError) as refused:
        config_of(text)
    assert words in str(refused.value)
    assert "hunter2" not in str(refused.value)
