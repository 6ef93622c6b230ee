import av
import numpy as np
import pytest

from scenegaze.base.errors import ScenegazeError
from scenegaze.sinks.overlay_video import OverlayVideo, require_overlay
from scenegaze.sources.video import VideoFile
from streams import small_disk
from videos import number_in, numbered, write_numbered


def draw(path, times, failure=None):
    with OverlayVideo(path) as overlay:
        for number, t in enumerate(times):
            overlay.add(t, numbered(number)[:95, :159])
        if failure:
            raise failure
    return path


def test_it_is_private_h264_at_the_true_times_with_its_index_first(tmp_path):
    times = np.arange(600) / 8 + 900 * (np.arange(600) >= 20)
    path = draw(tmp_path / "a.mp4", 5 + times)
    assert [(t, number_in(f)) for t, f in VideoFile(path)] == list(
        zip(times, range(600), strict=True)
    )
    with av.open(str(path)) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    assert path.stat().st_mode & 0o777 == 0o600 and list(tmp_path.iterdir()) == [path]
    require_overlay(path, [], force=False)


def test_a_users_video_is_replaced_only_by_force_and_the_source_never(tmp_path):
    path = write_numbered(tmp_path / "shop.mp4", [0, 1], 1)
    with pytest.raises(ScenegazeError, match="--force"):
        require_overlay(path, [], force=False)
    require_overlay(path, [], force=True)
    with pytest.raises(ScenegazeError, match="also reads"):
        require_overlay(path, [path], force=True)


def test_a_failed_run_keeps_the_older_file_or_else_what_it_drew(tmp_path):
    for frames in (3, 5):
        with pytest.raises(KeyError):
            draw(tmp_path / "a.mp4", range(frames), KeyError())
    draw(tmp_path / "a.mp4", [])
    assert [len(list(VideoFile(path))) for path in tmp_path.iterdir()] == [3]


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    with small_disk(tmp_path, 1) as disk:
        before = draw(disk / "a.mp4", range(3)).read_bytes()
        with pytest.raises(ScenegazeError, match="disk full"):
            draw(disk / "a.mp4", range(5000))
        assert [path.read_bytes() for path in disk.iterdir()] == [before]
