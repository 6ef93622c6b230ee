import json
import re
import signal
import socket
import threading
import time
import tracemalloc
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from broker import Broker, certificate, login
from builders import PATIENT, free_port, wait_for
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.timeouts import Timeouts
from scenegaze.sinks.mqtt import sink, topics
from scenegaze.sinks.mqtt.broker import Connection
from streams import config_of, frame, look, seqs, sinks_of, state, summary, targets, visit

NAMES = ["<b>x</b>", "=1+1", "a/#", "a%2F%23", "a_", "A_", "窓", "棚", "{{ 1 }}", "all", " ", "\n"]


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def restart(monkeypatch):
    """Starts a broker, and lets the sink connect only once a listener is there to hear it."""
    gate, connect = threading.Lock(), Connection.open

    def gated(connection):
        with gate:
            connect(connection)

    def start(broker):
        with gate:
            broker.kill()
            return stack.enter_context(stack.enter_context(broker).listener())

    monkeypatch.setattr(Connection, "open", gated)
    with ExitStack() as stack:
        yield start


def table(port, more=""):
    return f'[mqtt]\nhost = "127.0.0.1"\nport = {port}\nid = "door"\n{more}\n'


def entities(retained):
    found = (json.loads(text) for topic, text in retained.items() if topic.endswith("/config"))
    return {entity["name"]: entity for entity in found}


def shown(retained, name):
    """What Home Assistant makes of the entity's state."""
    entity = entities(retained)[name]
    text = retained[entity["state_topic"]]
    if "value_template" in entity:
        field = re.fullmatch(r"\{\{ value_json\.(\w+) if [\w ]+ \}\}", entity["value_template"])[1]
        return str(json.loads(text)[field])
    return text


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("frames", [True, False])
def test_records_arrive_in_order_and_a_clean_end_says_offline(broker, live, frames):
    with broker.listener() as listener:
        with sinks_of(table(broker.port, "frames = true" * frames), live=live) as sinks:
            for seq in range(400):
                sinks.send(visit(seq) if seq % 2 else frame(seq))
            if live:
                wait_for(lambda: len(listener.texts("/visit")) == 200)
        listener.hears("scenegaze/door/status", "offline")
        assert seqs(listener.records("visit")) == list(range(1, 400, 2))
        assert seqs(listener.records("frame")) == list(range(0, 400, 2)) * frames
    assert not any(topic.endswith(("/visit", "/frame")) for topic in broker.retained())


def test_sensors_follow_the_camera_and_are_unknown_rather_than_zero(broker):
    def shows(record, expected):
        sinks.send(record)
        wait_for(lambda: {name: shown(dict(listener.heard), name) for name in expected} == expected)

    with broker.listener() as listener, sinks_of(table(broker.port) + targets("w")) as sinks:
        listener.hears("/status", "online")
        shows(state("ok"), {"Camera state": "ok", "w looking now": "None", "w watchers": "None"})
        shows(frame(0), {"People": "3", "w looking now": "0", "w watched": "OFF"})
        shows(look("w", "start"), {"w looking now": "1", "w watched": "ON"})
        shows(look("w", "end"), {"w looking now": "0", "w watched": "OFF"})
        shows(summary("w"), {"w watchers": "2", "w conversion": "25.0", "Watchers": "None"})
        shows(summary(None), {"Impressions": "8", "Attention time": "4.5"})
        unjudged = replace(frame(1), unjudged=("w",))
        shows(unjudged, {"Camera state": "ok", "w looking now": "None", "w watched": "None"})
        shows(state("grey"), {"Camera state": "grey", "People": "3"})
        shows(frame(2), {"w watched": "OFF"})  # near faces are still read in infrared
        nobody = {"impressions": 0, "judged": 0, "watchers": 0, "conversion": None}
        shows(summary("w", judged_s=60.0, **nobody), {"w impressions": "0", "w watchers": "0"})
        shows(summary("w", judged_s=0.0, **nobody), {"w impressions": "0", "w watchers": "None"})
        night = summary("w", judged=0, watchers=0, conversion=None)
        shows(night, {"w impressions": "8", "w watchers": "None", "w conversion": "None"})
        shows(state("no_camera"), {"People": "None", "w watched": "None"})
        shows(summary("w", observed_s=0.0, impressions=0), {"w impressions": "None"})


def test_any_name_stays_text_and_has_topics_of_its_own(broker):
    with sinks_of(table(broker.port) + targets(*NAMES), live=False) as sinks:
        for count, name in enumerate(NAMES):
            sinks.send(summary(name, watchers=count))
    retained = broker.retained()
    assert [shown(retained, f"{name} watchers") for name in NAMES] == list(map(str, range(12)))
    assert "scenegaze/door/target/a%2F%23/totals" in retained
    assert "scenegaze/door/target/窓/totals" in retained
    assert len({entity["unique_id"] for entity in entities(retained).values()}) == 7 + 7 * 12
    for topic in retained:
        assert re.fullmatch(
            r"homeassistant/(binary_)?sensor/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config"
            r"|scenegaze/door/(target/[\w%.~-]+/)?[a-z]+",
            topic,
        )


def test_home_assistant_is_told_everything_again_when_it_or_the_broker_restarts(broker):
    with sinks_of(table(broker.port) + targets("w")) as sinks:
        for record in (state("moved"), frame(0), summary("w")):
            sinks.send(record)
        with broker.listener() as listener:
            listener.hears("/status", "online")
            listener.catch_up()
            expected = {"Camera state": "moved", "People": "3", "w watchers": "2"}
            wait_for(lambda: {n: shown(dict(listener.heard), n) for n in expected} == expected)
        before = broker.retained()
        with broker.listener() as listener:
            listener.catch_up()
            listener.heard.clear()
            listener.client.publish("homeassistant/status", "online")
            wait_for(lambda: dict(listener.heard) == before | {"homeassistant/status": "online"})
        broker.kill()
        assert "broker at 127.0.0.1" in wait_for(sinks.problems)["mqtt"]
        broker.start()
        wait_for(lambda: broker.retained() == before)
        assert sinks.problems() == {}


def test_a_deleted_targets_entities_go_whether_or_not_the_daemon_was_running(broker):
    def remain(*names):
        def settled():
            retained = broker.retained()
            kept = {topic.split("/")[3] for topic in retained if "/target/" in topic}
            return kept == set(names) and len(entities(retained)) == 7 + 7 * len(names)

        wait_for(settled)

    with sinks_of(table(broker.port) + targets("a", "b", "c")) as sinks:
        remain("a", "b", "c")
        sinks.configure(config_of(table(broker.port) + targets("a", "b")))
        sinks.send(summary("c"))  # its last interval is closed after the change
        remain("a", "b")
    with sinks_of(table(broker.port) + targets("a")) as sinks:
        remain("a")
        sinks.configure(config_of(table(broker.port, "discovery = false")))
        wait_for(lambda: not entities(broker.retained()))


def test_switched_on_late_or_logged_in_anew_it_knows_the_state_and_stays_online(broker):
    with broker.listener() as listener, sinks_of("") as sinks:
        sinks.send(state("moved"))
        for count, more in enumerate(("", "keepalive_s = 30"), 1):
            sinks.configure(config_of(table(broker.port, more)))
            sinks.send(frame(0))
            wait_for(lambda count=count: listener.texts("/status").count("online") >= count)
        assert set(listener.texts("/camera")) == {"moved"}
        listener.hears("/status", "online")


def test_cameras_and_cloned_boards_never_share_a_topic_by_default(monkeypatch):
    def of(text, serial):
        monkeypatch.setattr(
            topics.board_id, "_read", lambda p: serial * ("serial" in p.name) or b"x"
        )
        return topics.Topics.of(config_of(f'{text}\n[mqtt]\nhost = "broker"'))

    texts = "", 'site = "b"', 'source = "rtsp://b/"', 'state_dir = "a"', 'state_dir = "b"'
    found = [of(text, serial) for text in texts for serial in (b"1", b"2")]
    assert len({each.id for each in found}) == len({each.base for each in found}) == 10
    assert of('state_dir = "a"\n[camera]\nname = "new"', b"1").id == of('state_dir = "a"', b"1").id
    assert of('source = "rtsp://me:hunter2@b/"', b"1") == of('source = "rtsp://me:other@b/"', b"1")


def test_events_wait_for_a_broker_that_is_absent_at_the_start(tmp_path, caplog, restart):
    late = Broker(tmp_path)
    with sinks_of(table(late.port)) as sinks:
        for seq in range(50):
            sinks.send(visit(seq))
        assert "Connection refused" in wait_for(sinks.problems)["mqtt"]
        listener = restart(late)
        wait_for(lambda: len(listener.texts("/visit")) == 50)
        assert seqs(listener.records("visit")) == list(range(50))
    assert caplog.text.count("Connection refused") == 1


def test_a_frozen_broker_costs_little_memory_and_no_event(broker, restart):
    with sinks_of(table(broker.port, "frames = true"), timeouts=Timeouts()) as sinks:
        with broker.listener() as listener:
            listener.hears("/status", "online")
        broker.process.send_signal(signal.SIGSTOP)
        tracemalloc.start()
        for seq in range(20_000):
            sinks.send(frame(seq, 8) if seq % 100 else visit(seq))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 3e6
        assert sinks.dropped()["mqtt"] > 10_000
        listener = restart(broker)
        wait_for(lambda: len(listener.texts("/visit")) >= 200)
        assert seqs(listener.records("visit")) == list(range(0, 20_000, 100))
        broker.process.send_signal(signal.SIGSTOP)
        started = time.monotonic()
    assert time.monotonic() - started < 10


def test_a_file_run_says_what_the_broker_missed(caplog):
    with sinks_of(table(free_port()), live=False) as sinks:
        sinks.send(visit(0))
    assert "mqtt: 1 records were not delivered" in caplog.text


def refusal_of(text, folder, timeouts=PATIENT):
    with pytest.raises(ScenegazeError) as refused:
        sink.check(config_of(text, folder, timeouts))
    return str(refused.value)


def test_the_login_comes_from_secrets_and_its_password_is_never_shown(tmp_path, caplog):
    with Broker(tmp_path, login(tmp_path, "me", "right#pass")) as broker:
        login_table = table(broker.guarded_port, 'username = "me"\npassword = "${BROKER_KEY}"')
        assert "${BROKER_KEY} is not set" in refusal_of(login_table, tmp_path)
        text = f'secrets = "secrets"\n{login_table}'
        (tmp_path / "secrets").write_text("BROKER_KEY=wrong#pass")
        said = refusal_of(text, tmp_path)
        assert "refused the login (Not authorized); check username and password" in said
        with sinks_of(text, tmp_path) as sinks, broker.listener() as listener:
            assert wait_for(sinks.problems) == {"mqtt": said}
            (tmp_path / "secrets").write_text("BROKER_KEY=right#pass")
            sinks.configure(config_of(text, tmp_path))
            listener.hears("/status", "online")
            sink.check(config_of(text, tmp_path))
            listener.catch_up()
            assert listener.texts("/status") == ["online"]  # the check pushed nobody off
    assert "#pass" not in said + caplog.text + str(listener.heard)


def test_tls_is_verified_both_ways(tmp_path):
    server, key = certificate(tmp_path, "server")
    board, _ = certificate(tmp_path, "board")
    guard = f"certfile {server}\nkeyfile {key}\ncafile {board}\nrequire_certificate true"
    trusting, own = 'ca_file = "server.crt"\n', 'cert_file = "board.crt"\nkey_file = "board.key"\n'
    with Broker(tmp_path, f"{guard}\nallow_anonymous true") as broker:
        good = table(broker.guarded_port, trusting + own)
        for text, words in [
            (table(broker.guarded_port, "tls = true"), "is not trusted"),
            (table(broker.guarded_port, 'ca_file = "board.crt"'), "is not trusted"),
            (good.replace("127.0.0.1", "localhost"), "mismatch"),
            (table(broker.guarded_port, trusting), "asks for a cert_file"),
            (table(broker.guarded_port), "check port and tls"),
            (table(broker.port, trusting), "did not agree on TLS"),
            (table(broker.port, 'ca_file = "none.crt"'), "none.crt (No such file"),
            (table(broker.port, 'ca_file = "board.key"'), "not PEM"),
        ]:
            assert words in refusal_of(text, tmp_path)
        with broker.listener() as listener, sinks_of(good, tmp_path) as sinks:
            for seq in range(300):
                sinks.send(visit(seq))
            wait_for(lambda: seqs(listener.records("visit")) == list(range(300)))
    assert config_of(table(8883)).mqtt.uses_tls
    assert config_of('[mqtt]\nhost = "b"\ntls = true').mqtt.address == ("b", 8883)


def test_the_check_gives_up_on_a_server_that_says_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        said = refusal_of(table(mute.getsockname()[1]), tmp_path, Timeouts(connect_s=0.5))
    assert "did not answer in MQTT" in said
