"""From the installer to the report, through a real sshd."""

import csv
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from board import LOGIN, STRANGER, blank_board
from builders import PATIENT_TOML, command, free_port, wait_for
from posts import Post, fleet
from running import HttpCamera
from scenegaze.base.clock import utc_text
from scenegaze.config.schema import load_config
from scenegaze.formats.bundle import Bundle
from scenegaze.formats.describe import describe
from scenegaze.records import Summary, Visit
from scenegaze.sinks.fanout import Sinks
from scenegaze_trainer.simulate import Street
from sshd import sshd

pytestmark = pytest.mark.slow

MONDAY = 1798416000  # 2026-12-28, at midnight UTC


def _use(board, source):
    lines = board.config().read_text().splitlines()
    kept = [line for line in lines if not line.startswith(("source", "fps", "threads"))]
    tables = "[record]", "enabled = true", "[events]", "reserve_mb = 0"
    board.config().write_text("\n".join([f'source = "{source}"', *kept, *tables]))


def test_install_record_pull_train_push_and_roll_back_as_two_users(shared, tmp_path):
    with blank_board(shared) as board:
        board.install("--profile", "pi4")
        # The service records from a file, which is quicker than waiting for a camera.
        _use(board, footage := board.root / "street.mp4")
        Street(1, 60, fps=5).write(footage)
        footage.chmod(0o644)
        assert board.start().wait() == 0
        with sshd(LOGIN, board.command.parent, board.with_its_users) as server:
            server.add_board("pi", board.config().parent)

            def on_pi(*arguments):
                (result,) = fleet(*arguments, "pi", "-F", server.config).values()
                assert result["ok"], result
                return result

            def once_well(action):
                """A daemon that is held up for some seconds reports its camera as gone."""

                def ask():
                    (result,) = fleet(action, "pi", "-F", server.config).values()
                    assert result["ok"] or re.search("no_camera|no frame has", str(result)), result
                    return result if result["ok"] else None

                return wait_for(ask)

            folder = Path(on_pi("pull", "--out", tmp_path / "pulled")["folder"])
            assert describe(folder)["heads"] == describe(board.state() / "recording")["heads"] > 200
            first, second = tmp_path / "first.gaze", tmp_path / "second.gaze"
            command("train", folder, "--out", first, "--recipe", "paper")
            command("train", folder, "--out", second, "--recipe", "paper", "--seed", 1)
            command("report", folder.parent, "--out", tmp_path / "report.html")
            ids = [Bundle.load(path).id for path in (first, second)]

            with HttpCamera([frame for frame, _ in Street(2, 2, fps=5).frames()], 5) as camera:
                board.config().write_text(
                    board.config().read_text().replace(str(footage), camera.url)
                )
                with board.start() as service:
                    try:
                        wait_for(lambda: on_board(board, "status").returncode == 0)
                        run = once_well("status")["status"]["run"]
                        assert on_pi("push", first)["bundle"] == ids[0]
                        assert on_pi("push", second)["previous"] == ids[0]
                        assert on_pi("rollback")["bundle"] == ids[0]
                        status = once_well("status")["status"]
                        assert (status["run"], status["bundle"]) == (run, ids[0])
                        once_well("doctor")
                        assert "join the group" in on_board(board, "status", STRANGER).stderr
                    finally:
                        service.terminate()
                assert service.returncode == 0
        owners = [
            path.stat().st_uid
            for path in (board.state() / "bundle.gaze", board.state() / "recording")
        ]
        assert len(set(owners)) == 2 and os.getuid() not in owners


def on_board(board, action, user=LOGIN):
    line = board.command, action, "--config", board.config().parent
    return subprocess.run(line, capture_output=True, text=True, **board.as_user(user))


def _minute(t):
    """One visit, which is a watcher's in every third minute."""
    watchers = int(t % 180 == 0)
    when = {"t": t, "time": utc_text(MONDAY + t), "clock_synced": True}
    looked = {"window": 2.0} if watchers else {}
    yield Visit(t // 60, 5.0, looked, {}, True, None, [(0, 5, 5, 0)], **when)
    for target in None, "window":
        counts = {"impressions": 1, "judged": 1, "watchers": watchers, "set_aside": 0}
        times = {"interval_s": 60, "observed_s": 60, "judged_s": 60, "dwell_s": 5 * watchers}
        rest = {"attention_s": 2 * watchers, "conversion": watchers, "timezone": "UTC"}
        yield Summary(target=target, **counts, **times, **rest, **when)


def test_a_week_with_the_broker_down_is_reported_whole(ssh, tmp_path):
    """The daemon restarts every day, and the board is pulled in the middle of two of them."""
    broker = f'[mqtt]\nhost = "127.0.0.1"\nport = {free_port()}'
    post = Post(tmp_path, settings=f"{PATIENT_TOML}stdout = false", tables=broker)
    out = tmp_path / "pulled"
    ssh.add_board("pi", post.configs)

    def pull():
        assert fleet("pull", "pi", "-F", ssh.config, "--out", out)["pi/door"]["ok"]

    def stored(t):
        when = utc_text(MONDAY + t).encode()
        with suppress(FileNotFoundError):  # yesterday's file is being compressed
            return any(when in path.read_bytes() for path in post.state.glob("events/*.jsonl"))

    for day in range(7):
        sinks, seq = Sinks(load_config(post.config, {}), live=True), 0
        for t in range(day * 86400, (day + 1) * 86400, 60):
            for record in _minute(t):
                record.run, record.seq, record.site, record.camera = f"run{day}", seq, "s", "door"
                sinks.send(record)
                seq += 1
            if t % 86400 == 43200:
                # A camera never waits for the disk, and a day is more than the backlog holds.
                wait_for(lambda t=t: stored(t))
                if day in (1, 4):
                    pull()
        wait_for(lambda t=t: stored(t))
        wait_for(lambda sinks=sinks: "mqtt" in sinks.problems())
        assert sinks.dropped()["events"] == 0
        sinks.close()
    pull()
    assert any((post.state / "events").glob("*.gz"))
    command("report", out, "--out", tmp_path / "week.html", "--csv", tmp_path / "hours.csv")
    with (tmp_path / "hours.csv").open(encoding="utf-8-sig") as file:
        hours = [row for row in csv.DictReader(file) if row["target"] == "window"]
    figures = {(float(h["observed_s"]), int(h["impressions"]), int(h["watchers"])) for h in hours}
    assert (len(hours), figures) == (7 * 24, {(3600, 60, 20)})
