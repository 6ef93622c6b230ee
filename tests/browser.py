"""Headless Chromium, for the pages' tests."""

from contextlib import contextmanager

from builders import needs, unavailable

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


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
