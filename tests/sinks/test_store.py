import gzip
import json
import os
import re
import shutil
import stat
import threading
import time
from types import SimpleNamespace

import pytest

from builders import free_port, wait_for
from posts import Post, on
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.timeouts import Timeouts
from scenegaze.records import json_line
from scenegaze.sinks import event_store, fanout
from scenegaze.sinks.writers import BlockingSink
from streams import fill, frame, seqs, sinks_of, small_disk, stored, summary, visit

STORE = 'state_dir = "."\n[events]\nreserve_mb = {}\n'


def keep(sinks, folder, numbers, between=lambda: None):
    """Sends visits no faster than the store takes them."""

    def newest_is(seq):
        files = sorted((folder / "events").glob("*.jsonl"))
        try:
            return files and files[-1].read_bytes().endswith(json_line(visit(seq)))
        except FileNotFoundError:
            return False

    for start in range(0, len(numbers), 1000):
        for seq in numbers[start : start + 1000]:
            sinks.send(visit(seq))
        wait_for(lambda seq=seq: newest_is(seq))
        between()


@pytest.mark.parametrize("live", [True, False])
def test_events_are_kept_without_frames_for_the_group_to_read(tmp_path, live):
    umask = os.umask(0o077)
    try:
        for run in range(2):
            with sinks_of(STORE.format(0), tmp_path, live) as sinks:
                sinks.send(frame(9))
                sinks.send(visit(run))
    finally:
        os.umask(umask)
    folder = tmp_path / "events"
    assert seqs(stored(folder)) == [0, 1]
    assert [path.suffix for path in sorted(folder.iterdir())] == [".gz", ".jsonl"]
    assert all(path.stat().st_mode & stat.S_IRGRP for path in (folder, *folder.iterdir()))


def test_what_a_power_cut_leaves_spoils_nothing(tmp_path):
    folder = tmp_path / "events"
    (folder / ".partial-x").mkdir(parents=True)
    (folder / "00000001-aaaaaaaa.jsonl").write_bytes(json_line(visit(0)))
    (folder / "00000001-aaaaaaaa.jsonl.gz").write_bytes(gzip.compress(json_line(visit(0))))
    torn = json_line(visit(1)) + json_line(visit(2))[:50] + bytes(30)
    (folder / "00000002-aaaaaaaa.jsonl").write_bytes(torn)
    (folder / "00000003-aaaaaaaa.jsonl").touch()
    with sinks_of(STORE.format(0), tmp_path) as sinks:
        sinks.send(visit(3))
    assert seqs(stored(folder)) == [0, 1, 3]
    assert gzip.decompress((folder / "00000002-aaaaaaaa.jsonl.gz").read_bytes()) == torn
    assert len(list(folder.iterdir())) == 4


def test_syncs_are_few_but_leave_no_summary_or_old_event_behind(tmp_path, monkeypatch):
    synced, fsync, now = [], os.fsync, [1000.0]

    def watched(descriptor):
        fsync(descriptor)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            synced.append(len(stored(tmp_path / "events")))

    monkeypatch.setattr(os, "fsync", watched)
    monkeypatch.setattr(event_store, "time", SimpleNamespace(monotonic=lambda: now[0]))
    with sinks_of(STORE.format(0), tmp_path) as sinks:
        for seq in range(20):
            keep(sinks, tmp_path, [seq])
            wait_for(lambda: synced)
        assert len(synced) == 1
        now[0] += event_store.SYNC_S
        wait_for(lambda: synced[-1] == 20)
        sinks.send(summary(None))
        wait_for(lambda: synced[-1] == 21)
    assert len(synced) == 3
    assert event_store.SYNC_S < 60


def test_no_clock_deletes_or_overwrites_anything(tmp_path, monkeypatch):
    for seq, year in enumerate([2026, 1970, 2099, 1970, 2026]):
        now = (year - 1970) * 31_557_600
        monkeypatch.setattr(time, "time", lambda now=now: now)
        with sinks_of(STORE.format(0), tmp_path) as sinks:
            sinks.send(visit(seq, time=f"{year}-01-01T00:00:00.000Z"))
        for path in (tmp_path / "events").iterdir():
            os.utime(path, (now, now))
    assert seqs(stored(tmp_path / "events")) == [0, 1, 2, 3, 4]


@pytest.fixture
def unthreaded(monkeypatch):
    """A camera's records are written at once, as stored footage's are."""
    monkeypatch.setattr(fanout, "ThreadedSink", BlockingSink)


@pytest.mark.usefixtures("unthreaded")
def test_at_its_cap_the_oldest_go_and_it_says_so_beforehand(tmp_path):
    folder, said = tmp_path / "events", {}
    with sinks_of(STORE.format(0) + "max_mb = 0.03", tmp_path) as sinks:
        (folder / "notes.jsonl").touch()
        for seq in range(1000):
            sinks.send(visit(seq))
            if (problem := sinks.problems().get("events")) not in said:
                said[problem] = stored(folder)[0]["seq"]
    (_, _), (warning, oldest_then), (notice, _) = said.items()
    assert "nears its cap of 0.03 MB" in warning
    assert oldest_then == 0
    assert "is at its cap" in notice
    kept = seqs(stored(folder))
    assert kept == list(range(kept[0], 1000))
    assert 24_000 < sum(path.stat().st_size for path in folder.iterdir()) <= 30_000
    assert (folder / "notes.jsonl").exists()


@pytest.mark.usefixtures("unthreaded")
def test_after_a_pull_the_cap_is_no_problem_until_newer_events_are_at_risk(tmp_path):
    post, numbers = Post(tmp_path), iter(range(10_000))
    with sinks_of(STORE.format(0) + "max_mb = 0.03", post.state) as sinks:
        for _ in range(3):
            while not sinks.problems():
                sinks.send(visit(next(numbers)))
            assert "pull them" in sinks.problems()["events"]
            on(post, "pull", "--out", tmp_path / "out", "--only", "recordings")
            assert sinks.problems()
            folder = on(post, "pull", "--out", tmp_path / "out")["folder"]
            assert not sinks.problems()
    assert stored(post.state / "events")[0]["seq"] > 0
    assert seqs(stored(tmp_path / folder / "events")) == list(range(next(numbers)))


@pytest.mark.parametrize("table", [STORE.format(0), '[files]\nfolder = "events"\n'])
def test_stored_footage_deletes_nothing_past_the_cap(tmp_path, table, caplog):
    for first in (0, 10_000):
        with sinks_of(table + "max_mb = 0.03", tmp_path, live=False) as sinks:
            for seq in range(first, first + 10_000):
                sinks.send(visit(seq))
            assert not sinks.problems()
    assert seqs(stored(tmp_path / "events")) == list(range(20_000))
    assert caplog.text.count("nothing is deleted") == 2


def test_a_name_is_not_used_again_after_the_folder_is_wiped(tmp_path):
    names = set()
    for run in range(2):
        with sinks_of(STORE.format(0), tmp_path) as sinks:
            for seq in (2 * run, 2 * run + 1):
                keep(sinks, tmp_path, [seq])
                names |= set((tmp_path / "events").iterdir())
                shutil.rmtree(tmp_path / "events")
    assert len(names) == 4


def test_what_an_absent_broker_misses_is_all_in_the_store(tmp_path):
    text = STORE.format(0) + f'[mqtt]\nhost = "127.0.0.1"\nport = {free_port()}'
    a_week = range(7 * 24 * 60)
    with sinks_of(text, tmp_path) as sinks:
        keep(sinks, tmp_path, a_week)
        assert sinks.dropped()["mqtt"] > 0
    assert seqs(stored(tmp_path / "events")) == list(a_week)


def test_a_writer_that_takes_every_free_byte_does_not_get_the_reserve(tmp_path):
    with small_disk(tmp_path, 30) as disk, sinks_of(STORE.format(12), disk) as sinks:
        wait_for(lambda: len(list(disk.glob("reserve/*.spare"))) == 6)
        fill(disk)
        # Nearly half of it: the writer does get what each compression frees.
        numbers = range(5_500_000 // len(json_line(visit(10_000))))
        keep(sinks, disk, numbers, between=lambda: fill(disk))
        assert sinks.dropped() == {"events": 0}
        assert seqs(stored(disk / "events")) == list(numbers)
        assert "MB is reserved: the disk is nearly full" in sinks.problems()["events"]


def test_on_a_full_disk_the_reserve_holds_more_than_its_size_by_compressing(tmp_path):
    with small_disk(tmp_path, 20) as disk:
        with sinks_of(STORE.format(6), disk):
            wait_for(lambda: len(list(disk.glob("reserve/*.spare"))) == 3)
        fill(disk)
        count = 12_000_000 // len(json_line(visit(0)))
        with sinks_of(STORE.format(6), disk) as sinks:
            keep(sinks, disk, range(count))
        assert seqs(stored(disk / "events")) == list(range(count))


def test_with_no_room_at_all_events_wait_in_memory_and_no_line_is_torn(tmp_path):
    with small_disk(tmp_path, 1) as disk, sinks_of(STORE.format(0), disk) as sinks:
        keep(sinks, disk, [0])
        fill(disk)
        for seq in range(1, 500):
            sinks.send(visit(seq))
        assert "No space left" in wait_for(sinks.problems)["events"]
        (disk / "filler").unlink()
        wait_for(lambda: not sinks.problems())
        assert seqs(stored(disk / "events")) == list(range(500))


def test_a_file_source_stops_with_a_message_when_the_disk_is_full(tmp_path):
    with small_disk(tmp_path, 1) as disk, sinks_of(STORE.format(0), disk, live=False) as sinks:
        fill(disk)
        with pytest.raises(ScenegazeError, match=r"events: cannot write to .*No space left"):
            sinks.send(visit(0))


def test_frames_that_fill_the_card_do_not_cost_an_event(tmp_path):
    text = STORE.format(2) + '[files]\nfolder = "frames"\nmax_mb = 1000'
    with small_disk(tmp_path, 8) as disk, sinks_of(text, disk) as sinks:
        wait_for(lambda: list(disk.glob("reserve/*.spare")))
        wait_for(lambda: [sinks.send(frame(0, 50)) for _ in range(50)] and sinks.problems())
        wait_for(lambda: [sinks.send(frame(0, 50)) for _ in range(50)] and sinks.dropped()["files"])
        assert "No space left" in sinks.problems()["files"]
        keep(sinks, disk, range(2000))
        assert seqs(stored(disk / "events")) == list(range(2000))


@pytest.mark.parametrize("frames", [True, False])
@pytest.mark.usefixtures("unthreaded")
def test_files_rotate_under_their_cap_and_leave_other_files_alone(tmp_path, frames):
    text = f'[files]\nfolder = "."\nmax_mb = 0.2\nframes = {json.dumps(frames)}'
    (tmp_path / "mine.jsonl").touch()
    for first in (0, 1000):
        with sinks_of(text, tmp_path) as sinks:
            for seq in range(first, first + 1000):
                sinks.send(visit(seq) if seq % 2 else frame(seq))
    kept = seqs(stored(tmp_path))
    assert kept == list(range(kept[0], 2000, 1 if frames else 2))
    assert 160_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 200_000
    assert (tmp_path / "mine.jsonl").exists()


def test_two_writers_cannot_share_a_folder(tmp_path):
    text = '[files]\nfolder = "."'
    with sinks_of(text, tmp_path), pytest.raises(ScenegazeError, match="a folder of their own"):
        sinks_of(text, tmp_path)
    with pytest.raises(ScenegazeError, match="a folder of their own"):
        sinks_of('state_dir = "."\n[files]\nfolder = "events"', tmp_path)
    with sinks_of(STORE.format(0) + text, tmp_path) as sinks:  # the refusals held nothing open
        assert sinks.dropped() == {"events": 0, "files": 0}


def test_events_that_a_hung_disk_never_took_are_logged_at_the_end(tmp_path, monkeypatch, caplog):
    mended = threading.Event()
    monkeypatch.setattr(
        event_store.EventStore, "write", lambda _, data: mended.wait() and len(data)
    )
    with sinks_of(STORE.format(0), tmp_path, timeouts=Timeouts(disk_s=0.01)) as sinks:
        for seq in range(100):
            sinks.send(visit(seq))
    mended.set()
    assert re.search(r"events: \d+ records were not delivered", caplog.text)
