"""Training straight from videos and folders, without the teachers."""

import shutil
from contextlib import closing

import cv2
import numpy as np
import pytest

from builders import write_video
from scenegaze import Bundle
from scenegaze.cli.main import main
from scenegaze.config.schema import Config
from scenegaze.formats import recording
from scenegaze.sources.video import VideoFile
from scenegaze_trainer.data import footage
from scenegaze_trainer.data.footage import Footage, FrameReservoir

QUICK = "--recipe", "paper"


def train(*arguments):
    return main(["train", *map(str, arguments)])


def first_frames(street, count):
    with closing(VideoFile(street / "long.mp4")) as video:
        for _, (_, frame) in zip(range(count), video, strict=False):
            yield frame


@pytest.mark.slow
def test_a_video_trains_like_its_recording_with_labels_and_leaves_no_pixels(street, tmp_path):
    chunks = [chunk for _, chunk in recording.read_chunks(street / "recording/000001.rec")]
    rows = ["frame,x,y,yaw_deg", "3,2,2,0"]  # that one is on nobody
    for chunk in chunks[5:25:5]:
        row = np.flatnonzero(chunk.has_patch)[0]
        x, y = chunk.head[row, :2] + chunk.head[row, 2:] / 2
        rows.append(f"{round(10 * chunk.t[row])},{x:.0f},{y:.0f},90")
    (labels := tmp_path / "labels.csv").write_text("\n".join(rows))
    copy, out = shutil.copy(street / "long.mp4", tmp_path / "copy.mp4"), tmp_path / "out/b.gaze"
    assert train(street / "long.mp4", copy, "--out", out, "--labels", labels, *QUICK) == 0
    training, recorded = Bundle.load(out).training, Bundle.load(street / "street.gaze").training
    assert training.heads == pytest.approx(recorded.heads, rel=0.02)
    assert training.labels and set(training.labels) == {
        ":" + ":".join(r.split(",")[:3]) for r in rows[2:]
    }
    assert training.site.fps == 10 and 0.9 < training.site.minutes <= 1.2
    assert [path.name for path in out.parent.iterdir()] == ["b.gaze"]


@pytest.mark.slow
def test_a_folder_of_pictures_trains_at_the_given_rate(street, tmp_path, capsys):
    (folder := tmp_path / "pictures").mkdir()
    for number, frame in enumerate(first_frames(street, 700)):
        if number % 2 == 0:
            cv2.imwrite(f"{folder}/{number}.jpg", frame)
    assert train(folder, "--out", tmp_path / "b.gaze", *QUICK) == 1
    assert "--fps" in capsys.readouterr().err
    assert train(folder, "--out", tmp_path / "b.gaze", "--fps", 5, *QUICK) == 0
    training = Bundle.load(tmp_path / "b.gaze").training
    assert training.site.fps == 5 and training.walking_heads > training.heads / 3


@pytest.mark.parametrize(("count", "cause"), [(1, "no heads"), (60, "too little data")])
def test_a_refused_video_leaves_nothing_behind(street, tmp_path, capsys, count, cause):
    video = write_video(tmp_path / "short.mp4", first_frames(street, count))
    assert train(video, "--out", tmp_path / "b.gaze") == 1
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [video]


def test_labels_without_their_video_are_refused(street, tmp_path, capsys):
    (labels := tmp_path / "labels.csv").write_text("frame,x,y,yaw_deg\n1,20,20,0")
    assert train(street / "recording", "--out", tmp_path / "b.gaze", "--labels", labels) == 1
    assert "needs the video" in capsys.readouterr().err


def test_long_footage_is_sampled_where_most_goes_on(tmp_path, monkeypatch):
    """Of 20 minutes, three are busy."""
    for name, value in {"_STRETCHES": 4, "_FRAMES": 40, "_GLIMPSES": 300}.items():
        monkeypatch.setattr(footage, name, value)
    rng, busy = np.random.default_rng(0), {3, 11, 17}
    levels = (rng.integers(100, 256) if t // 60 in busy else 20 for t in range(1200))
    frames = (np.full((64, 64, 3), level, np.uint8) for level in levels)
    video = Footage(write_video(tmp_path / "long.mp4", frames, fps=1), Config())
    video.look_through(reservoir := FrameReservoir(0), video.duration_s, [])
    kept = reservoir.frames()
    assert len(kept) == 40 and sum(frame.mean() > 60 for frame in kept) > 25
    tracked = [t for t, _ in video.to_track(video.duration_s, 0)]
    assert len(tracked) == 4 * 60 and {t // 60 for t in tracked} > busy


def test_the_sample_of_frames_starts_again_at_another_size():
    reservoir = FrameReservoir(0)
    for level, shape in enumerate([(64, 64), (64, 64), (2160, 3840), (2160, 3840)]):
        reservoir.offer(np.full((*shape, 3), level, np.uint8))
    assert [(f.shape[:2], f.max()) for f in reservoir.frames()] == [
        ((1080, 1920), k) for k in (2, 3)
    ]
