import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import supervision as sv

import scenegaze
from builders import argv, command, records, refusal
from scenegaze import Gaze, Row, ScenegazeError
from scenegaze.api.table_file import table_file
from scenegaze.config.schema import Config
from scenegaze.geometry.angles import wrap_deg
from scenegaze.records import Frame, Person
from scenegaze.sources.video import VideoFile
from scenegaze_trainer.simulate import Street

# It spans the shops, so that whoever walks away from the camera looks at it.
SHOPS = {"name": "shops", "ground": [[0.05, 0.4], [0.95, 0.34]], "range_m": 12}


def corners(box):
    return np.hstack([box[:, :2], box[:, :2] + box[:, 2:]])


@pytest.fixture(scope="module")
def clip(street):
    """Each frame of short.mp4 with its truth."""
    frames = [frame.copy() for _, frame in VideoFile(street / "short.mp4")]
    return list(zip(frames, Street(2, 12).truth(), strict=True))


def follow(gaze, clip, start_t=0.0, before_each=lambda frame, truth: None):
    rows = []
    for frame, truth in clip:
        before_each(frame, truth)
        rows += gaze.update(frame, start_t + truth.t, corners(truth.box), truth.id)
    return rows + gaze.flush()


def test_run_directions_and_gaze_give_one_table(street, clip, tmp_path):
    video, bundle, config = street / "short.mp4", street / "street.gaze", tmp_path / "a.toml"
    config.write_text("[[target]]\n" + "".join(f"{k} = {v!r}\n" for k, v in SHOPS.items()))
    frames = records(video, "--bundle", bundle, "--config", config, "--csv", tmp_path / "a.csv")
    written = pd.read_csv(tmp_path / "a.csv")
    people = [(r.frame, p.id, p.box[0], p.head[3]) for r in frames for p in r.people]
    assert written[["frame", "id", "left", "head_height"]].values.tolist() == [*map(list, people)]
    assert written.yaw_deg.notna().sum() > 100
    assert set(written.looking_at.dropna()) == {"shops"}

    gaze = Gaze(scenegaze.Bundle.load(bundle), {"target": [SHOPS]})
    rows = [
        row for (frame, _), r in zip(clip, frames, strict=True) for row in gaze.update(frame, r.t)
    ]
    for table in scenegaze.directions(video, bundle, config), rows + gaze.flush():
        assert pd.DataFrame(table).to_csv(index=False) == (tmp_path / "a.csv").read_text()


def test_own_boxes_get_a_row_each_with_their_own_ids_and_times(street, clip):
    start_t = 1.8e9
    rows = follow(Gaze(street / "street.gaze"), clip, start_t)
    true = {
        (start_t + truth.t, id): (yaw, seen)
        for _, truth in clip
        for id, yaw, seen in zip(truth.id, truth.yaw_deg, truth.head_visible, strict=True)
    }
    assert [(row.t, row.id) for row in rows] == sorted(true)
    pairs = [(row.yaw_deg, *true[row.t, row.id]) for row in rows if row.yaw_deg is not None]
    errors = [abs(wrap_deg(got - yaw)) for got, yaw, seen in pairs if seen]
    assert len(errors) > 0.6 * len(rows) and np.median(errors) < 30


def test_bad_arguments_are_named_and_change_nothing(street, clip):
    gaze, box = Gaze(street / "street.gaze"), [[100, 100, 140, 200]]

    def spoil(frame, truth):
        cases = [
            ({"frame": None}, "None"),
            ({"frame": frame[..., 0]}, "shape"),
            ({"frame": frame / 255}, "uint8"),
            ({"frame": frame[:9]}, "64 to"),
            ({"t": np.nan}, "seconds"),
            ({"t": "3"}, "seconds"),
            ({"t": 1.8e12}, "seconds"),
            ({"xyxy": [[100, 100, 40, 100]]}, "left, top, right and bottom"),
            ({"xyxy": [[0.1, 0.1, 0.2, 0.4]]}, "in pixels"),
            ({"xyxy": [[2000, 100, 2040, 200]]}, "outside"),
            ({"xyxy": [[100, 100, np.inf, 200]]}, "infinite"),
            ({"xyxy": [[1, 2, 3, 4], [1]]}, "numbers"),
            ({"xyxy": box[0]}, "shape"),
            ({"xyxy": box * 501, "ids": range(501)}, "500"),
            ({"xyxy": box * 2, "ids": [-1, -1]}, "twice"),
            ({"xyxy": None}, "needs 'xyxy'"),
            ({"ids": None}, "needs 'ids'"),
            ({"ids": [1, 2]}, "shape"),
            ({"ids": [1.5]}, "whole"),
            ({"ids": [2**60]}, "whole"),
            ({"ids": ["a"]}, "numbers"),
        ]
        if truth.t:
            cases += [
                ({"t": truth.t - 0.11}, "later"),
                ({"frame": frame[:400]}, "one Gaze for each camera"),
                ({"xyxy": None, "ids": None}, "every frame or with none"),
            ]
        for change, cause in cases:
            with pytest.raises(ScenegazeError, match=cause):
                gaze.update(**{"frame": frame, "t": truth.t, "xyxy": box, "ids": [7]} | change)

    rows = follow(gaze, clip[:50], before_each=spoil)
    assert rows and rows == follow(Gaze(street / "street.gaze"), clip[:50])


def test_any_box_that_reaches_into_the_frame_is_taken(street, clip):
    gaze, rng, rows = Gaze(street / "street.gaze"), np.random.default_rng(0), []
    frame = clip[0][0][..., ::-1].copy()[..., ::-1]  # as from RGB, and so not contiguous
    for number in range(30):
        inside = rng.choice([0.01, 0.5, 0.9999], (6, 2)) * (960, 540)
        xyxy = np.hstack([inside - rng.choice([0.6, 30, 1e6], (6, 2)), inside + 0.6])
        ids = np.array([-5, 0, 3, 2**40, 2**53 - 1, 9], float)
        rows += gaze.update(frame, number / 10 - 1, xyxy, ids)
    rows += gaze.flush()
    assert [row.id for row in rows] == sorted(ids) * 30
    assert all(row.left + row.width <= 960.1 and row.top >= 0 for row in rows)


def test_a_view_that_the_bundle_is_not_for_stays_refused(street, clip):
    gaze, frame = Gaze(street / "street.gaze"), clip[0][0][:, :300]
    with pytest.raises(ScenegazeError, match=r"street\.gaze") as first:
        for number in range(50):
            gaze.update(frame, number / 10)
    with pytest.raises(ScenegazeError, match=re.escape(str(first.value))):
        gaze.update(frame, 9)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"bundle": "missing.gaze"}, "missing.gaze"),
        ({"bundle": 3}, "file's name"),
        ({"config": "missing.toml"}, "missing.toml"),
        ({"config": {"lag": 0}}, "lag_s"),
        ({"config": {"lag_s": None}}, "TOML"),
    ],
)
def test_bad_settings_are_named(arguments, cause):
    with pytest.raises(ScenegazeError, match=cause):
        Gaze(**arguments)


@pytest.mark.parametrize("number", range(3))
def test_the_manuals_examples_run(street, clip, number, tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("shop.mp4").symlink_to(street / "short.mp4")
    Path("shop.gaze").symlink_to(street / "street.gaze")
    tracked = (
        sv.Detections(corners(truth.box), tracker_id=truth.id)
        if len(truth.id)
        else sv.Detections.empty()
        for _, truth in clip
    )
    names = {"track": lambda _: next(tracked)}
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[number], names)
    if "rows" in names:
        assert len(names["rows"]) == sum(len(truth.id) for _, truth in clip)
    else:
        assert len(capsys.readouterr().out.splitlines()) > 2


def test_importing_the_package_loads_no_libraries():
    code = "import sys, scenegaze; assert not {'numpy', 'cv2', 'av'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(scenegaze, name).__name__ == name for name in scenegaze.__all__)


@pytest.mark.slow
def test_the_table_replaces_only_a_table(street, tmp_path):
    video, table = street / "short.mp4", tmp_path / "a.csv"
    table.write_text("frame,t\n1,2\n")
    assert "--force" in refusal("run", video, "--csv", table)
    assert "also reads" in refusal("run", video, "--csv", video, "--force")
    assert "also reads" in refusal(
        "run", video, "--csv", tmp_path / "b.mp4", "--overlay", tmp_path / "b.mp4"
    )
    with (tmp_path / "c.csv").open("w") as stdout:
        assert (
            subprocess.run(argv("run", video, "--csv", stdout.name), stdout=stdout).returncode == 1
        )
    assert table.read_text() == "frame,t\n1,2\n"
    table.write_text(",".join(Row._fields) + "\n")
    command("run", video, "--csv", table)
    assert len(pd.read_csv(table)) > 100


def test_a_failed_run_keeps_the_old_table_and_names_stay_text(tmp_path):
    path, record = tmp_path / "a.csv", Frame(0, 0.0, [Person(1, (0, 0, 9, 9), (0, 0, 3, 3))])
    with table_file(path, Config()) as table:
        table.write(record, {1: '=SUM(1,"2")'})
    with pytest.raises(KeyboardInterrupt), table_file(path, Config()):
        raise KeyboardInterrupt
    assert pd.read_csv(path).looking_at.tolist() == ['\'=SUM(1,"2")']
    assert list(tmp_path.iterdir()) == [path]
