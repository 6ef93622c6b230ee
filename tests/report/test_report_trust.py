"""What the page says of how far its figures can be trusted."""

from datetime import date

import pytest
from scipy import stats

from reports import changed, shop, visits, words
from scenegaze.base.errors import ScenegazeError
from scenegaze.formats.audit_result import AuditResult, Finding, write_audit_result
from scenegaze.records import State, Summary

BUNDLE = shop()[0].bundle


def later(hours=1, **options):
    """It follows on from `shop()`."""
    return shop("2027-06-01T13:00:00+00:00", hours, seed=1, **options)


def test_every_conversion_has_its_interval(report):
    rows, page = report(events := shop(hours=24))
    assert any(row["judged"] == "1" for row in rows) and any(not r["conversion"] for r in rows)
    for row in rows:
        ends = [row["conversion_low"], row["conversion_high"]]
        if row["conversion"]:
            test = stats.binomtest(int(row["watchers"]), int(row["judged"]))
            expected = tuple(test.proportion_ci(method="wilson"))
            assert tuple(map(float, ends)) == pytest.approx(expected, abs=1e-4)
        else:
            assert ends == ["", ""]
    judged = [visit for visit in visits(events) if visit.judged]
    watchers = sum(bool(visit.attention_s) for visit in judged)
    low, high = stats.binomtest(watchers, len(judged)).proportion_ci(method="wilson")
    assert len(judged) < len(visits(events))
    assert (
        f"Conversion {watchers / len(judged):.1%} {100 * low:.1f} to {high:.1%} "
        f"{len(judged)} of {len(visits(events))} visits could be judged"
    ) in words(page)


def test_words_stand_in_for_a_rate_that_would_mislead(report):
    assert "Conversion Too few visits to tell" in words(report(shop(hours=0.25))[1])
    text = words(report(shop(busy=3, rates={"window": 0.3, "poster": 0}))[1])
    assert "None seen 0.0 to " in text and "Nobody was seen to look at “poster”" in text
    assert " 0.0%" not in text and "Too few" not in text


def test_the_best_target_is_marked_only_when_it_is_clear(report):
    assert "window <mark>best</mark>" in report(shop(hours=3, busy=3))[1]
    close = report(shop(busy=3, rates={"window": 0.2, "poster": 0.2}))[1]
    assert close.count("<mark>") == 1 and "too close to call</mark>" in close
    assert "<mark>" not in report(shop(hours=0.25))[1]


def test_outages_are_told_in_words(report):
    aisle = shop(camera="aisle", seed=1), shop("2027-06-01T19:00:00+00:00", camera="aisle", seed=2)
    text = words(report(shop(hours=10), *aisle)[1])
    assert (
        "aisle: Not observed for 8.0 h, from Tue 1 Jun 14:00 to 20:00 and from Tue 1 Jun 21:00 to "
        "23:00."
    ) in text
    assert "Observed 60%" in text and "door: Not observed" not in text


def test_an_outage_within_a_run_is_timed_to_the_minute(report):
    events = shop(busy=0, rates={})
    for summary, observed_s in zip(events, (900, 300, 0, 600), strict=True):
        summary.observed_s = observed_s
    assert "for 30.0 min, from Tue 1 Jun 13:20 to 13:50." in report(events)[1]


@pytest.mark.parametrize("period", [{}, {"first": date(2027, 5, 1), "last": date(2027, 6, 30)}])
def test_each_site_camera_and_target_has_its_own_span(report, period):
    tokyo = shop("2027-06-05T00:00:00+09:00", 24, site="Tokyo", timezone="Asia/Tokyo", seed=2)
    added = changed(later(), config_revision="poster added")
    text = words(
        report(shop(rates={"window": 0.2}), added, later(camera="aisle"), tokyo, **period)[1]
    )
    assert text.count("Observed 100%") == 2 and "Not observed" not in text
    assert "Tokyo Sat 5 Jun 2027, 00:00 to 00:00 · Asia/Tokyo time" in text
    assert "aisle: Its records begin on Tue 1 Jun 14:00." in text
    assert "“poster” was added on Tue 1 Jun 14:00" in text
    assert "This site has no records after Tue 1 Jun 15:00." in text


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ({"bundle": "other"}, "the bundle changed. The totals pool"),
        ({"finder": "scene"}, "the finder in use changed. The totals pool"),
        ({"rule": 99}, "the counting rule changed. The totals pool"),
        ({"settings": "other"}, "the settings for counting changed. The totals pool"),
        ({"shape": "other"}, "the targets changed. The totals pool"),
        ({"config_revision": "other"}, "the config changed, but not how people are counted"),
    ],
)
def test_a_change_is_named(report, fields, note):
    summaries = [event for event in later() if isinstance(event, Summary)]
    assert " changed" not in words(report(shop(), summaries)[1])
    assert f"On Tue 1 Jun 14:00, {note}" in report(shop(), changed(summaries, **fields))[1]


def test_a_change_of_view_is_named(report):
    events = shop()
    stamp = {name: getattr(events[0], name) for name in ("run", "site", "camera", "clock_synced")}
    moved = State("moved", "", seq=1, t=600, time="2027-06-01T12:10:00.000Z", **stamp)
    assert "On Tue 1 Jun 13:10, the view changed" in report([*events, moved])[1]


def test_an_audit_is_shown_or_missed(report, tmp_path):
    def audited(*events, camera="door", bundle=BUNDLE):
        result = AuditResult(
            site="High Street",
            camera=camera,
            bundle=bundle,
            date=date(2027, 6, 2),
            recall=Finding(0.72, 0.55, 0.85, 60),
        )
        write_audit_result(path := tmp_path / "shop.audit.json", result)
        return words(report(*events, audits=[path])[1])

    text = words(report(shop())[1])
    assert "There was no audit" in text and "glances are undercounted" in text
    text = audited(shop())
    assert "Real watchers who were counted 72% 55% to 85%, from 60 answers" in text
    assert "really looked Too few answers to tell" in text
    assert "no audit" not in text and "another bundle" not in text
    assert "These figures come from another bundle" in audited(shop(), bundle="older")
    assert "There was no audit of aisle" in audited(shop(), shop(camera="aisle"))
    with pytest.raises(ScenegazeError, match="'till' at the site 'High Street', which is not in"):
        audited(shop(), camera="till")


def test_a_verdict_is_shown_as_text(report):
    assert "Usable: heads are &lt;20 px." in report(shop(), verdict="Usable: heads are <20 px.")[1]
