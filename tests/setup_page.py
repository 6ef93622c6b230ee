"""Works the setup page as a user does. Points are fractions of the picture."""

import numpy as np
import pytest


def at(page, x, y):
    box = page.locator("#canvas").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def draw(page, kind, *points):
    page.click(f"[data-draw={kind}]")
    for point in points:
        page.mouse.click(*at(page, *point))


def drag(page, start, end):
    page.mouse.move(*at(page, *start))
    page.mouse.down()
    page.mouse.move(*at(page, *end), steps=3)
    page.mouse.up()


def name(page, text):
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def save(page, said="Saved"):
    page.click("#save")
    page.wait_for_selector(f"#saved:text-is('{said}'), #refusal:visible")
    assert page.is_hidden("#refusal"), page.inner_text("#refusal")


def close_to(points, within=0.004):
    return pytest.approx(np.array(points), abs=within)
