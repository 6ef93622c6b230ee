"""Headless Chromium, for the pages' tests."""

import subprocess
import threading
from contextlib import contextmanager

from builders import argv, needs, unavailable
from scenegaze.local_page.server import PageServer

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
SMALL_PHONE = {"width": 375, "height": 553}
BY_TOUCH = {"has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        unavailable("needs playwright")
    expect.set_options(timeout=60_000)
    program = needs("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def opened(browser, url, viewport=DESKTOP, **options):
    """A page that must raise no error, and ask for nothing outside its own address."""
    with browser.new_context(viewport=viewport, **options) as context:
        page, errors, asked = context.new_page(), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        yield page
        assert not errors
        assert all(address.startswith((url, "data:", "blob:")) for address in asked)


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


@contextmanager
def served(page, port=0):
    """The address of a `Page`, served from this process."""
    with PageServer([port]) as server:
        server.show(page)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()


@contextmanager
def started(command, *arguments, **options):
    """The address of a real `scenegaze setup` or `audit`, which must end quietly."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(argv(command, "--port", 0, *arguments), **pipes, **options)
    try:
        url = process.stdout.readline().strip()
        assert url, process.stderr.read()
        yield url
    finally:
        process.terminate()
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "Traceback" not in said and "hunter2" not in said, said


def touch(page, *moments):
    """Each moment lists where the fingers then are. At the end they are lifted."""
    devtools, down = page.context.new_cdp_session(page), 0
    for fingers in moments:
        points = [{"x": x, "y": y, "id": k} for k, (x, y) in enumerate(fingers)]
        kind, down = "touchStart" if len(fingers) > down else "touchMove", len(fingers)
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    devtools.detach()


def touch_drag(page, start, end, steps=6):
    way = [[a + (b - a) * k / steps for a, b in zip(start, end, strict=True)] for k in range(steps)]
    touch(page, *([point] for point in [*way, end]))


def pinch(page, x, y, scale=2):
    """One finger lands at (x, y) and another beside it, and they spread by about `scale`."""
    spreads = [60 * (scale - 1) * k / 6 for k in range(7)]
    touch(page, [(x, y)], *([(x - by, y), (x + 120 + by, y)] for by in spreads))


def printed_text(page):
    command = [needs("pdftotext"), "-layout", "-", "-"]
    return subprocess.run(command, input=page.pdf(), capture_output=True).stdout.decode()


def contrast(page, selector):
    """WCAG's ratio between an element's text and the first background behind it."""
    colours = page.locator(selector).first.evaluate(
        """(element) => {
          const { color } = getComputedStyle(element);
          const ground = () => getComputedStyle(element).backgroundColor;
          while (ground() === "rgba(0, 0, 0, 0)") element = element.parentElement;
          return [color, ground()].map((text) => text.match(/[\\d.]+/g).slice(0, 3).map(Number));
        }"""
    )
    darker, lighter = sorted(
        sum(w * (c / 255) ** 2.2 for w, c in zip((0.2126, 0.7152, 0.0722), rgb, strict=True))
        for rgb in colours
    )
    return (lighter + 0.05) / (darker + 0.05)
