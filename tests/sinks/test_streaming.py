"""The sinks and the metrics, through the real `scenegaze run`."""

import json
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from broker import Broker, login
from builders import PATIENT_TOML, argv, free_port, output, wait_for
from running import Daemon, HttpCamera, frames_of
from scenegaze import client
from scenegaze_trainer.simulate import Street
from streams import seqs, stored, targets

SITE = 'a"b\\c'


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    Street(2, 5).write(path)
    return path


def get(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}", timeout=60) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as reply:
        return reply.code, reply.read().decode()
    except urllib.error.URLError:
        return None, ""


def samples(port):
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def samples_if_well(port):
    found = samples(port)
    well = found["scenegaze_state", "ok"] == found["scenegaze_healthy",] == 1
    return found if well and found["scenegaze_frames_per_second",] else None


def run_python(code, *arguments):
    script = f"import sys\nfrom scenegaze.cli.main import main\n{code}"
    arguments = map(str, arguments)
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


def test_a_files_records_reach_every_sink_alike(tmp_path, clip):
    with Broker(tmp_path) as broker, broker.listener() as listener:
        (tmp_path / "c.toml").write_text(
            f'{PATIENT_TOML}state_dir = "state"\n[files]\nfolder = "out"\n'
            "[attention]\nsummary_s = 1\n"
            f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\n{targets("a/#")}'
        )
        everything = output(clip, "--config", tmp_path / "c.toml")
        listener.hears("/status", "offline")
    events = [record for record in everything if record["type"] != "frame"]
    assert len(everything) > len(events) >= 10
    assert stored(tmp_path / "out") == everything
    assert stored(tmp_path / "state" / "events") == events
    assert [json.loads(text) for _, text in listener.heard if '"seq"' in text] == events


def test_a_live_daemon_outlasts_its_camera_and_broker_and_leaves_a_will(tmp_path, clip):
    camera, port = HttpCamera(frames_of(clip)), free_port()
    broker = Broker(tmp_path, login(tmp_path, "me", "hunter2!"))
    (tmp_path / "c.toml").write_text(
        f'source = "{camera.url}"\nstate_dir = "."\nsite = {json.dumps(SITE)}\n'
        f'[events]\nreserve_mb = 2\n[attention]\nsummary_s = 1\n[socket]\npath = "s"\n'
        f"[metrics]\nport = {port}\nmax_frame_age_s = 2\n"
        f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.guarded_port}\n'
        'username = "me"\npassword = "hunter2!"'
    )
    with Daemon(tmp_path / "c.toml") as daemon:
        daemon.until(lambda: samples(port).get(("scenegaze_problem", "mqtt")))
        code, first_health = get(port, "/health")
        assert (code, json.loads(first_health)["state"]) == (503, "no_camera")
        with camera, broker, broker.listener() as listener:
            daemon.until(lambda: get(port, "/health")[0] == 200)
            listener.hears("/camera", "ok")
            assert next(client.records(tmp_path / "s"))["run"] == daemon.frames(1)[0]["run"]
            found = daemon.until(lambda: samples_if_well(port))
            assert found["scenegaze_stage_seconds_total", "send"] > 0
            assert found["scenegaze_dropped_total", "mqtt"] == 0
            assert any(SITE in key for key in found)
            assert get(port, "/other")[0] == 404
            camera.stalled = True
            daemon.until(lambda: get(port, "/health")[0] == 503)
            listener.hears("/camera", "no_camera")
            daemon.reaches("no_camera")
            seen = [record for record in daemon.records if record["type"] != "frame"]
            wait_for(lambda: len(stored(tmp_path / "events")) >= len(seen))
            daemon.process.kill()
            listener.hears("/status", "offline")
    assert stored(tmp_path / "events")[: len(seen)] == seen
    assert "hunter2" not in str((daemon.said, daemon.records, listener.heard, found, first_health))


def test_a_camera_runs_on_and_stops_cleanly_while_nobody_reads_stdout(tmp_path, clip):
    with HttpCamera(frames_of(clip)) as camera:
        (tmp_path / "c.toml").write_text(
            f'source = "{camera.url}"\n[files]\nfolder = "out"\n[attention]\nsummary_s = 1\n'
            + targets(*map(str, range(60)))
        )
        run = argv("run", "--config", tmp_path / "c.toml")
        with subprocess.Popen(run, stdout=subprocess.PIPE, pipesize=4096) as process:
            try:
                wait_for(lambda: len(stored(tmp_path / "out")) > 200)
            finally:
                process.terminate()
            assert process.wait(60) == 0
            piped = [json.loads(line) for line in process.stdout]
    assert seqs(piped) == list(range(len(piped)))
    assert 0 < len(piped) < 100


@pytest.mark.parametrize(
    ("table", "module", "extra"),
    [('[mqtt]\nhost = "127.0.0.1"', "paho", "mqtt"), ("[metrics]", "prometheus_client", "metrics")],
)
def test_a_missing_extra_is_named(tmp_path, clip, table, module, extra):
    (tmp_path / "c.toml").write_text(table)
    code = f"sys.modules['{module}'] = None\nsys.exit(main())"
    done = run_python(code, "run", clip, "--config", tmp_path / "c.toml")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith(f"run: pip install 'scenegaze[{extra}]'\n")
    assert "Traceback" not in done.stderr


def test_a_plain_run_loads_no_other_sink(clip):
    done = run_python("main()\nprint(*sys.modules, file=sys.stderr)", "run", clip)
    loaded = set(done.stderr.split())
    assert "scenegaze.sinks.fanout" in loaded
    others = {f"scenegaze.sinks.{name}" for name in ("files", "mqtt", "sockets", "event_store")}
    assert not loaded & {"paho", "prometheus_client", *others}
