import os
import stat
import time
from functools import cache

import numpy as np

from scenegaze.config.schema import Config
from scenegaze.config.shapes import Mask
from scenegaze.config.vision import RecordConfig
from scenegaze.daemon.recorder import BoardRecorder
from scenegaze.formats import recording
from scenegaze.pipeline.collect import collect
from scenegaze.pipeline.frame_sample import FrameSample
from scenegaze_trainer.data.footage import FrameReservoir, is_footage
from scenegaze_trainer.simulate import Street

CORNER = Mask(((0, 0), (0.25, 0), (0.25, 0.25), (0, 0.25)))


@cache
def street_frames():
    return [(truth.t, frame) for frame, truth in Street(1, 12, 5, (640, 360)).frames()]


def collected(folder, **record):
    config = Config(detector="motion", record=RecordConfig(**record), mask=(CORNER,))
    assert collect(street_frames(), folder, config).heads
    return sorted(path.name for path in folder.iterdir())


def test_no_whole_frame_is_kept_unless_asked_for(tmp_path):
    assert collected(tmp_path) == ["000001.rec"]


def test_whole_frames_are_private_and_masked_and_training_reads_them(tmp_path):
    folder = tmp_path / "pulled" / "recording"
    assert collected(folder, frames=True) == ["000001.frames", "000001.rec"]
    assert stat.S_IMODE((folder / "000001.frames").stat().st_mode) == 0o600
    for given in folder, folder.parent:
        reservoir = FrameReservoir(0)
        reservoir.offer_recorded(given)
        frames = np.array(reservoir.frames())
        assert not is_footage(given) and 3 <= len(frames) <= 12
        assert frames[:, :88, :160].max() < 3 and frames[:, 100:].mean() > 50
    assert street_frames()[-1][1][:88, :160].mean() > 50


def test_whole_frames_keep_to_their_share_of_the_cap_and_span_hours(tmp_path):
    collected(tmp_path / "r")
    header, picture = recording.read_header(tmp_path / "r/000001.rec"), street_frames()[0][1]
    max_mb = 4 * 60 * len(recording.encode_jpeg(picture)) / 1e6
    sample = FrameSample(tmp_path, max_mb, (), group=False)
    written = [sample.add(t, picture, header) for t in range(0, 4 * 3600, 2)]
    sample.close()
    assert 0.9 < (tmp_path / "000001.frames").stat().st_size / (max_mb * 1e6 / 4) <= 1
    assert 2 * np.flatnonzero(written)[-1] > 3600


def test_keep_days_deletes_whole_frames_too_even_with_recording_off(tmp_path):
    collected(tmp_path, frames=True)
    collected(tmp_path, frames=True)
    for path in tmp_path.glob("000001.*"):
        os.utime(path, (0, time.time() - 3 * 86400))
    BoardRecorder(tmp_path, Config(record=RecordConfig(keep_days=2)), "motion", True).close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["000002.frames", "000002.rec"]
