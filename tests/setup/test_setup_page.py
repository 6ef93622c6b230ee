import http.client
import json
import os
import socket
import subprocess
from contextlib import closing, suppress
from urllib.parse import urlsplit

import numpy as np
import pytest

from browser import PHONE, chromium, opened, scrolls_sideways, started
from builders import PATIENT_TOML, free_port, refusal, wait_for
from running import Daemon, HttpCamera, frames_of
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import load_config
from scenegaze.geometry.camera import Camera
from scenegaze.setup import session
from scenegaze.setup.config_file import ConfigFile
from scenegaze.setup.floor_grid import floor_grid
from scenegaze_trainer.simulate import Street
from setup_page import at, close_to, drag, draw, name, save
from sshd import sshd

WINDOW = (
    '# by the door\n[[target]]\nname = "window"  # the big one\nground = [[0.3, 0.5], [0.5, 0.5]]\n'
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    Street(2, 8, size=(640, 360)).write(path := tmp_path_factory.mktemp("setup") / "street.mp4")
    return path


def setup(*arguments, **options):
    return started("setup", *arguments, **options)


def ask(url, body=None, **headers):
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", parts.path, body, named)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_from_a_video_alone_to_a_config(browser, video, tmp_path):
    path, square = tmp_path / "new.toml", [(0.6, 0.6), (0.9, 0.6), (0.9, 0.9), (0.6, 0.9)]
    with setup(video, "--config", path) as url, opened(browser, url) as page:
        page.wait_for_function("() => document.querySelector('#grid polyline') !== null")
        page.wait_for_selector(".cone[points*=',']", state="attached")
        page.check("#pause")
        page.wait_for_function("() => document.getElementById('picture').naturalWidth === 640")
        draw(page, "target", (0.2, 0.4), (0.4, 0.4), (0.3, 0.6))
        name(page, "<b>x</b>")
        draw(page, "target", (0.1, 0.8), (0.2, 0.9))
        page.click("#finish")
        name(page, "=1+1")
        draw(page, "zone", *square, square[0])
        name(page, "a/#")
        page.check("[name=staff]")
        draw(page, "mask", (0.6, 0.1), (0.8, 0.1), (0.7, 0.3))
        page.keyboard.press("Enter")
        draw(page, "mask", (0.1, 0.1), (0.2, 0.1))
        page.keyboard.press("Escape")
        assert not path.exists()
        save(page)
        config = load_config(path, {})
        assert config.source == str(video)
        assert [shape.name for shape in config.target + config.zone] == ["<b>x</b>", "=1+1", "a/#"]
        first, second = config.target
        assert [*first.ground, first.front] == close_to([(0.2, 0.4), (0.4, 0.4), (0.3, 0.6)])
        assert second.front is None and len(config.mask) == 1
        assert config.zone[0].staff and config.zone[0].polygon == close_to(square)
        labels = page.locator("#shapes text").all_text_contents()
        assert labels == ["mask 1", "a/# (staff)", "<b>x</b>", "=1+1"]

        page.mouse.click(*at(page, 0.7, 0.7))
        drag(page, square[2], (0.95, 0.95))
        drag(page, (0.75, 0.6), (0.75, 0.5))
        page.mouse.click(*at(page, *square[3]), button="right")
        page.uncheck("[name=staff]")
        drag(page, (0.25, 0.4), (0.35, 0.45))
        page.select_option(".selected [name=zone]", label="those in a/#")
        for text in "", "queue":  # a zone that is nameless on the way keeps its own targets
            page.fill("#zone-list [name=name]", text)
            page.keyboard.press("Enter")
        page.mouse.click(*at(page, 0.7, 0.15))
        page.keyboard.press("Delete")
        page.click("#target-list li:last-child [name=delete]")
        page.click("#undo")
        save(page)
    config = load_config(path, {})
    assert config.zone[0].polygon == close_to([square[0], (0.75, 0.5), square[1], (0.95, 0.95)])
    first = config.target[0]
    assert [*first.ground, first.front] == close_to([(0.3, 0.45), (0.5, 0.45), (0.4, 0.65)])
    assert (first.zone, config.target[1], config.mask) == ("queue", second, ())
    assert list(tmp_path.iterdir()) == [path]


def test_a_refusal_keeps_the_drawing_on_a_phone(browser, video, tmp_path):
    (path := tmp_path / "shop.toml").write_text(text := f'source = "{video}"\n{WINDOW}')
    with setup("--config", path) as url, opened(browser, url, PHONE, has_touch=True) as page:
        page.check("#pause")
        page.click("[data-draw=target]")
        for point in (0.2, 0.8), (0.6, 0.8), (0.4, 0.95):
            page.touchscreen.tap(*at(page, *point))
        page.tap("#settings")
        page.fill(".selected [name=name]", "window")
        page.click("#save")
        page.wait_for_selector("#refusal:has-text('two targets are named')")
        page.fill("#target-list li:last-child [name=name]", "poster")
        path.write_text(theirs := text.replace('"window"', '"shelf"'))
        page.click("#save")
        page.wait_for_selector("#refusal:has-text('edited meanwhile')")
        assert path.read_text() == theirs and not scrolls_sideways(page)
        assert page.locator("#shapes text").all_text_contents() == ["window", "poster"]
        page.click("#reload")
        page.wait_for_selector("#shapes text:text-is('shelf')")
        save(page)
    assert [target.name for target in load_config(path, {}).target] == ["shelf", "poster"]


def test_the_installed_daemon_gives_the_picture_applies_and_confirms(browser, video, tmp_path):
    with HttpCamera(frames_of(video)) as camera:
        source = camera.url.replace("//", "//admin:hunter2@")
        (path := tmp_path / "door.toml").write_text(
            f'timeouts = {{connect_s = 90, frame_s = 8}}\nsource = "{source}"\n'
            f'state_dir = "state"\n[events]\nreserve_mb = 0\n{WINDOW}'
        )
        installed = os.environ | {"SCENEGAZE_CONFIG": str(tmp_path)}
        with Daemon(path) as daemon:
            daemon.reaches("ok")
            with setup(env=installed) as url, opened(browser, url) as page:
                page.wait_for_selector("#state.live")
                page.check("#pause")
                page.wait_for_selector("#state:text-is('Paused')")
                drag(page, (0.4, 0.5), (0.4, 0.7))
                save(page, "Saved, and in use")
                assert daemon.control.status().config_revision == load_config(path, {}).revision
                assert WINDOW.partition("ground")[0] in path.read_text()
                assert len(camera.logins) == 1 and page.is_hidden("#confirm")

                daemon.until(lambda: daemon.control.status().view)
                camera.change = lambda frame: np.roll(frame, (40, 90), (0, 1))
                daemon.reaches("moved")
                page.uncheck("#pause")
                page.wait_for_selector("#confirm")
                drag(page, (0.4, 0.7), (0.5, 0.7))
                page.click("#confirm")
                page.wait_for_selector("#refusal:has-text('Save or undo your changes first')")
                assert daemon.control.status().state == "moved"
                save(page, "Saved, and in use")
                page.click("#confirm")
                page.wait_for_selector("#trouble", state="hidden")
                daemon.until(lambda: daemon.control.status().state == "ok")

                camera.__exit__()
                page.wait_for_selector("#trouble:has-text('no picture')")
                told = [ask(url + part)[1] for part in ("drawing", "picture", "grid")]
                assert "hunter2" not in page.content() + "".join(told)


def test_a_preview_sends_nothing_and_gives_way_to_a_daemon(video, tmp_path):
    with HttpCamera(frames_of(video)) as camera:
        (path := tmp_path / "door.toml").write_text(
            f'source = "{camera.url}"\nstate_dir = "state"\nbundle = "later.gaze"\n'
            '[files]\nfolder = "out"\n[record]\nenabled = true\n[events]\nreserve_mb = 0\n'
        )
        with setup("--config", path) as url:

            def from_daemon():
                return json.loads(ask(url + "picture")[1]).get("daemon")

            wait_for(lambda: from_daemon() is False)
            assert list(tmp_path.iterdir()) == [path]
            path.write_text(path.read_text().replace('bundle = "later.gaze"', ""))
            with Daemon(path):
                wait_for(from_daemon)
            wait_for(lambda: from_daemon() is False)


def test_a_camera_that_nobody_watches_is_let_go(video, tmp_path):
    with HttpCamera(frames_of(video)) as camera:
        (tmp_path / "door.toml").write_text(PATIENT_TOML)
        file = ConfigFile(tmp_path / "door.toml", camera.url)
        with closing(session.Session(file, camera.url, None, unwatched_s=0)) as watched:
            wait_for(lambda: camera.logins)
            watched.rest()
            with suppress(ScenegazeError):  # its first frame may be late
                watched.picture()
            wait_for(lambda: len(camera.logins) == 2)


def test_only_its_own_page_is_answered(video, tmp_path):
    (path := tmp_path / "shop.toml").write_text(text := f'source = "{video}"\n{WINDOW}')
    with setup("--config", path) as url:
        own = urlsplit(url)
        drawing = json.loads(ask(url + "drawing")[1])["drawing"]
        emptied = json.dumps(drawing | {"target": []})
        for headers in [
            {"Origin": "http://example.test"},
            {"Origin": "null"},
            {"Origin": f"http://127.0.0.1:{own.port + 1}"},
            {"Sec_Fetch_Site": "cross-site"},
            {"Host": f"example.test:{own.port}", "Origin": f"http://example.test:{own.port}"},
            {"Host": f"localhost.example.test:{own.port}"},
        ]:
            assert ask(url + "picture", **headers)[0] == 403
            assert ask(url + "drawing", emptied, **headers)[0] == 403
        for wrong in "/", "/picture", f"/{'0' * 24}/picture":
            assert ask(f"http://{own.netloc}{wrong}")[0] == 403
        assert ask(url + "../shop.toml")[0] == ask(url + "server.py")[0] == 404
        assert ask(url + "drawing", "{")[0] == ask(url + "drawing", "[]")[0] == 422
        assert path.read_text() == text
        with pytest.raises(OSError):
            socket.create_connection(("127.0.0.2", own.port), 2)


def test_it_works_through_a_tunnel_from_another_port(browser, video, tmp_path):
    (path := tmp_path / "shop.toml").write_text(f'source = "{video}"\n{WINDOW}')
    with setup("--config", path) as url, sshd() as server:
        server.add_host("board")
        own, port = urlsplit(url), free_port()
        command = ["ssh", "-F", server.config, "-L", f"{port}:{own.netloc}", "board", "echo; cat"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tunnel:
            assert tunnel.stdout.readline()
            with opened(browser, f"http://localhost:{port}{own.path}") as page:
                page.wait_for_selector("#picture")
                page.click("[name=delete]")
                save(page)
            tunnel.terminate()
    assert path.read_text() == f'source = "{video}"\n# by the door\n'


def test_refusals(video, tmp_path):
    (path := tmp_path / "shop.toml").write_text(WINDOW)
    assert "names no source" in refusal("setup", "--config", path)
    assert "name a video" in refusal("setup", "--config", tmp_path / "new.toml")
    assert "add --config" in refusal("setup", video)
    assert "is not a file" in refusal("setup", tmp_path / "absent.mp4", "--config", path)
    with socket.create_server(("127.0.0.1", port := free_port())):
        assert "another --port" in refusal("setup", video, "--config", path, "--port", port)


@pytest.mark.parametrize(
    "camera",
    [Camera(5, 19, 48), Camera(2.6, 40, 105, 5, -0.3), Camera(1.5, 0, 60), Camera(30, 60, 90)],
)
def test_the_grids_lines_lie_on_whole_squares(camera):
    step_m, lines = floor_grid(camera, size := (1280, 720))
    assert 8 < len(lines) < 200
    for line in lines:
        squares = camera.floor(np.multiply(line, size), size) / step_m
        assert np.abs(squares - squares[0].round()).max(0).min() < 0.05
    assert floor_grid(Camera(3, -20, 20), size)[1] == []
