"""The daemon in this process, on a file, so that no test waits for a camera."""

import numpy as np
import pytest
from msgspec.structs import replace

from builders import output, write_video
from running import frames_of
from scenegaze.cli import run
from scenegaze.cli.main import main
from scenegaze.config.schema import UNNAMED, Config, load_config
from scenegaze.config.vision import RecordConfig
from scenegaze.daemon.recorder import BoardRecorder
from scenegaze.daemon.service import started
from scenegaze.fleet.board.cameras import Installed
from scenegaze.fleet.board.doctor import examine
from scenegaze.formats import recording
from scenegaze.pipeline.loading import LoadedModels, load_models
from scenegaze.pipeline.pipeline import Pipeline
from scenegaze.view.fingerprint import GRID, View
from scenegaze.vision.detector import Detections
from scenegaze.vision.heads import Method

RECORDING = RecordConfig(enabled=True)


def test_run_reads_its_config_once(street, tmp_path, monkeypatch):
    video = write_video(tmp_path / "a.mp4", frames_of(street / "short.mp4")[:3])
    (config := tmp_path / "a.toml").write_text(f"source = '{video}'\nstdout = false")
    reads, load = [], run.load_config
    monkeypatch.setattr(run, "load_config", lambda *given: reads.append(1) or load(*given))
    monkeypatch.setattr("scenegaze.sources.reading.signal.signal", lambda *_: None)
    assert main(["run", "--config", str(config)]) == 0
    assert len(reads) == 1


def test_recording_can_be_switched_on_while_people_are_in_view(street, tmp_path):
    config = Config(source=str(street / "short.mp4"), state_dir=str(tmp_path), stdout=False)
    sides = set()

    def switch_on():
        if loop.people and loop.frames >= 60 and not loop.recorder:
            loop.swap(load_models(replace(config, record=RECORDING), last=loop.pipeline.loaded))
            add = loop.recorder.add
            loop.recorder.add = lambda seen: sides.add(seen.crops.shape[1]) or add(seen)

    with started(lambda: config) as loop:
        loop.run(switch_on)
    assert (loop.recorder.state, sides) == ("on", {96})
    assert list(recording.read_chunks(tmp_path / "recording/000001.rec"))


@pytest.mark.parametrize(
    ("method", "named"), [(Method("other"), "'other'"), (Method("motion", "odd"), "'odd'")]
)
def test_heads_that_were_found_or_cut_another_way_are_not_added_to(tmp_path, method, named):
    view = View(UNNAMED, (640, 480), np.zeros((*GRID, 2), np.int8))
    recording.Writer(tmp_path, recording.Header(view, method, {}, 0)).close()
    recorder = BoardRecorder(
        tmp_path, Config(state_dir=str(tmp_path), record=RECORDING), "motion", False
    )
    recorder.close()
    assert recorder.state.startswith("stopped") and named in recorder.state


def test_a_passing_fault_in_keeping_old_recordings_passes(tmp_path, monkeypatch):
    calls = []

    def files(_):
        calls.append(1)
        return [tmp_path / "deleted just now.rec"] * (len(calls) == 1)

    monkeypatch.setattr(recording, "all_files", files)
    monkeypatch.setattr("scenegaze.daemon.recorder._CHECK_S", 0)
    recorder = BoardRecorder(tmp_path, Config(record=RecordConfig(keep_days=1)), "motion", False)
    recorder.close()
    assert len(calls) > 1 and recorder.state == "off"


def test_doctor_tells_of_a_target_that_is_not_on_the_floor(street, tmp_path):
    (path := tmp_path / "a.toml").write_text(
        f"source = '{street / 'short.mp4'}'\nstdout = false\n[camera]\ntilt_deg = 0\n"
        "[[target]]\nname = 'sky'\nground = [[0.1, 0.1], [0.3, 0.1]]"
    )
    with started(lambda: load_config(path, {}), path) as loop:
        loop.run(lambda: loop.frames > 10)
        config = examine(Installed(path)).checks[0]
    assert (config.part, config.verdict) == ("config", "mend") and "sky" in config.message


def test_a_black_picture_is_downtime_and_a_dim_one_is_not(street, tmp_path):
    scene = frames_of(street / "short.mp4")[0]
    covered = np.random.default_rng(0).integers(0, 16, scene.shape, np.uint8)
    covered[: len(scene) // 25, : scene.shape[1] // 3] = 255  # a camera's own clock
    video = write_video(tmp_path / "a.mp4", [scene] * 30 + [covered] * 100 + [scene // 4] * 30)
    summaries = [record for record in output(video) if record["type"] == "summary"]
    assert sum(summary["interval_s"] for summary in summaries) == pytest.approx(15.9)
    assert sum(summary["observed_s"] for summary in summaries) == pytest.approx(6, abs=1.2)


def test_a_black_picture_in_which_people_are_found_is_observed():
    class One:
        name, interval_s, background_s = "one", 0.0, 0.0

        def detect(self, t, *_):
            return Detections(
                np.array([[50.0, 50, 30, 90]])[: 2 <= t < 4], np.ones(int(2 <= t < 4))
            )

    pipeline = Pipeline(LoadedModels(Config(), None, None, None, One()))
    results = pipeline.run((k / 5, np.zeros((240, 320, 3), np.uint8)) for k in range(100))
    assert [result.record.t for result in results if result.blind] == [k / 5 for k in range(10)]
