"""Kills and full disks. Each victim is a fork of this process, so that it starts at once."""

import os
import random
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import cv2
import pytest

from posts import Post, on, refused
from scenegaze.cli.main import main
from scenegaze.config.schema import load_config
from scenegaze.fleet.board import bundle_files
from scenegaze.formats import recording
from scenegaze.formats.bundle import Bundle
from scenegaze.pipeline.loading import load_first_models
from scenegaze.vision.heads import Method
from scenegaze_trainer.simulate import Street
from streams import fill, small_disk

KILLS = int(os.environ.get("SCENEGAZE_TEST_KILLS", 200))
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def _tracing(module, on_line):
    def trace(frame, event, _):
        if frame.f_code.co_filename != module.__file__:
            return None
        if event == "line":
            on_line()
        return trace

    return trace


class Killer:
    """Takes turns among three deaths: at a random moment, at a random line of the module that
    writes, and at a random byte within a write. Chance moments alone would mostly miss it."""

    def __init__(self, module, most_bytes, rehearsal):
        cv2.setNumThreads(1)  # a fork has none of the pool's threads
        self._module, self._bytes = module, most_bytes
        self._random = {way: random.Random(way) for way in ("moment", "line", "byte")}
        self.kills, lines, tracer = Counter(), [], sys.gettrace()
        started = time.monotonic()
        sys.settrace(_tracing(module, lambda: lines.append(1)))
        try:
            assert main([*map(str, rehearsal)]) == 0
        finally:
            sys.settrace(tracer)
        self._lines, self._seconds = len(lines), time.monotonic() - started

    def run(self, *arguments):
        """Returns the way in which the command was killed, or None if it ended first."""
        way = ("moment", "line", "byte", "line")[self.kills.total() % 4]
        share, started = self._random[way].random(), time.monotonic()
        if not (child := os.fork()):
            try:
                self._arm(way, share)
                main([*map(str, arguments)])
            finally:
                os._exit(0)
        if way == "moment":
            time.sleep(share * self._seconds)
            os.kill(child, signal.SIGKILL)
        killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        if killed:
            self.kills[way] += 1
        else:
            self._seconds = min(self._seconds, time.monotonic() - started)
        return way if killed else None

    def _arm(self, way, share):
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115, PTH123
        if way == "line":
            left = iter(range(int(share * self._lines), -1, -1))
            die = lambda: next(left) or os.kill(os.getpid(), signal.SIGKILL)  # noqa: E731
            sys.settrace(_tracing(self._module, die))
        elif way == "byte":
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * self._bytes),) * 2)


@pytest.mark.slow
def test_a_good_bundle_always_loads_after_a_killed_push(post, bundle):
    good, bad = [bundle() for _ in range(4)], bundle(method=Method("other"))
    on(post, "push", good[0].path)
    flags, config = ("--config", post.config), load_config(post.config, {})
    killer = Killer(bundle_files, good[0].path.stat().st_size, ("push", good[1].path, *flags))
    rng, left, proven = random.Random(1), Counter(), good[1].id
    while killer.kills.total() < KILLS:
        made = rng.choice([*good, bad])
        way = killer.run("push", made.path, *flags)
        names = {path.suffix for path in post.state.iterdir()}
        assert names <= {".gaze", ".previous", ".undo", ".new"}
        left.update(names if way in ("line", "byte") else ())
        now = Bundle.load(post.state / "bundle.gaze.undo" if ".undo" in names else post.bundle).id
        previous = Bundle.load(post.state / "bundle.gaze.previous").id
        assert now == proven or (now, previous) == (made.id, proven)
        proven = now
        assert bad.id not in (proven, previous) and proven != previous
        assert load_first_models(config, False).bundle_id in {made.id for made in good}
    print(killer.kills, left)
    assert left[".new"] and left[".undo"]  # the aimed kills reached the staging and the trial
    last = bundle()
    on(post, "push", last.path)
    assert post.bundles() == {"gaze": last.id, "previous": proven}


def test_rollback_undoes_a_push_that_was_cut_off(post, bundle):
    a, b, c = bundle(), bundle(), bundle()
    on(post, "push", a.path), on(post, "push", b.path)
    post.bundle.rename(post.state / "bundle.gaze.undo")
    c.path.rename(post.bundle)
    assert "cut off" in on(post, "rollback")["message"]
    assert post.bundles() == {"gaze": b.id, "previous": a.id}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    Street(2, 8, fps=4, size=(480, 270)).write(path)
    return path


@pytest.fixture
def finished(monkeypatch):
    """Gives, by file, the chunks whose `append` has returned since the last call, in any fork."""
    reader, writer = os.pipe2(os.O_NONBLOCK)
    append = recording.Writer.append

    def noted(self, item):
        append(self, item)
        os.write(writer, f"{self.path.name} {type(item).__name__}\n".encode())

    def read():
        with suppress(BlockingIOError):
            lines = os.read(reader, 1 << 16).decode().splitlines()
            return Counter(line.split()[0] for line in lines if line.endswith("Chunk"))
        return Counter()

    monkeypatch.setattr(recording.Writer, "append", noted)
    yield read
    os.close(reader), os.close(writer)


def _chunks(path):
    """How many read back, pictures and all."""
    if not recording.read_header(path):
        return 0
    return len([chunk.patches() for _, chunk in recording.read_chunks(path, warn=False)])


@pytest.mark.slow
def test_every_finished_chunk_reads_back_after_a_killed_collect(clip, tmp_path, finished):
    line = "collect", clip, "--detector", "motion", "--out"
    assert main([*map(str, line), str(tmp_path / "whole")]) == 0
    (whole,) = (tmp_path / "whole").iterdir()
    assert _chunks(whole) == finished().total() >= 3
    killer, found = Killer(recording, whole.stat().st_size, (*line, whole.parent)), Counter()
    finished()
    while killer.kills.total() < KILLS:
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        for _ in range(5):  # each begins on what the last one left
            killer.run(*line, folder)
        written = finished()
        for path in folder.iterdir():
            # A kill may fall between a chunk's last byte and the note of it.
            assert path.suffix == ".rec" and _chunks(path) - written[path.name] in (0, 1)
            found[_chunks(path)] += 1
    print(killer.kills, found)
    assert set(range(_chunks(whole))) <= set(found)  # kills fell before every chunk
    assert main([*map(str, line), str(folder)]) == 0
    assert _chunks(max(folder.iterdir())) == _chunks(whole)


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    with small_disk(tmp_path / "disk", 1) as folder:
        yield folder


def _fill(disk, spare_bytes):
    fill(disk)
    os.truncate(disk / "filler", (disk / "filler").stat().st_size - spare_bytes)


def test_a_full_disk_refuses_a_push_and_still_rolls_back_and_is_pulled(disk, tmp_path, bundle):
    post, (a, b, c) = Post(disk), (bundle() for _ in range(3))
    on(post, "push", a.path), on(post, "push", b.path)
    (post.state / "events").mkdir()
    (post.state / "events/a.jsonl").write_text("{}\n")
    for spare_bytes in range(0, c.path.stat().st_size, 4096):
        _fill(disk, spare_bytes)
        assert "No space left on device; free some space" in refused(post, "push", c.path)
        assert post.bundles() == {"gaze": b.id, "previous": a.id}
    _fill(disk, 0)
    assert on(post, "rollback")["ok"] and post.bundles() == {"gaze": a.id, "previous": a.id}
    assert on(post, "pull", "--out", tmp_path / "out")["ok"]
    checks = {check["part"]: check for check in on(post, "doctor")["checks"]}
    assert "0 MB free" in checks["disk"]["message"]
    (disk / "filler").unlink()
    on(post, "push", c.path)
    assert post.bundles() == {"gaze": c.id, "previous": a.id}


def test_a_full_disk_stops_collect_and_keeps_its_finished_chunks(disk, clip, finished, capsys):
    line = ["collect", str(clip), "--out", str(disk / "recording"), "--detector", "motion"]
    assert main(line) == 0
    size = (disk / "recording/000001.rec").stat().st_size
    for share in (0.7, 0.3, 0):
        _fill(disk, int(share * size))
        assert main(line) == 1
        assert "No space left on device" in capsys.readouterr().err
    written = finished()
    assert 0 < written["000002.rec"] < written["000001.rec"]
    for path in (disk / "recording").iterdir():
        assert _chunks(path) == written[path.name]
