from io import BytesIO
from itertools import combinations
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np
import pytest

from browser import (
    BY_TOUCH,
    DESKTOP,
    SMALL_PHONE,
    chromium,
    contrast,
    opened,
    pinch,
    printed_text,
    scrolls_sideways,
)
from builders import command
from report_events import shop_events
from reports import changed, csv_rows, shop, text
from scenegaze.base.intervals import wilson
from scenegaze.records import Summary, Visit
from scenegaze.report.report import write_report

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
    lines = text(events).decode().replace("High Street", NAMES[3])
    lines = lines.replace("window", NAMES[0]).replace("poster", NAMES[1])
    (folder / "events.jsonl").write_text(lines)
    flags = "--out", folder / "page.html", "--csv", folder / "hours.csv", "--title", NAMES[0]
    command("report", folder, *flags)
    return folder, [e for e in events if isinstance(e, Visit) and e.camera == "door"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A day of two cameras. The aisle is down for six hours; the door gains a poster at 16:00,
    right beside its window, and a screen on which it sits."""
    folder, day = tmp_path_factory.mktemp("site"), "2027-06-01T{:02}:00:00+01:00"
    rates = {"window": 0.2, "poster": 0.1, "screen": 0}
    door = shop(day.format(0), 16, busy=3, rates={"window": 0.2})
    door += changed(shop(day.format(16), 8, busy=3, seed=1, rates=rates), config_revision="new")
    for event in door:
        if isinstance(event, Summary) and event.target == "poster":
            event.floor_m = (-2.6, 12.3), (-2.4, 12.3)
    aisle = shop(day.format(0), 9, camera="aisle", seed=2)
    aisle += shop(day.format(15), 9, camera="aisle", seed=3)
    (folder / "events.jsonl").write_bytes(text(door + aisle))
    write_report([folder], folder / "page.html", folder / "hours.csv")
    return (folder / "page.html").as_uri(), csv_rows((folder / "hours.csv").read_bytes())


def cells(page):
    page.wait_for_selector(".day")
    return page.locator(".day").first.locator(".cell")


def kinds(cell):
    return cell.evaluate("c => [c, ...c.children].map(e => e.className).join(' ')")


def test_the_chart_tells_downtime_from_night_and_from_an_hour_that_never_was(browser, made):
    folder, visits = made
    with opened(browser, (folder / "page.html").as_uri()) as page:
        page.wait_for_selector(".day")
        page.select_option(".series", f"{NAMES[0]} · door")
        page.select_option(".measure", "Watchers")
        saturday, sunday = (page.locator(".day").nth(k).locator(".cell") for k in (0, 1))

        assert [kinds(saturday.nth(hour)) for hour in (3, 11, 12, 13)] == [
            *("cell unjudged", "cell known", "cell down", "cell down known")
        ]
        assert kinds(sunday.nth(1)) == "cell"
        assert "The clocks went forward on Sun 28 Mar, so there was no 01:00." in page.inner_text(
            ".when"
        )
        watched = [visit.time for visit in visits if "window" in visit.attention_s]
        sunday.nth(12).hover()
        at_noon = sum(time.startswith("2027-03-28T11") for time in watched)
        assert page.inner_text("#tip").startswith("Sun 28 Mar, 12:00\n")
        assert f"Watchers: {at_noon}\n" in page.inner_text("#tip")
        saturday.nth(12).hover()
        assert page.inner_text("#tip") == "Sat 27 Mar, 12:00\nNot observed: 60 min"
        days = [str(sum(day in time for time in watched)) for day in ("03-27", "03-28")]
        assert page.locator(".sum:visible").all_inner_texts() == [*days, "\N{EN DASH}"]
        assert page.inner_text(".gap") == "22 days not observed"


@pytest.mark.parametrize("viewport", [DESKTOP, SMALL_PHONE], ids=["desktop", "phone"])
def test_names_stay_text_and_the_page_fits(browser, made, viewport):
    with opened(browser, (made[0] / "page.html").as_uri(), viewport) as page:
        page.wait_for_selector(".day")
        assert page.title() == page.inner_text("h1") == NAMES[0]
        assert page.inner_text(".site h2") == NAMES[3]
        assert all(name in page.inner_text(".targets") for name in NAMES[:3])
        assert set(page.locator(".key li").all_text_contents()) == set(NAMES[:2])
        assert page.locator("b, img").count() == 0
        assert page.locator(".map .arrow").count() > 10
        assert not scrolls_sideways(page)


def test_the_buttons_give_csv_that_a_spreadsheet_does_not_run(browser, made):
    folder, visits = made
    with opened(browser, (folder / "page.html").as_uri()) as page:
        files = []
        for name in "Hours as CSV", "Totals as CSV", "Excel workbook":
            with page.expect_download() as download:
                page.get_by_text(name).click()
            files.append(Path(download.value.path()).read_bytes())
    assert files[0] == (folder / "hours.csv").read_bytes()
    assert b"<t>=1+1</t>" in ZipFile(BytesIO(files[2])).read("xl/worksheets/sheet2.xml")
    rows = csv_rows(files[1])
    assert {row["camera"] for row in rows} == {"door", "a/#"}
    assert {row["target"]: int(row["watchers"]) for row in rows if row["camera"] == "door"} == {
        "": sum(bool(visit.attention_s) for visit in visits),
        "<b>x</b>": sum("window" in visit.attention_s for visit in visits),
        "'=1+1": sum("poster" in visit.attention_s for visit in visits),
    }


def test_the_chart_opens_on_the_whole_site_and_marks_what_changed(browser, site):
    url, rows = site
    with opened(browser, url) as page:
        hours = cells(page)
        assert page.input_value(".series") == "Whole site"
        assert [kinds(hours.nth(hour)) for hour in (8, 12, 16)] == [
            *("cell known", "cell down known", "cell changed known")
        ]
        both = [row for row in rows if row["hour"] == "16" and not row["target"]]
        rate = wilson(*(sum(int(row[name]) for row in both) for name in ("watchers", "judged")))
        tip = hours.nth(16).get_attribute("data-tip")
        assert f"Conversion: {rate.value:.1%} ({100 * rate.low:.1f} to {rate.high:.1%})" in tip
        assert "door: the targets changed" in tip
        page.select_option(".series", "poster · door")
        assert kinds(hours.nth(12)) == "cell" and "not observed" not in page.inner_text(".legend")
        page.select_option(".series", "screen · door")
        assert "none in any hour" in page.inner_text(".legend")


def test_an_hour_of_few_visits_gets_no_colour_and_does_not_set_the_scale(browser, site):
    url, rows = site
    door = [row for row in rows if row["camera"] == "door" and not row["target"]]
    enough = [float(row["conversion"]) for row in door if int(row["judged"]) >= 30]
    few = [int(row["hour"]) for row in door if 0 < int(row["judged"]) < 30]
    with opened(browser, url) as page:
        hours = cells(page)
        page.select_option(".series", "Any target · door")
        page.select_option(".measure", "Conversion")
        assert {kinds(hours.nth(hour)) for hour in few} == {"cell few"}
        assert "too few visits to tell (" in hours.nth(few[0]).get_attribute("data-tip")
        assert f"0 to {max(enough):.1%} in an hour" in page.inner_text(".legend")


def test_the_keyboard_reaches_every_hour(browser, site):
    with opened(browser, site[0]) as page:
        cells(page)
        page.focus(".measure")
        titles = []
        for key in "Tab", "ArrowRight", "ArrowUp", "ArrowDown", "End", "ArrowLeft", "ArrowDown":
            page.keyboard.press(key)
            titles.append(page.inner_text("#tip").splitlines()[0].removeprefix("Tue 1 Jun, "))
        assert titles == [
            *("00:00", "01:00", "01:00, mean of all days", "01:00", "Tue 1 Jun", "23:00", "23:00")
        ]
        page.keyboard.press("Escape")
        assert page.is_hidden("#tip")
        page.keyboard.press("Shift+Tab")
        assert page.evaluate("document.activeElement.className") == "measure"


def test_a_finger_can_read_an_hour_and_pinch_to_zoom(browser, site):
    with opened(browser, site[0], SMALL_PHONE, **BY_TOUCH) as page:
        cells(page).nth(23).tap()
        assert page.inner_text("#tip").startswith("Tue 1 Jun, 23:00")
        tip = page.locator("#tip").bounding_box()
        assert 0 <= tip["x"] < tip["x"] + tip["width"] <= SMALL_PHONE["width"]
        assert 0 <= tip["y"] < tip["y"] + tip["height"] <= SMALL_PHONE["height"]
        assert not scrolls_sideways(page)
        assert page.locator(".series").bounding_box()["height"] >= 44
        pinch(page, 120, cells(page).nth(12).bounding_box()["y"])
        page.wait_for_function("visualViewport.scale > 1.3")


def test_neighbouring_targets_and_one_at_the_camera_are_legible(browser, site):
    with opened(browser, site[0], SMALL_PHONE) as page:
        door = page.locator(".maps figure").last
        names = door.locator(".key li").all_inner_texts()
        assert names == ["poster", "screen (at the camera)", "window"]
        boxes = [circle.bounding_box() for circle in door.locator("circle").all()]
        assert len(boxes) == 3 and boxes[0]["width"] > 15
        for a, b in combinations(boxes, 2):
            assert np.hypot(a["x"] - b["x"], a["y"] - b["y"]) > 0.95 * a["width"]


@pytest.mark.parametrize("mode", ["light", "dark", "forced dark", "forced colours"])
def test_the_colour_scale_keeps_its_order(browser, site, mode):
    url, rows = site
    options = {"dark": {"color_scheme": "dark"}, "forced colours": {"forced_colors": "active"}}
    with opened(browser, url, **options.get(mode, {})) as page:
        if mode == "forced dark":
            devtools = page.context.new_cdp_session(page)
            devtools.send("Emulation.setAutoDarkModeOverride", {"enabled": True})
        cells(page)
        page.select_option(".series", "Any target · door")
        page.select_option(".measure", "Impressions")
        row = page.locator(".day").first
        picture = cv2.imdecode(np.frombuffer(row.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
        left = row.bounding_box()["x"]
        greys = [picture[10, int(c.bounding_box()["x"] - left) + 5] for c in cells(page).all()]
        ground = int(picture[10, 90])
        assert (ground < 100) == ("dark" in mode)
        assert min(contrast(page, name) for name in ("h2", ".period", ".trust p")) > 4.5
    counts = [int(r["impressions"]) for r in rows if r["camera"] == "door" and not r["target"]]
    strength = np.abs(np.array(greys, int) - ground)[np.argsort(counts)]
    assert (np.diff(strength) >= 0).all() and strength[-1] > strength[0] + 50


def test_print_has_every_camera_and_keeps_captions_with_their_maps(browser, site):
    with opened(browser, site[0], color_scheme="dark") as page:
        cells(page)
        sheets = printed_text(page).split("\f")
        page.emulate_media(media="print")
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(23, 38, 43)"
    paper = " ".join(" ".join(sheets).split())
    assert "aisle: Not observed for 6.0 h, from Tue 1 Jun 09:00 to 15:00." in paper
    for chart in "Whole site", "Any target · aisle", "Any target · door":
        (sheet,) = [sheet for sheet in sheets if f"Attention: {chart}" in sheet]
        assert "in an hour" in sheet.partition(f"Attention: {chart}")[2]
    (maps,) = [sheet for sheet in sheets if "Where they stood" in sheet]
    assert "12 m" in maps and "screen (at the camera)" in maps
    assert "Hours as CSV" not in paper
