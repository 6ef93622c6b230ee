import json

from scenegaze.config.schema import load_config
from scenegaze_trainer.demo import demo


def test_the_demo_beats_walking_direction_and_ends_with_a_report(tmp_path):
    lines = demo(tmp_path, 120, 30).splitlines()
    rows = {line[:22].strip(): line.split() for line in lines}
    assert float(rows["scenegaze"][-3]) < 0.85 * float(rows["true walking direction"][-3])
    targets = [target.name for target in load_config(tmp_path / "street.toml", {}).target]
    counts = {row[0]: (int(row[1]), int(row[2])) for row in map(str.split, lines[-2:])}
    assert sorted(counts) == sorted(targets) == ["poster", "window"]
    records = map(json.loads, (tmp_path / "gaze.jsonl").read_text().splitlines())
    looks = [name for r in records if r["type"] == "visit" for name in r["attention_s"]]
    assert all(found == looks.count(name) and true for name, (found, true) in counts.items())
    page = (tmp_path / "report.html").read_text()
    assert all(f'"Watchers">{watchers}<' in page for watchers, _ in counts.values())
    assert {path.name for path in tmp_path.iterdir()} >= {"gaze.jsonl", "overlay.mp4"}
    assert not list(tmp_path.glob(".*"))
