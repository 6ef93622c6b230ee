from datetime import date

import numpy as np
import pytest
from scipy import stats

from builders import command, refusal
from report_compare import CHANGE, claims, simulated
from reports import changed, shop, text, words
from scenegaze.records import Summary
from scenegaze.report.compare import Days, TwoPeriods, compare
from scenegaze.report.difference import Counts, difference

RISE = {"window": 0.45, "poster": 0.08}


def summaries(day, seed, **options):
    events = shop(f"2027-06-{day:02}T00:00:00+01:00", 72, seed=seed, busy=0.3, **options)
    return [event for event in events if isinstance(event, Summary)]


@pytest.fixture(scope="module")
def weeks():
    """Tuesday to Thursday, twice. The window does better in the second."""
    return summaries(1, 1), summaries(8, 2, rates=RISE)


def test_false_claims_are_rare_though_days_swing():
    shares = claims(1000, (0.2, 0.2))
    assert shares["rose"] + shares["fell"] <= 0.07 and shares["pooled"] > 0.25
    assert not shares["no verdict"]


def test_a_rise_of_six_points_is_found():
    assert claims(300, (0.2, 0.26))["rose"] >= 0.9


def test_losing_the_best_hours_is_no_fall():
    shares = claims(200, (0.2, 0.2), evening=0.2, closes=17)
    assert shares["rose"] + shares["fell"] < 0.1 and shares["pooled"] > 0.9


def test_for_equal_days_it_is_welchs_interval():
    watchers = np.random.default_rng(0).normal([[200], [260]], [[30], [50]], (2, 14)).round()
    found = difference(*(Counts(days[:, None], np.full((14, 1), 1000)) for days in watchers))
    expected = stats.ttest_ind(*watchers[::-1] / 1000, equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-5)


def test_days_that_agree_by_luck_prove_nothing():
    found = difference(*(Counts(np.full((3, 1), k), np.full((3, 1), 20)) for k in (0, 1)))
    assert found.low < 0 < found.value < found.high


@pytest.mark.parametrize(
    ("before", "after", "options", "reason"),
    [
        ((8, 12), (15, 15), {}, "two days or more"),
        ((13, 14), (15, 19), {}, "share no time of day"),
        ((8, 12), (15, 19), {"visits": 4}, "too few visits to tell"),
        ((8, 12), (15, 19), {"closes": 0}, "no visit was judged in the later period"),
    ],
)
def test_no_verdict_without_grounds(before, after, options, reason):
    series = simulated(np.random.default_rng(0), (0.1, 0.5), **options)
    periods = (Days(*(CHANGE.replace(day=day) for day in days)) for days in (before, after))
    found = compare(series, TwoPeriods(*periods))
    assert found.outcome == "no verdict" and found.difference is None and reason in found.sentence


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"bundle": "other"}, "the bundle"),
        ({"finder": "scene"}, "the finder in use"),
        ({"shape": "other"}, "the target's shape"),
        ({"rule": 99}, "the counting rule"),
        ({"settings": "other"}, "the settings for counting"),
        ({"shape": None, "config_revision": "other"}, "the config"),
    ],
)
def test_no_verdict_across_a_change_in_counting(report, weeks, fields, reason):
    periods = TwoPeriods.split_at(date(2027, 6, 8))
    said = words(report(weeks[0], changed(weeks[1], **fields), periods=periods)[1])
    assert f"No verdict: {reason} changed by Tue 8 Jun" in said
    assert "rose" not in said and "No clear change" not in said


def test_a_change_elsewhere_in_the_config_does_not_stop_a_verdict(report, weeks):
    after = changed(weeks[1], config_revision="poster moved")
    for summary in after:
        summary.shape = summary.shape if summary.target == "window" else "moved"
    said = words(report(weeks[0], after, periods=TwoPeriods.split_at(date(2027, 6, 8)))[1])
    assert said.count("Conversion rose by") == 1 and said.count("No verdict") == 2


def test_the_command_takes_a_day_or_two_periods(weeks, tmp_path):
    (events := tmp_path / "events.jsonl").write_bytes(text(weeks[0] + weeks[1]))
    flags = "report", events, "--out", tmp_path / "page.html", "--compare"
    said = command(*flags, "2027-06-05").stderr
    assert "window: Conversion rose by" in said and "poster: No clear change" in said
    assert command(*flags, "2027-06-08..2027-06-10", "2027-06-01..2027-06-03").stderr == said
    assert "Before: Tue 1 Jun 2027 to Thu 3 Jun 2027." in (tmp_path / "page.html").read_text()
    assert "no records fall in the later period" in refusal(*flags, "2027-07-01")
    assert "or two periods" in refusal(*flags, "2027-06-01..2027-06-03")
    assert "must not overlap" in refusal(*flags, "2027-06-01..2027-06-08", "2027-06-08..2027-06-10")
