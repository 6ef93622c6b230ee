import gzip
import json
import shutil
import subprocess
import sys
from collections import Counter
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pytest

from builders import command
from reports import changed, csv_rows, shop, text, total, visits, words
from scenegaze.base.clock import utc_text
from scenegaze.base.errors import ScenegazeError
from scenegaze.records import Frame, Summary, json_line
from scenegaze.report.floor_map import Floor, arrows
from scenegaze.report.report import write_report


def rewritten(data):
    """By a library that sorts keys, leaves out nulls, and has only one kind of number."""
    records = (json.loads(line, parse_int=float) for line in data.splitlines())
    known = ({key: value for key, value in r.items() if value is not None} for r in records)
    return "".join(json.dumps(record, sort_keys=True) + "\n" for record in known).encode()


@pytest.mark.parametrize(
    ("zone", "start", "day", "hours"),
    [
        ("Europe/London", "2027-03-27T20:10:00+00:00", "2027-03-28", 23),
        ("America/New_York", "2027-11-06T20:10:00-04:00", "2027-11-07", 25),
        ("Asia/Kathmandu", "2027-12-30T20:10:00+05:45", "2027-12-31", 24),
    ],
)
def test_each_visit_is_in_its_local_hour(report, zone, start, day, hours):
    events = shop(start, 31, timezone=zone)
    rows, page = report(events)
    people, watchers, seconds = Counter(), Counter(), Counter()
    for visit in visits(events):
        when = datetime.fromisoformat(visit.time.replace("Z", "+00:00")).astimezone(ZoneInfo(zone))
        hour = when.replace(minute=0, second=0, microsecond=0).isoformat()
        people[hour] += 1
        watchers[hour] += "window" in visit.attention_s
        seconds[hour] += visit.attention_s.get("window", 0)
    window = [row for row in rows if row["target"] == "window"]
    assert total(rows, target="window") == len(visits(events)) > 100
    for row in window:
        assert int(row["impressions"]) == people[row["start"]]
        assert int(row["watchers"] or 0) == watchers[row["start"]]
        assert float(row["attention_s"] or 0) == pytest.approx(seconds[row["start"]])
    assert [row["observed_s"] for row in window if row["date"] == day] == ["3600.0"] * hours
    assert ("The clocks went" in page) == (hours != 24) and "<dd>100%<" in page
    one_day = {"first": date.fromisoformat(day), "last": date.fromisoformat(day)}
    assert report(events, **one_day)[0] == [row for row in rows if row["date"] == day]


def test_a_flag_overrides_the_zone(report):
    rows, page = report(shop(), timezone="Asia/Tokyo")
    assert rows[0]["start"] == "2027-06-01T21:00:00+09:00"
    assert "Asia/Tokyo time" in page


def test_what_was_not_measured_is_empty_and_does_not_lower_conversion(report):
    events = shop("2027-06-01T19:00:00+01:00", 6, busy=6)
    down = changed(
        [e for e in shop("2027-06-02T12:00:00+01:00", busy=0, seed=1) if isinstance(e, Summary)],
        **{"observed_s": 0, "judged_s": 0},
    )
    rows, page = report(events, down, shop("2027-06-02T15:00:00+01:00", busy=0, seed=2))
    hours = {row["hour"]: row for row in rows if row["target"] == "window"}
    assert list(hours) == ["19", "20", "21", "22", "23", "0", "12", "15"]
    figures = {k: (r["impressions"], r["watchers"], r["conversion"]) for k, r in hours.items()}
    assert int(figures["23"][0]) > 0 and figures["23"][1:] == ("", "")
    assert figures["12"] == ("", "", "")
    assert figures["15"] == ("0", "0", "")
    judged = [visit for visit in visits(events) if visit.judged]
    assert f">{sum('window' in v.attention_s for v in judged) / len(judged):.1%}<" in page


def test_a_short_outage_or_recording_is_not_rounded_away(report):
    events = shop(hours=24, busy=0)
    events[0].observed_s -= 20
    assert "<dd>99.9%<" in report(events)[1]
    assert "<dd>100%<" in report(shop())[1]
    apart = shop(hours=0.01), shop("2027-09-01T12:00:00+00:00", 0.01, seed=1)
    assert "<dd>&lt;0.1%<" in report(*apart)[1]


def test_duplicates_and_order_change_nothing(report):
    events = shop(hours=3) + shop(hours=2, camera="aisle", seed=1)
    shuffled = [events[k] for k in np.random.default_rng(0).permutation(len(events))]
    rows, page = report(shuffled, events[50:], events[:70] * 2)
    assert rows == report(events)[0]
    assert "duplicate records" in page


def test_the_same_video_counts_once_and_its_newest_whole_run_is_taken(report):
    first = shop(camera="camera")
    again = text(changed(first, run="again")).replace(b"poster", b"sign")
    rows, page = report(first, again, changed(first[:20], run="interrupted"))
    assert total(rows) == len(visits(first))
    assert total(rows, target="sign") and not total(rows, target="poster")
    assert "run again" in page
    # Other settings find other visits, but a named camera sees each moment only once.
    assert total(report(shop(seed=1), other := shop(seed=2))[0]) == len(visits(other))


def test_other_footage_of_the_same_time_is_counted(report):
    unnamed = shop(camera="camera", seed=1), shop(camera="camera", seed=2)
    rows, page = report(*unnamed)
    assert total(rows) == sum(len(visits(events)) for events in unnamed)
    assert "cover the same time" in page
    twins = shop(), changed(shop(), site="Another", run="another")
    assert total(report(*twins)[0]) == 2 * len(visits(twins[0]))


def test_footage_is_told_by_its_content(report):
    """A copy has another date on disk, and clips that are copied together have the same."""
    a, b = (changed(shop(seed=k, synced=False), footage=f"clip {k}") for k in (1, 2))
    both = len(visits(a)) + len(visits(b))
    rows, page = report(a, b)
    assert total(rows) == both and "run again" not in page
    assert total(report(changed(a, footage=None), changed(b, footage=None))[0]) == both
    tomorrow = "2027-06-02T08:00:00+00:00"
    copy = changed(shop(tomorrow, seed=3, synced=False), footage="clip 1")
    rows, page = report(a, copy)
    assert total(rows) == len(visits(copy)) and "run again" in page
    told = changed(shop(seed=4), footage="clip 1")
    assert report(told, copy)[0] == report(told)[0]
    told_otherwise = changed(shop(tomorrow, seed=5), footage="clip 1")
    rows, page = report(told, told_otherwise)
    assert total(rows) == len(visits(told + told_otherwise)) and "different start times" in page


def test_a_visit_without_a_summary_counts_only_for_its_own_targets(report):
    events = shop(hours=0.5, busy=3)[:-3]
    late = [visit for visit in visits(events) if visit.t > 900]
    for visit in late:
        visit.targets.pop("poster"), visit.attention_s.pop("poster", None)
    rows, _ = report(events)
    assert total(rows, target="window") - total(rows, target="poster") == len(late) > 10


@pytest.mark.parametrize("fields", [{"targets": {}, "judged": False}, {"targets": None}])
def test_with_no_target_a_power_cut_leaves_conversion_unmeasured(report, fields):
    events = shop(hours=0.5, rates={})[:-1]
    summaries = [event for event in events if isinstance(event, Summary)]
    late = changed([visit for visit in visits(events) if visit.t > 900], **fields)
    rows, page = report([*changed(summaries, judged=0), *late])
    assert total(rows) == len(visits(events))
    assert {(row["watchers"], row["conversion"]) for row in rows} == {("", "")}
    assert "Conversion not measured" in words(page)


def test_events_of_the_first_release_give_the_figures_of_its_own_report(report):
    """Its poster has a zone, which its visits do not say."""
    folder = Path(__file__).parents[1] / "data/events"
    lines = (folder / "released.jsonl").read_bytes().splitlines(True)
    released = csv_rows((folder / "released_hours.csv").read_bytes())
    rows, page = report(b"".join(lines))
    assert [list(row.items())[: len(released[0])] for row in rows] == [
        list(row.items()) for row in released
    ]
    assert page.count('class="target" d=') == 2 and "<b>right</b> 22 visits" in page
    assert "first release" in page
    cut, _ = report(b"".join(lines[:-3]))
    counts = "target", "impressions", "judged", "watchers", "attention_s"
    assert [[row[k] for k in counts] for row in cut] == [[row[k] for k in counts] for row in rows]


def test_visits_count_when_their_summary_is_lost_and_summaries_count_alone(report):
    events = shop(busy=3)
    whole, _ = report(events)
    counts = "target", "impressions", "judged", "watchers", "dwell_s", "attention_s"
    for kept in events[:-1], events[:-3], visits(events):
        rows, _ = report(kept)
        assert [[row[k] for k in counts] for row in rows] == [[r[k] for k in counts] for r in whole]
    short = shop(hours=0.25, busy=3)
    assert total(report(short[:-1])[0], target="poster") == len(visits(short))
    rows, page = report(events[:-3])
    assert total(rows, "observed_s") == 2700 and "no summary covers" in page
    assert report([event for event in events if isinstance(event, Summary)])[0] == whole


def test_a_renamed_target_gets_none_of_the_later_visits(report):
    events = shop(hours=3, busy=3)
    before = [event for event in events if event.t < 3600]
    after = changed(events[len(before) :], config_revision="renamed")
    # The first to leave had looked at it under its old name.
    visits(after)[0].attention_s = {"poster": 2.0}
    rows, _ = report(text(before + visits(after)[:1]), text(after).replace(b"poster", b"sign"))
    assert total(rows, target="poster") == len(visits(before))
    assert total(rows, target="sign") == len(visits(after))


def test_a_start_in_1970_is_corrected_once_the_clock_syncs(report):
    true = shop(hours=3)
    boot = changed(true)
    for event in boot:
        if event.t < 5400:
            event.time, event.clock_synced = utc_text(30 + event.t), False
    rows, page = report(boot)
    assert rows == report(true)[0]
    assert "were corrected" in page and "1970" not in page


def test_a_clock_that_never_syncs_is_named(report):
    boots = [shop("1970-01-01T00:00:30+00:00", synced=False, seed=k) for k in (1, 2)]
    for event in boots[0] + boots[1]:
        event.t += 0.4  # a camera's first frame comes a little after the start
    boots.append(shop(seed=3))
    rows, page = report(*boots)
    assert total(rows) == sum(len(visits(events)) for events in boots)
    assert {(row["date"], row["clock_synced"]) for row in rows} == {
        ("", "false"),
        ("2027-06-01", "true"),
    }
    assert "had no date" in page and "cover the same time" not in page
    assert "Dates unknown" in report(boots[0])[1]
    rows, page = report(shop(synced=False))
    assert rows[0]["clock_synced"] == "false" and "wrong day or hour" in page


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data + data[:30],
        lambda data: data + bytes(4096),
        lambda data: data.rstrip(),
        lambda data: data.replace(b"\n", b"\r\n\r\n").decode().encode("utf-8-sig"),
        lambda data: data.replace(b"\n", b"\r\n").decode().encode("utf-16"),
        lambda data: data.replace(b"\n", b"\n" + json_line(Frame(0, 0.0, []))),
        rewritten,
    ],
)
def test_a_file_as_it_is_really_saved(report, saved):
    events = shop(site="Café")
    assert report(saved(text(events))) == report(events)


def test_damage_is_skipped_and_named(report, caplog):
    events = shop(hours=4)
    lines = text(events).splitlines(True)
    lines[2:2] = [lines[0][:25] + b"\n", b"\xff\x00\n", lines[-1].replace(b"2027-06", b"2027-13")]
    rows, page = report(b"".join(lines))
    assert rows == report(events)[0]
    assert "Skipped 3 damaged lines" in page and "0.jsonl" not in page
    assert "0.jsonl: skipped 3 damaged lines, from line 3" in caplog.text
    events = shop(hours=4, busy=5)
    rows, page = report(gzip.compress(text(events))[:-1000], suffix=".jsonl.gz")
    assert 0.8 * len(visits(events)) < total(rows) < len(visits(events))
    assert "Skipped 1 damaged line" in page


@pytest.mark.parametrize(
    ("content", "period", "message"),
    [
        (b"", {}, "no visit or summary records"),
        (json_line(Frame(0, 0.0, [])), {}, "no visit or summary records"),
        (b"site,target\na,b\n", {}, r"0.jsonl holds no records \(line 1"),
        (msgspec.json.format(json_line(shop()[0])), {}, "on a line of its own"),
        (msgspec.json.encode(shop()), {}, "on a line of its own"),
        (np.random.default_rng(0).bytes(200_000), {}, "holds no records"),
        (shop(), {"first": date(2028, 1, 1)}, "no records fall on those days"),
        (shop(), {"first": date(2028, 1, 2), "last": date(2028, 1, 1)}, "swap"),
        (shop(), {"timezone": "Mars/Olympus"}, "no timezone 'Mars/Olympus'"),
    ],
    ids=range(9),
)
def test_refusals(report, tmp_path, content, period, message):
    with pytest.raises(ScenegazeError, match=message):
        report(content, **period)
    assert not (tmp_path / "page.html").exists()


def test_pulled_folders_are_read_without_the_trainers_libraries(tmp_path):
    events = shop(hours=2)
    (folder := tmp_path / "pulled/door@pi/events").mkdir(parents=True)
    (folder / "000001.jsonl.gz").write_bytes(gzip.compress(text(events[:40])))
    (folder / "000002.jsonl").write_bytes(text(events[40:]))
    for other in "000001.rec", ".000003.jsonl":
        (folder.parent / other).write_bytes(b"not\nevents\n")
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['scipy', 'matplotlib', 'sklearn', 'tqdm']))"
        "; from scenegaze.cli.main import main; sys.exit(main())"
    )
    flags = "--out", tmp_path / "page.html", "--csv", tmp_path / "hours.csv"
    subprocess.run([sys.executable, "-c", code, "report", tmp_path / "pulled", *flags], check=True)
    rows = csv_rows((tmp_path / "hours.csv").read_bytes())
    assert total(rows) == len(visits(events))


def test_a_real_run_of_a_video_and_its_copy_into_one_file(street, tmp_path):
    config = tmp_path / "shop.toml"
    config.write_text(
        '[[target]]\nname = "window"\nground = [[0.3, 0.4], [0.6, 0.4]]\n'
        '[[zone]]\nname = "square"\npolygon = [[0, 0], [1, 0], [1, 1], [0, 1]]\n'
    )
    flags = "--bundle", street / "street.gaze", "--config", config
    videos = street / "short.mp4", shutil.copyfile(street / "short.mp4", tmp_path / "copy.mp4")
    outputs = [command("run", video, *flags).stdout for video in videos]
    (events := tmp_path / "events.jsonl").write_text("".join(outputs))
    whole, _ = write_report([events], tmp_path / "page.html")
    people = outputs[0].count('"type":"visit"')
    assert whole.figures.impressions == people > 0
    assert whole.figures.observed_s == pytest.approx(12, abs=0.2)
    assert f"<b>square</b> {people} visits" in (tmp_path / "page.html").read_text()


def test_arrows_show_both_ways_in_the_floors_own_axes():
    floor = Floor()
    ways = [[2.2, 5.2, 1, 90], [2.2, 5.2, 1, -90], [-3.2, 7.2, 1, 180], [0.2, 1.2, 1, 0]]
    floor.add(np.array([*ways, [8, 8, 50, np.nan], [1e6, 0, 1, 0]]))
    found = {(*place, *way.round(6)) for place, way, _ in arrows(*floor.cells(), 1)}
    assert found == {(2.5, 5.5, 1, 0), (2.5, 5.5, -1, 0), (-3.5, 7.5, 0, 1), (0.5, 1.5, 0, -1)}
