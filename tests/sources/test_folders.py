import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.config.source import PictureConfig
from scenegaze.sinks.overlay_video import OverlayVideo
from scenegaze.sources.opening import open_stored
from videos import number_in, numbered, write_numbered


def opened(path, **settings):
    return open_stored(Config(source=str(path), **settings))


def read(source):
    return [(t, number_in(frame), source.frame_number) for t, frame in source]


def write_clips(folder, names):
    for k, name in enumerate(names):
        write_numbered(folder / name, np.arange(30) / 10, 10, first=30 * k)


@pytest.mark.parametrize("suffix", ["BMP", "jpg", "png", "tif", "webp", "ppm"])
def test_pictures_are_read_in_counting_order(tmp_path, suffix):
    for k in range(12):
        cv2.imwrite(str(tmp_path / f"100%d shot {k}.{suffix}"), numbered(k)[:, ::-1])
    (tmp_path / "notes.txt").write_text("filmed on Monday")
    (tmp_path / f"._shot 3.{suffix}").write_text("a Mac's leftover")
    with pytest.raises(ScenegazeError, match="--fps"):
        opened(tmp_path)
    source = opened(tmp_path, fps=4, picture=PictureConfig(mirror=True))
    source.skip_to(0.5)
    assert read(source) == [(k / 4, k, k) for k in range(2, 12)]


def huge_png(side):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes((side // 8 + 1) * side), 1))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def test_a_huge_picture_is_refused_without_being_unpacked(tmp_path):
    (tmp_path / "a.png").write_bytes(huge_png(20_000))
    tracemalloc.start()
    for path in (tmp_path, tmp_path / "a.png"):
        with pytest.raises(ScenegazeError, match="8192 pixels a side"):
            read(opened(path, fps=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize(
    ("names", "starts"),
    [
        (["9.mp4", "10.mkv", "11.ts"], [0, 3, 6]),
        ([f"ch1_20270301{t}.mp4" for t in ("095958", "100002", "110000")], [0, 3, 3602]),
        (["z 2027-03-01 09.30.00.mp4", "a 2027-03-01 09.31.00.mp4"], [0, 60]),
        (["1803893400.mp4", "1803893500.mp4"], [0, 100]),
        (["2027-03-28_00-59.mp4", "2027-03-28_02-05.mp4"], [0, 360]),  # London's clocks go on
    ],
)
def test_clips_are_one_video_with_the_gaps_that_their_names_tell(tmp_path, names, starts):
    write_clips(tmp_path, names)
    cv2.imwrite(str(tmp_path / "thumbnail.jpg"), numbered(0))
    with OverlayVideo(tmp_path / "drawn.mp4") as overlay:
        overlay.add(0, numbered(0))
    truth = [(round(starts[n // 30] + n % 30 / 10, 6), n, n) for n in range(30 * len(names))]
    assert read(opened(tmp_path, timezone="Europe/London")) == truth
    source = opened(tmp_path, timezone="Europe/London")
    assert source.duration_s == pytest.approx(starts[-1] + 3, rel=0.5)
    source.skip_to(truth[-5][0])
    assert read(source) == truth[-5:]


def test_a_broken_clip_is_skipped_and_said(tmp_path, caplog):
    write_clips(tmp_path, ["2.mp4", "4.mp4"])
    for name in ("1.mp4", "3.mp4", "5.mp4"):
        (tmp_path / name).write_bytes(b"\0" * 100)
    assert len(read(opened(tmp_path))) == 60 and len(caplog.records) == 3


def test_folders_that_cannot_be_one_video_are_refused(tmp_path):
    with pytest.raises(ScenegazeError, match="no pictures or videos"):
        opened(tmp_path)
    write_clips(tmp_path, ["ch1_20270301093000.mp4", "ch2_20270301093000.mp4"])
    with pytest.raises(ScenegazeError, match="one camera's"):
        opened(tmp_path)
