import csv
from pathlib import Path

import pytest

from browser import DESKTOP, PHONE, chromium, opened, scrolls_sideways
from builders import command
from report_events import shop_events
from scenegaze.records import Visit, json_line

NAMES = "<b>x</b>", "=1+1", "a/#", "</script><img src=x onerror=alert(1)>$site"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A weekend on which the clocks go forward, with Saturday's noon down; and a later hour."""
    folder, options = tmp_path_factory.mktemp("report"), {"summary_s": 900, "busy": 1}
    events = [
        *shop_events("2027-03-27T00:00:00+00:00", 12, seed=1, **options),
        *shop_events("2027-03-27T13:30:00+00:00", 33.5, seed=2, **options),
        *shop_events("2027-04-20T12:00:00+00:00", 1, seed=3, camera=NAMES[2], **options),
    ]
    text = b"".join(map(json_line, events)).decode().replace("High Street", NAMES[3])
    text = text.replace("window", NAMES[0]).replace("poster", NAMES[1])
    (folder / "events.jsonl").write_text(text)
    flags = "--out", folder / "page.html", "--csv", folder / "hours.csv", "--title", NAMES[0]
    command("report", folder, *flags)
    return folder, [e for e in events if isinstance(e, Visit) and e.camera == "door"]


def test_the_chart_tells_downtime_from_night_and_from_an_hour_that_never_was(browser, made):
    folder, visits = made
    with opened(browser, (folder / "page.html").as_uri()) as page:
        page.wait_for_selector(".day")
        page.select_option(".series", f"{NAMES[0]} · door")
        page.select_option(".measure", "Watchers")
        saturday, sunday = (page.locator(".day").nth(k).locator(".cell") for k in (0, 1))

        def kinds(cell):
            return cell.evaluate("c => [c, ...c.children].map(e => e.className).join(' ')")

        assert [kinds(saturday.nth(hour)) for hour in (3, 11, 12, 13)] == [
            *("cell unjudged", "cell known", "cell down", "cell down known")
        ]
        assert kinds(sunday.nth(1)) == "cell"
        watched = [visit.time for visit in visits if "window" in visit.attention_s]
        sunday.nth(12).hover()
        at_noon = sum(time.startswith("2027-03-28T11") for time in watched)
        assert page.inner_text("#tip").startswith("Sun 28 Mar, 12:00\n")
        assert f"Watchers: {at_noon}\n" in page.inner_text("#tip")
        saturday.nth(12).hover()
        assert page.inner_text("#tip") == "Sat 27 Mar, 12:00\nNot observed: 60 min"
        days = [str(sum(day in time for time in watched)) for day in ("03-27", "03-28")]
        assert page.locator(".sum").all_inner_texts() == [*days, "n/a"]
        assert page.inner_text(".gap") == "22 days not observed"


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_names_stay_text_and_the_page_fits(browser, made, viewport):
    with opened(browser, (made[0] / "page.html").as_uri(), viewport) as page:
        page.wait_for_selector(".day")
        assert page.title() == page.inner_text("h1") == NAMES[0]
        assert page.inner_text(".site h2") == NAMES[3]
        assert set(NAMES[:3]) < set(page.locator("tbody th").all_inner_texts())
        assert set(page.locator(".map .name").all_text_contents()) == set(NAMES[:2])
        assert page.locator("b, img").count() == 0
        assert page.locator(".map .arrow").count() > 10
        assert not scrolls_sideways(page)


def test_the_buttons_give_csv_that_a_spreadsheet_does_not_run(browser, made):
    folder, visits = made
    with opened(browser, (folder / "page.html").as_uri()) as page:
        files = []
        for name in "Hours as CSV", "Totals as CSV":
            with page.expect_download() as download:
                page.get_by_text(name).click()
            files.append(Path(download.value.path()).read_bytes())
    assert files[0] == (folder / "hours.csv").read_bytes()
    rows = list(csv.DictReader(files[1].decode("utf-8-sig").splitlines()))
    assert {row["camera"] for row in rows} == {"door", "a/#"}
    assert {row["target"]: int(row["watchers"]) for row in rows if row["camera"] == "door"} == {
        "": sum(bool(visit.attention_s) for visit in visits),
        "<b>x</b>": sum("window" in visit.attention_s for visit in visits),
        "'=1+1": sum("poster" in visit.attention_s for visit in visits),
    }
