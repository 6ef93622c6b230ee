import re
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from builders import needs, refusal, write_video
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config
from scenegaze.config.source import PictureConfig
from scenegaze.sources.opening import open_stored
from scenegaze.sources.video import VideoFile
from videos import KEY_EVERY, damage, number_in, write_numbered

KINDS = [
    *(("libx264", suffix) for suffix in ("mp4", "mkv", "ts", "avi", "flv", "h264")),
    *(("libx265", suffix) for suffix in ("mp4", "ts", "hevc")),
    *(("mpeg4", suffix) for suffix in ("mp4", "avi")),
    *(("mjpeg", suffix) for suffix in ("avi", "mkv", "mjpeg")),
    ("libvpx", "webm"),
]
RAW = "h264", "hevc", "mjpeg"


def read(path, **settings):
    video = open_stored(Config(source=str(path), **settings))
    return np.array([(t, number_in(frame)) for t, frame in video]).T


def ffmpeg(*arguments):
    subprocess.run([needs("ffmpeg"), "-v", "error", *map(str, arguments)], check=True)


@pytest.mark.parametrize("seed", [*range(4 * len(KINDS)), 158, 255])
def test_any_video_gives_its_true_times_or_names_the_cause(seed, tmp_path, caplog):
    rng, (codec, suffix) = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    fps = rng.choice([2, 7, 12.5, 25, 30000 / 1001, 60])
    steps = np.ones(50)
    if suffix not in RAW:  # which cannot hold a gap
        steps[rng.integers(1, 50, rng.integers(3))] = rng.choice([2, 9, round(40 * fps)])
    truth = (np.cumsum(steps) - 1) / fps
    b_frames = int(rng.choice([0, 2])) if codec in ("libx264", "libx265", "mpeg4") else 0
    if suffix == "avi" and steps.max() > 1:
        b_frames = 0  # AVI stamps packets, not frames
    path = write_numbered(tmp_path / f"a.{suffix}", truth, fps, codec, b_frames)
    hurt = int(rng.integers(1, 50)) if seed >= len(KINDS) else -100
    if hurt > 0:
        damage(path, hurt, rng if seed % 2 else None)
    if suffix == "mjpeg":
        with pytest.raises(ScenegazeError, match=r"does not state its frame rate.*--fps"):
            read(path)
    times, numbers = read(path, fps=fps if suffix == "mjpeg" else None, threads=1 + seed % 7 // 5)
    # Until the key frame after the damage, a frame may be lost or show another's number.
    sound = [n for n in range(50) if not -3 <= n - hurt < 2 * KEY_EVERY]
    shown = {int(n): t for t, n in zip(times, numbers, strict=True) if n in sound}
    assert (np.diff(times) > 0).all()
    if suffix == "flv" and "ended after" in caplog.text:  # its reader cannot always find its place
        sound = [n for n in sound if n < hurt]
    assert sorted(shown) == sound
    if suffix in ("h264", "hevc") and seed % 2 and len(times) == 49 and not caplog.text:
        # The one silent case: noise hides a frame's start, and later times are a frame early.
        assert times[-1] == pytest.approx(truth[-2], abs=0.002)
        return
    if suffix in (*RAW, "avi") and len(times) < 50 and "damaged" in caplog.text:
        return  # these count their frames, and nothing says how many the damage held
    assert np.abs(times[:, None] - truth).min(axis=1).max() < 0.002
    assert all(np.abs(times[numbers == n] - truth[n]).min() < 0.002 for n in sound)
    assert "damaged" in caplog.text or len(times) >= 50 - (
        suffix == "ts"
    )  # which may lose one whole
    assert hurt > 0 or not caplog.text


def test_a_raw_stream_that_states_no_rate_asks_for_one(tmp_path):
    quiet = {"x265-params": "log-level=none:pools=none:vui-timing-info=0"}
    path = write_numbered(tmp_path / "a.hevc", np.arange(20) / 7, 7, "libx265", **quiet)
    with pytest.raises(ScenegazeError, match=r"does not state its frame rate.*--fps"):
        read(path)
    assert read(path, fps=7)[0] == pytest.approx(np.arange(20) / 7, abs=1e-5)


def test_a_damaged_frame_is_counted_and_keeps_its_time_under_a_given_rate(tmp_path, caplog):
    damage(path := write_numbered(tmp_path / "a.mp4", np.arange(40) / 10, 10), 38)
    video = VideoFile(path, fps=5)
    assert [t for t, _ in video] == pytest.approx([n / 5 for n in range(40) if n != 38])
    assert video.dropped == 1 and "damaged: 1 of its frames" in caplog.text


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
def test_a_file_that_is_cut_short_says_so(tmp_path, caplog, suffix):
    path = write_numbered(tmp_path / f"a.{suffix}", np.arange(100) / 10, 10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert 60 < len(read(path)[0]) < 85 and "cut short" in caplog.text


def test_a_gap_is_kept_also_when_the_rate_is_given(tmp_path):
    truth = np.arange(40) / 7 + 900 * (np.arange(40) >= 20)
    video = VideoFile(path := write_numbered(tmp_path / "a.mp4", truth, 7))
    assert (video.fps, video.frames, video.duration_s) == (7, 40, pytest.approx(900 + 40 / 7))
    assert read(path)[0] == pytest.approx(truth) == read(path, fps=7)[0]


@pytest.mark.parametrize("b_frames", [0, 2])
def test_bunched_stamps_are_evened(tmp_path, b_frames):
    frames = np.arange(300)
    stamps = frames // 7 + frames % 7 / 1000
    path = write_numbered(tmp_path / "a.mkv", stamps, 7, b_frames=b_frames, tick=Fraction(1, 1000))
    times, numbers = read(path)
    assert list(numbers) == list(frames) and times == pytest.approx(frames / 7, abs=0.02)


def test_joined_files_whose_clock_starts_again_run_on(tmp_path):
    halves = [
        write_numbered(tmp_path / f"{k}.ts", np.arange(30) / 10, 10, b_frames=2, first=k)
        for k in (0, 30)
    ]
    (path := tmp_path / "both.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    times, numbers = read(path)
    assert list(numbers) == list(range(60)) and times == pytest.approx(numbers / 10)


def test_stamps_that_are_all_zero_give_way_to_the_stated_rate(tmp_path):
    plain = write_numbered(tmp_path / "a.mp4", np.arange(30) / 10, 10)
    ffmpeg("-i", plain, "-c", "copy", "-bsf:v", "setts=ts=0", tmp_path / "a.mkv")
    assert read(tmp_path / "a.mkv")[0] == pytest.approx(np.arange(30) / 10)


@pytest.mark.parametrize(("codec", "suffix"), [k for k in KINDS if k[1] != "mjpeg"])
def test_a_jump_lands_where_reading_would_and_decodes_little(tmp_path, monkeypatch, codec, suffix):
    b_frames = 0 if codec in ("mjpeg", "libvpx") or suffix in RAW else 2
    path = write_numbered(tmp_path / f"a.{suffix}", np.arange(120) / 10, 10, codec, b_frames)
    video, decoded = VideoFile(path), []
    decode = video._decoder.decode
    monkeypatch.setattr(video._decoder, "decode", lambda p: decoded.append(p) or decode(p))
    for number in (0, 3, 47, 48, 100, 119):
        video.skip_to(number / 10 - 0.01)
        t, frame = video.read()
        assert (t, number_in(frame), video.frame_number) == (number / 10, number, number)
    assert len(decoded) < 55 and video.read() is None and not video.dropped


@pytest.fixture
def scene():
    colours = np.random.default_rng(0).integers(30, 220, (3, 4, 3), np.uint8)
    return cv2.resize(colours, (200, 152))


def first_picture(path, **picture):
    frame = open_stored(Config(source=str(path), picture=PictureConfig(**picture))).read()[1]
    assert frame.flags.c_contiguous and frame.flags.writeable and frame.dtype == np.uint8
    return frame


def is_like(frame, scene):
    return frame.shape == scene.shape and cv2.absdiff(frame, scene).mean() < 5


@pytest.mark.parametrize(
    ("filters", "picture"),
    [
        ("scale=100:152,setsar=2", {}),
        ("scale=200:76,setsar=1/2", {}),
        ("scale=100:152,setsar=0", {"aspect": "25:19"}),
        ("scale=100:152,setsar=3", {"aspect": 1.316}),
        ("hflip,vflip", {"rotate_deg": 180}),
        ("transpose=cclock", {"rotate_deg": 90}),
        ("scale=100:152,setsar=2,transpose=clock", {"rotate_deg": -90}),
        ("hflip,transpose=cclock", {"rotate_deg": 90, "mirror": True}),
        ("scale=out_range=pc:out_color_matrix=bt709,setparams=range=pc:colorspace=bt709", {}),
        ("setparams=field_mode=tff", {}),
        ("format=yuv420p10le", {}),
    ],
)
def test_the_picture_comes_out_true(tmp_path, scene, filters, picture):
    cv2.imwrite(str(tmp_path / "a.png"), scene)
    frames = "-loop", 1, "-i", tmp_path / "a.png", "-frames:v", 2, "-flags", "+ildct"
    ffmpeg(*frames, "-vf", f"{filters},format=yuv420p|yuv420p10le", tmp_path / "a.mp4")
    assert is_like(first_picture(tmp_path / "a.mp4", **picture), scene)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_display_matrix_is_applied_before_the_config(tmp_path, scene, degrees, mirrored):
    """FFmpeg's degrees run anticlockwise, and it mirrors after the turn."""
    with av.open(str(tmp_path / "a.mp4"), "w") as file:
        stream = file.add_stream("libx264", 10)
        stream.codec_context.width, stream.codec_context.height = 200, 152
        stream.set_display_rotation(degrees, hflip=mirrored)
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(scene, "bgr24")), *stream.encode()])
    shown = np.rot90(scene, degrees // 90)[:, :: -1 if mirrored else 1]
    assert is_like(first_picture(tmp_path / "a.mp4"), shown)
    assert is_like(first_picture(tmp_path / "a.mp4", rotate_deg=90), np.rot90(shown, -1))


@pytest.mark.parametrize("form", ["yuv420p", "yuv444p", "yuyv422", "gray", "bgr24", "pal8"])
@pytest.mark.parametrize("size", [(160, 96), (160, 97), (168, 96), (170, 98), (161, 95)])
def test_every_frame_is_whole_at_any_size_and_in_any_format(tmp_path, size, form):
    with av.open(str(tmp_path / "a.nut"), "w") as file:
        stream = file.add_stream("rawvideo", 10)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *size, form
        for level in (40, 120, 200):
            plain = av.VideoFrame.from_ndarray(np.full((96, 160, 3), level, np.uint8), "bgr24")
            if form == "pal8":
                colours = np.full((256, 4), level, np.uint8)
                plain = av.VideoFrame.from_ndarray((np.zeros(size[::-1], np.uint8), colours), form)
            file.mux(stream.encode(plain))
    for (_, frame), level in zip(VideoFile(tmp_path / "a.nut"), (40, 120, 200), strict=True):
        assert frame.flags.c_contiguous and frame.shape[1::-1] == size
        assert np.abs(frame.astype(int) - level).max() < 6


def test_nonsense_in_the_colour_tags_and_a_title_in_latin_1_do_no_harm(tmp_path, scene):
    plain = write_video(tmp_path / "a.mp4", [scene] * 2)
    tags = "h264_metadata=colour_primaries=0:transfer_characteristics=0:matrix_coefficients=3"
    title = b"title=caf\xe9".decode(errors="surrogateescape")
    ffmpeg("-i", plain, "-c:v", "libx264", "-bsf:v", tags, "-metadata", title, tmp_path / "b.avi")
    assert is_like(first_picture(tmp_path / "b.avi"), scene)


def test_a_bundle_from_a_squeezed_picture_asks_to_be_learned_again(street, tmp_path):
    (config := tmp_path / "a.toml").write_text("[picture]\naspect = '32:9'")
    run = "run", street / "short.mp4", "--bundle", street / "street.gaze", "--config", config
    assert re.search("these are 1920x540.*squeezed.*train again", refusal(*run))
