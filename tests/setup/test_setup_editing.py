"""The setup page never changes or loses what the user did not mean it to."""

from contextlib import closing, contextmanager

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
    served,
    touch,
    touch_drag,
)
from builders import free_port, write_video
from scenegaze.config.schema import load_config
from scenegaze.setup.config_file import ConfigFile
from scenegaze.setup.session import Session
from setup_page import at, close_to, drag, draw, name, save

SHAPES = """\
[[target]]
name = "window"
ground = [[0.1, 0.3], [0.4, 0.3]]
front = [0.3, 0.1]
range_m = 12
zone = "aisle"

[[target]]
name = "shelf"
ground = [[0.1, 0.5], [0.4, 0.5]]

[[target]]
name = "poster"
ground = [[0.1, 0.7], [0.4, 0.7]]

[[target]]
name = "sign"
ground = [[0.1, 0.9], [0.4, 0.9]]

[[zone]]
name = "aisle"
polygon = [
  [0.50, 0.10],  # door
  # along the wall
  [0.90, 0.10],  # pillar
  [0.90, 0.50],  # till
  [0.50, 0.50],  # stairs
]

[[zone]]
name = "queue"
polygon = [[0.5, 0.8], [0.6, 0.8], [0.6, 0.9]]
"""
LINE = "ground = [[0.7, 0.7], [0.9, 0.7]]\n\n[[target]]"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def path(tmp_path):
    write_video(tmp_path / "wall.mp4", [np.full((240, 320, 3), (90, 120, 150), np.uint8)] * 3)
    (path := tmp_path / "shop.toml").write_text(f'source = "wall.mp4"\n\n{SHAPES}')
    return path


@contextmanager
def running(path, port=0):
    with (
        closing(Session(ConfigFile(path), None, None)) as session,
        served(session.page(), port) as url,
    ):
        yield url


@contextmanager
def editing(browser, path, viewport=DESKTOP, **options):
    with running(path) as url, opened(browser, url, viewport, **options) as page:
        page.wait_for_selector("[data-draw=zone]:enabled")
        page.evaluate("document.getElementById('pause').checked = true")
        yield page


def tap(page, *points):
    for point in points:
        page.touchscreen.tap(*at(page, *point))


def item(page, kind, number):
    """Opens a shape's entry in the list."""
    entry = page.locator(f"#{kind}-list li").nth(number)
    entry.locator("[name=name]").focus()
    return entry


def refused(page, words):
    page.click("#save")
    page.wait_for_selector(f"#refusal:has-text('{words}')")
    box = page.locator("#refusal").bounding_box()
    assert 0 <= box["y"] <= page.viewport_size["height"] - box["height"] + 1


def test_fingers_draw_drag_and_remove_a_corner(browser, path):
    with editing(browser, path, SMALL_PHONE, **BY_TOUCH) as page:
        page.tap("[data-draw=target]")
        tap(page, (0.7, 0.6), (0.95, 0.6), (0.83, 0.68))
        assert page.evaluate("scrollY") == 0 and not scrolls_sideways(page)
        page.tap("[data-draw=mask]")
        tap(page, (0.7, 0.75), (0.95, 0.75), (0.95, 0.95), (0.74, 0.79))  # near enough to close it
        tap(page, (0.7, 0.3), (0.93, 0.13))
        page.tap("#remove-corner")
        touch_drag(page, at(page, 0.92, 0.52), at(page, 0.82, 0.52))
        save(page)
    config = load_config(path, {})
    assert len(config.target) == 5 and config.target[4].front == close_to((0.83, 0.68), 0.01)
    assert len(config.mask[0].polygon) == 3
    corners = "  [0.50, 0.10],  # door\n  # along the wall\n  [0.8, 0.50],  # till\n  [0.50, 0.50],"
    assert corners in path.read_text()


def test_a_pinch_only_zooms_and_a_swipe_only_scrolls(browser, path):
    with editing(browser, path, SMALL_PHONE, **BY_TOUCH) as page:
        touch_drag(page, at(page, 0.25, 0.7), at(page, 0.25, 0.4))
        page.wait_for_function("() => scrollY > 0")
        assert page.is_disabled("#undo")
    with editing(browser, path, SMALL_PHONE, **BY_TOUCH) as page:
        tap(page, (0.25, 0.5))
        x, y = at(page, 0.4, 0.5)
        touch(page, [(x, y)], [(x + 25, y)], [(x + 40, y)], [(x + 40, y), (x + 90, y)])
        pinch(page, *at(page, 0.25, 0.5))
        page.wait_for_function("() => visualViewport.scale > 1.2")
        page.locator("[data-draw=zone]").press("Enter")
        pinch(page, x, y)
        assert page.is_disabled("#save") and not page.locator("#shapes .handle").count()


def test_a_target_keeps_its_zone_whatever_the_zone_goes_through(browser, path):
    with editing(browser, path, SMALL_PHONE) as page:
        aisle = item(page, "zone", 0)
        aisle.locator("[name=name]").fill("queue")
        refused(page, "two zones are named")
        item(page, "zone", 0).locator("[name=name]").fill("lane")
        aisle.locator("[name=staff]").check()
        refused(page, "cannot be the audience of “window”")
        item(page, "zone", 0).locator("[name=staff]").uncheck()
        save(page)
        assert load_config(path, {}).target[0].zone == "lane"
        item(page, "zone", 0).locator("[name=delete]").click()
        page.wait_for_selector("#notice:has-text('audience of “window” is now everyone')")
        page.click("#undo")
        assert page.is_disabled("#save")


def test_undo_redo_and_save_while_drawing(browser, path):
    corners = [(0.7, 0.6), (0.9, 0.6), (0.9, 0.9)]
    with editing(browser, path) as page:
        drag(page, (0.25, 0.5), (0.25, 0.6))
        draw(page, "mask", *corners, (0.8, 0.95))
        refused(page, "first finish the shape")
        for button in "undo", "undo", "redo", "finish", "undo", "redo":
            page.click(f"#{button}")
        save(page)
    config = load_config(path, {})
    assert config.mask[0].polygon == close_to(corners)
    assert config.target[1].ground == close_to([(0.1, 0.6), (0.4, 0.6)])


def test_a_double_click_deletes_one_shape(browser, path):
    with editing(browser, path) as page:
        page.locator("#target-list [name=delete]").nth(1).dblclick()
        save(page)
    assert [target.name for target in load_config(path, {}).target] == ["window", "poster", "sign"]


def test_fields_keep_their_values_and_are_named_in_refusals(browser, path):
    with editing(browser, path) as page:
        window = item(page, "target", 0)
        window.locator("[name=front]").uncheck()
        window.locator("[name=front]").check()
        assert page.is_disabled("#save")
        for key in "End", "Backspace", "Backspace":
            window.locator("[name=range_m]").press(key)
        refused(page, "“Seen from up to” must be from 0.5 to 100 m")
        name(page, "6")
        drag(page, (0.3, 0.1), (0.3, 0.3))
        refused(page, "its front is in line with its line")
        page.click("#undo")
        save(page)
    assert path.read_text().endswith(SHAPES.replace("12", "6.0"))


def test_a_screen_at_the_camera_is_added_and_edited(browser, path):
    with editing(browser, path) as page:
        page.click("#add-screen")
        name(page, "kiosk")
        page.fill(".selected [name=width_m]", "1.2")
        save(page)
        assert (
            'name = "kiosk"\nrange_m = 4.0\nat_camera = true\nwidth_m = 1.2\n' in path.read_text()
        )
        item(page, "target", 4).locator("[name=up_m]").fill("-0.4")
        save(page)
    assert load_config(path, {}).target[4].offset_m == (0, -0.4)


def test_a_reload_shows_the_calibration_that_was_typed_meanwhile(browser, path):
    with editing(browser, path) as page:
        path.write_text(path.read_text() + "[camera]\nheight_m = 7.5\n")
        page.reload()
        page.wait_for_selector("#calibration:has-text('7.5 m up')")


def test_unsaved_work_outlives_a_restart_and_joins_the_files_changes(browser, path):
    with browser.new_context(viewport=DESKTOP) as context:
        page, port = context.new_page(), free_port()
        page.on("dialog", lambda dialog: dialog.accept())
        with running(path, port) as url:
            page.goto(url)
            page.wait_for_selector("[data-draw=zone]:enabled")
            drag(page, (0.25, 0.5), (0.25, 0.6))
            item(page, "target", 2).locator("[name=delete]").click()
        refused(page, "keeps your unsaved changes")
        theirs = path.read_text().replace('"shelf"', '"rack"').replace("aisle", "lane")
        path.write_text(theirs.replace("[[target]]", '[[target]]\nname = "new"\n' + LINE, 1))
        with running(path, port) as url:
            page.goto(url)
            page.wait_for_selector("#notice:has-text('unsaved changes')")
            save(page)
    targets = load_config(path, {}).target
    assert [target.name for target in targets] == ["new", "window", "rack", "sign"]
    assert targets[1].zone == "lane" and targets[2].ground == close_to([(0.1, 0.6), (0.4, 0.6)])


def test_the_keyboard_alone_draws_moves_and_saves(browser, path):
    with editing(browser, path) as page:
        page.focus("[data-draw=mask]")
        for key in "Enter Space ArrowRight Space ArrowDown Space Enter".split():  # noqa: SIM905
            page.keyboard.press(key)
        name(page, "mirror")
        for key in "ArrowLeft", "Space", "Shift+ArrowUp", "Control+s":
            page.keyboard.press(key)
        page.wait_for_selector("#saved:text-is('Saved')")
    (mask,) = load_config(path, {}).mask
    assert (mask.name, mask.polygon) == ("mirror", ((0.48, 0.496), (0.5, 0.5), (0.5, 0.52)))


def test_dark_mode_and_print(browser, path):
    with editing(browser, path, color_scheme="dark") as page:
        page.locator("#zone-list [name=delete]").first.click()
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 25, 28)"
        for text in "#calibration", "#save", "#state", "#notice span", "[name=name]", "h1 span":
            assert contrast(page, text) > 4.5, text
        printed = printed_text(page)
    assert all(words in printed for words in ("window", "queue", "Seen from up to", "12"))
    assert "Undo" not in printed and "+ Target" not in printed
