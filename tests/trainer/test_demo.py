import json
import re

import pytest

from builders import refusal
from scenegaze.config.schema import load_config
from scenegaze_trainer.demo import demo


@pytest.mark.slow
def test_the_demo_finds_most_watchers_and_ends_with_a_report(tmp_path, monkeypatch):
    said = demo(tmp_path)
    print(said)
    lines = said.splitlines()
    rows = {line[:22].strip(): line.split() for line in lines}
    assert float(rows["scenegaze"][-3]) < 0.85 * float(rows["true walking direction"][-3])
    found, scripted, false = map(int, re.search(r"found (\d+)\D+(\d+)\D+(\d+)", said).groups())
    assert scripted >= 10 and found >= 0.7 * scripted and false <= 0.2 * scripted
    targets = [target.name for target in load_config(tmp_path / "street.toml", {}).target]
    counts = {row[0]: (int(row[1]), int(row[2])) for row in map(str.split, lines[-2:])}
    assert sorted(counts) == sorted(targets) == ["poster", "window"]
    records = map(json.loads, (tmp_path / "gaze.jsonl").read_text().splitlines())
    looks = [name for r in records if r["type"] == "visit" for name in r["attention_s"]]
    assert all(n == looks.count(name) >= true / 2 for name, (n, true) in counts.items())
    page = (tmp_path / "report.html").read_text()
    assert all(f'"Watchers">{watchers}<' in page for watchers, _ in counts.values())
    assert {path.name for path in tmp_path.iterdir()} >= {"gaze.csv", "overlay.mp4"}
    assert not list(tmp_path.glob(".*"))

    monkeypatch.setattr("scenegaze_trainer.demo._learn", lambda *_: None)
    assert demo(tmp_path, testing_s=20) != said  # it replaces its own files
    config = tmp_path / "street.toml"
    config.write_text(config.read_text().replace("poster", "my sign"))
    assert "street.toml exists" in refusal("demo", "--out", tmp_path)


@pytest.mark.parametrize("name", ["street.mp4", "street.gaze", "street.toml", "gaze.jsonl"])
def test_a_users_file_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=f"{name} exists.*--force"):
        demo(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
