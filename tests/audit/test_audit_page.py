import base64
import json
from contextlib import ExitStack
from dataclasses import replace
from urllib.request import urlopen

import cv2
import numpy as np
import pytest
import tomlkit

from browser import (
    BY_TOUCH,
    SMALL_PHONE,
    chromium,
    contrast,
    opened,
    pinch,
    printed_text,
    scrolls_sideways,
    served,
    started,
)
from builders import PATIENT_TOML, output, refusal, write_video
from running import Daemon, HttpCamera, frames_of
from scenegaze.audit.sample import draw_sample
from scenegaze.audit.session import Session
from scenegaze.audit.stored import watch_stored
from scenegaze.config.schema import Config, load_config
from scenegaze.formats.answers import HeadLabel, read_answers, read_head_labels
from scenegaze.formats.audit_result import read_audit_result
from scenegaze.formats.bundle import load_model

TARGET = {"name": "<b>=1+1", "ground": [[0.3, 0.5], [0.7, 0.5]], "range_m": 30}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def config_path(street, tmp_path_factory):
    settings = {"source": str(street / "short.mp4"), "bundle": str(street / "street.gaze")}
    path = tmp_path_factory.mktemp("audit") / "street.toml"
    path.write_text(tomlkit.dumps(settings | {"target": [TARGET]}))
    return path


@pytest.fixture(scope="module")
def short_audit(config_path):
    """Makes sessions of ten heads, two clips and two frames."""
    watched = watch_stored(config := load_config(config_path, {}), 900)
    whole = draw_sample(watched, config, heads=10)
    sample = replace(whole, clips=whole.clips[:2], frames=whole.frames[:2])
    return lambda path: Session(sample, watched, config, path).page()


def audit(folder, *arguments):
    return started("audit", *arguments, cwd=folder)


def ask(url, sent=None):
    with urlopen(url, sent and json.dumps(sent).encode()) as response:
        return json.load(response)


def ready(page, number=None):
    page.wait_for_selector(f"#count:text-is('{number} of 14')" if number else "#result")
    page.wait_for_selector("main[aria-busy=false]")


def at(page, selector, x, y):
    box = page.locator(selector).bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def answer_heads(url):
    for question in ask(url + "progress")["questions"]:
        if question["kind"] == "head" and not question["answered"]:
            ask(url + "answer", {"question": question["id"], "yaw_deg": 10})


def test_by_mouse_with_a_break_to_the_printed_result(browser, short_audit, tmp_path):
    path = tmp_path / "a.csv"
    with served(short_audit(path)) as url, opened(browser, url) as page:
        ready(page, 1)
        page.mouse.dblclick(*at(page, "#dial", 0.9, 0.5))
        ready(page, 2)
        page.mouse.click(*at(page, "#dial", 0.5, 0.9))
        ready(page, 3)
        page.click("#back")
        ready(page, 2)
        page.mouse.click(*at(page, "#dial", 0.2, 0.2))
        ready(page, 3)
    assert [head.yaw_deg for head in read_head_labels(path)] == pytest.approx([90, -135], abs=1)
    with served(short_audit(path)) as url, opened(browser, url, color_scheme="dark") as page:
        ready(page, 3)
        answer_heads(url)
        page.reload()
        ready(page, 11)
        assert page.inner_text("#clip h2") == "Did this person look at “<b>=1+1”?"
        page.wait_for_function("() => document.getElementById('time').value > 1")
        page.click("[name=yes]")
        ready(page, 12)
        page.click("[name=no]")
        ready(page, 13)
        page.mouse.click(*at(page, "#frame .found >> nth=0", 0.5, 0.5))
        for x in 0.1, 0.2, 0.3, 0.2:
            page.mouse.click(*at(page, "#frame svg", x, 0.03))
        assert page.inner_text("[name=done]") == "Done: 2 missed, 1 on nobody"
        page.click("[name=done]")
        ready(page, 14)
        page.click("#frame [name=skip]")
        ready(page)
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 25, 28)"
        assert all(contrast(page, text) > 4.5 for text in ("#result .note", "#result b", "#back"))
        printed = printed_text(page)
    result = read_audit_result(path)
    assert (result.answered, result.direction_error_deg.answers, result.found.answers) == (
        14,
        10,
        1,
    )
    assert f"{result.direction_error_deg.value:.0f}° between" in printed and "Print" not in printed
    rows = [(a.looked, a.missed, a.not_people) for a in read_answers(path)[10:]]
    assert rows == [(True, None, None), (False, None, None), (None, 2, 1), (None, None, None)]


def test_by_keys(browser, short_audit, tmp_path):
    def press(number, *keys):
        ready(page, number)
        for key in keys:
            page.keyboard.press(key)

    with served(short_audit(path := tmp_path / "a.csv")) as url, opened(browser, url) as page:
        press(1, "ArrowUp", "ArrowRight", "Enter")
        press(2, "3")
        press(3, "s")
        ready(page, 4)
        answer_heads(url)
        page.reload()
        press(11, "y")
        press(12, "Backspace")
        press(11, "Space", "ArrowLeft", "n")
        press(12, "s")
        press(13, *["ArrowUp"] * 25, "Space", "Enter")
        ready(page, 14)
    answers = read_answers(path)
    assert [answer.yaw_deg for answer in answers[:3]] == [-165, 45, None]
    assert (answers[10].looked, answers[11].looked, answers[12].missed) == (False, None, 1)


def test_by_touch_on_a_small_phone(browser, short_audit, tmp_path):
    def fits(selector):
        box = page.locator(selector).bounding_box()
        return box["y"] + box["height"] <= SMALL_PHONE["height"] and not scrolls_sideways(page)

    with served(short_audit(path := tmp_path / "a.csv")) as url:
        with opened(browser, url, SMALL_PHONE, **BY_TOUCH) as page:
            ready(page, 1)
            assert fits("#head [name=skip]")
            page.touchscreen.tap(*at(page, "#dial", 0.1, 0.5))
            ready(page, 2)
            pinch(page, *at(page, "#dial", 0.3, 0.7))
            page.wait_for_function("() => visualViewport.scale > 1.2")
            assert [answer.yaw_deg for answer in read_answers(path)] == pytest.approx([-90], abs=1)
        answer_heads(url)
        with opened(browser, url, SMALL_PHONE, **BY_TOUCH) as page:
            for number in 11, 12:
                ready(page, number)
                assert fits("[name=no]")
                page.tap("[name=no]")
            ready(page, 13)
            page.touchscreen.tap(*at(page, "#frame svg", 0.5, 0.05))
            pinch(page, *at(page, "#frame svg", 0.3, 0.5))
            page.wait_for_function("() => visualViewport.scale > 1.2")
            assert page.inner_text("[name=done]") == "Done: 1 missed" and fits("[name=done]")


def test_the_command_hides_its_answers_stores_no_pixels_and_resumes(config_path, street, tmp_path):
    with audit(tmp_path, street / "short.mp4", "--config", config_path, "--heads", 12) as url:
        questions = ask(url + "progress")["questions"]
        assert {question["kind"] for question in questions} == {"head", "clip", "frame"}
        told = json.dumps(
            [questions, *(ask(url + "question", {"question": q["id"]}) for q in questions)]
        )
        assert not any(f'"{key}"' in told for key in ("yaw_deg", "counted", "attention_s"))
        answer_heads(url)
    assert sorted(p.name for p in tmp_path.iterdir()) == ["short.audit.csv", "short.audit.json"]
    labels = read_head_labels(answers := tmp_path / "short.audit.csv")
    frames = {r["frame"]: r["people"] for r in output("--config", config_path) if "people" in r}
    errors = [
        abs((person["yaw_deg"] - 10 + 180) % 360 - 180)
        for label in labels
        for person in frames[label.frame]
        if abs(person["head"][0] + person["head"][2] / 2 - label.x) < 0.1
    ]
    assert read_audit_result(answers).direction_error_deg.value == pytest.approx(
        np.mean(errors), 1e-4
    )

    bundle = load_model(street / "street.gaze")
    taught = replace(bundle.training, labels=(labels[0].key,))
    replace(bundle, training=taught).save(tmp_path / "taught.gaze")
    with audit(tmp_path, "--config", config_path, "--bundle", "taught.gaze", "--heads", 12) as url:
        again = {q["id"]: q["answered"] for q in ask(url + "progress")["questions"]}
    assert questions[0]["id"] not in again and 0 < sum(again.values()) < 12


def test_stretches_of_a_long_video_keep_their_frame_numbers(tmp_path):
    def numbered(k):
        picture = np.full((120, 160, 3), (90, 120, 150), np.uint8)
        picture[:20] = np.repeat([255 * (k >> bit & 1) for bit in range(10)], 16)[:, None]
        return picture

    video = write_video(tmp_path / "long.mp4", map(numbered, range(1000)), fps=1)
    watched = watch_stored(Config(source=str(video)), 180, [HeadLabel(None, 0, 1, 1, 0)])
    assert len(watched.stretches) == 2 and 150 < watched.seconds < 180
    shown = watched.frames[::9]
    for record, picture in zip(shown, watched.pictures(shown), strict=True):
        assert (
            sum(int(picture[10, 16 * bit + 8, 1] > 127) << bit for bit in range(10)) == record.frame
        )


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_clip_of_a_camera_stays_in_memory(street, tmp_path, has_daemon):
    (folder := tmp_path / "empty").mkdir()
    with HttpCamera(frames_of(street / "short.mp4")) as camera, ExitStack() as stack:
        (path := tmp_path / "door.toml").write_text(
            f'{PATIENT_TOML}source = "{camera.url}"\n'
            'state_dir = "state"\n[events]\nreserve_mb = 0\n'
        )
        if has_daemon:
            stack.enter_context(Daemon(path)).reaches("ok")
        assert "--clip 180" in refusal("audit", "--config", path)
        with audit(folder, "--config", path, "--clip", 2) as url:
            last = {"question": ask(url + "progress")["questions"][-1]["id"]}
            jpeg = base64.b64decode(ask(url + "question", last)["jpeg"])
            assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1).std() > 10
            assert not list(folder.iterdir()) and (tmp_path / "state").exists() == has_daemon
            ask(url + "answer", last | {"missed": 1, "not_people": 0})
        assert len(camera.logins) == 1
    assert read_audit_result(folder / "camera.audit.csv").found.value < 1


def test_refusals(street, tmp_path):
    video, notes = street / "short.mp4", tmp_path / "notes.csv"
    notes.write_text("mine")
    assert "--force" in refusal("audit", video, "--out", notes) and notes.read_text() == "mine"
    assert "also reads" in refusal("audit", video, "--out", video, "--force")
    assert "--clip is for a camera" in refusal("audit", video, "--clip", 60)
    assert "--heads must be" in refusal("audit", video, "--heads", 10**6)
