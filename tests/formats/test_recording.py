import shutil
import signal
import stat
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest

from builders import argv, command, refusal
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.formats import recording
from scenegaze.pipeline.collect import Recorder
from scenegaze.pipeline.tracked_frame import TrackedFrame


def times(path):
    return np.concatenate([chunk.t for _, chunk in recording.read_chunks(path)])


def test_a_second_collect_adds_a_private_file(street, tmp_path):
    folder = tmp_path / "recording"
    command("collect", street / "short.mp4", "--out", folder)
    first = (folder / "000001.rec").read_bytes()
    command("collect", street / "short.mp4", "--out", folder)
    assert (folder / "000001.rec").read_bytes() == first
    modes = [stat.S_IMODE(p.stat().st_mode) for p in (folder, *sorted(folder.iterdir()))]
    assert modes == [0o700, 0o600, 0o600]
    assert "'motion'" in refusal(
        "collect", street / "short.mp4", "--out", folder, "--detector", "onnx"
    )


def test_a_kill_keeps_what_was_written(street, tmp_path):
    path = tmp_path / "000001.rec"
    with subprocess.Popen(argv("collect", street / "long.mp4", "--out", tmp_path)) as process:
        while process.poll() is None and not (path.exists() and path.stat().st_size > 300_000):
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    kept, whole = times(path), times(street / "recording" / "000001.rec")
    assert 100 < len(kept) < len(whole)
    assert np.array_equal(kept, whole[: len(kept)])


def test_damage_costs_only_its_own_chunk(street, tmp_path, caplog):
    path = shutil.copy(street / "recording" / "000001.rec", tmp_path / "a.rec")
    offsets = [offset for offset, _ in recording.read_chunks(path)]
    assert max(np.ptp(chunk.t) for _, chunk in recording.read_chunks(path)) < 2.2
    data = bytearray(path.read_bytes())
    data[offsets[3] + 5] ^= 0xFF
    data[offsets[6] + 500] ^= 1
    path.write_bytes(data[:-7])
    survivors = [offset for offset, _ in recording.read_chunks(path)]
    assert survivors == [o for i, o in enumerate(offsets[:-1]) if i not in (3, 6)]
    assert "skipped 3" in caplog.text


def test_foreign_and_newer_files_are_refused_by_name(street, tmp_path):
    header = recording.read_header(street / "recording" / "000001.rec")
    recording.Writer(tmp_path, replace(header, version=recording.VERSION + 1)).close()
    with pytest.raises(ScenegazeError, match=r"000001\.rec .*newer"):
        recording.read_header(tmp_path / "000001.rec")
    (tmp_path / "b.rec").write_bytes(bytes(5000))
    with pytest.raises(ScenegazeError, match=r"b\.rec is damaged"):
        recording.read_header(tmp_path / "b.rec")
    (tmp_path / "c.rec").touch()
    assert recording.read_header(tmp_path / "c.rec") is None


def test_impossible_times_are_refused(street):
    path = street / "recording" / "000001.rec"
    with pytest.raises(ScenegazeError, match="start time"):
        replace(recording.read_header(path), started=1e308)
    _, chunk = next(recording.read_chunks(path))
    with pytest.raises(ScenegazeError, match="'t' is out of range"):
        replace(chunk, t=chunk.t + 1e30)


def test_a_picture_that_hides_its_size_is_not_decoded(street, monkeypatch):
    _, chunk = next(recording.read_chunks(street / "recording" / "000001.rec"))
    jpeg, at = chunk.jpeg, chunk.jpeg.index(b"\xff\xc0")
    comment, huge = b"\xff\xfe\x00\x0b" + jpeg[at : at + 9], (12000).to_bytes(2, "big") * 2
    forged = replace(chunk, jpeg=jpeg[:2] + comment + jpeg[2 : at + 5] + huge + jpeg[at + 9 :])
    monkeypatch.setattr("cv2.imdecode", lambda *_: pytest.fail("it would take 400 MB"))
    with pytest.raises(ScenegazeError, match="does not match its rows"):
        forged.patches()


def test_long_tracks_are_thinned_but_keep_their_boxes(tmp_path):
    recorder = Recorder(tmp_path, Config(), "motion")
    box, yes = np.array([[10.0, 10, 30, 90]]), np.ones(1, bool)
    crop = np.full((1, 96, 64, 3), (40, 90, 200), np.uint8)
    person = np.array([1]), box, 0 * box, yes, box, yes, crop
    for k in range(400 * 20):
        recorder.add(TrackedFrame(k, k / 20, (640, 480), *person, {}, False, None, None))
    recorder.close()
    chunks = [chunk for _, chunk in recording.read_chunks(tmp_path / "000001.rec")]
    patch_t = np.concatenate([chunk.t[chunk.has_patch] for chunk in chunks])
    assert recording.read_header(tmp_path / "000001.rec").method.detector == "motion"
    assert (tmp_path / "000001.rec").stat().st_mode & 0o777 == 0o600
    assert sum(len(chunk.t) for chunk in chunks) == 4000
    assert np.histogram(patch_t, [0, 30, 300, 400])[0] == pytest.approx([300, 540, 50], abs=2)
    assert np.abs(chunks[0].patches().astype(int) - crop).max() <= 2
