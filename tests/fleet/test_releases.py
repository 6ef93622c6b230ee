"""Boards and workstations that are on different releases, and a board that has been upgraded."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import cv2
import msgpack

from builders import argv, command, write_video
from posts import on
from scenegaze.base.envelope import seal
from scenegaze.base.packing import pack, unpack
from scenegaze.fleet import known_answers, messages
from scenegaze.formats import bundle as bundles
from scenegaze.formats.describe import describe
from streams import stored

RELEASED = Path(__file__).parents[1] / "data" / "board"
CURRENT, PREVIOUS = "74984c81c484", "792d1b98885f"


def test_a_released_boards_state_folder_opens_whole(tmp_path):
    """Release 0.2.0 wrote it, in two runs on the simulated street. It is never made again."""
    board = shutil.copytree(RELEASED, tmp_path / "board")
    state, config = board / "state", ("--config", board / "main.toml")
    events = stored(state / "events")

    command("pull", *config, "--out", pulled := tmp_path / "pulled")
    assert stored(pulled / "main/events") == events and len(events) == 22
    assert describe(pulled / "main")["heads"] == 156
    command("report", pulled, "--out", tmp_path / "r.html", "--csv", tmp_path / "r.csv")
    with (tmp_path / "r.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["target"] == "window"]
    assert sum(int(row["impressions"]) for row in rows) == 8

    write_video(board / "street.mp4", [cv2.imread(str(board / "scene.jpg"))] * 40, fps=5)
    said = command("run", *config).stderr
    later = stored(state / "events")
    assert later[:22] == events and {event["bundle"] for event in later[22:]} == {CURRENT}
    assert {event["type"] for event in later[22:]} == {"summary"}, said  # it has not moved
    assert sum(event["observed_s"] for event in later[22:] if not event["target"]) > 6
    for path in (RELEASED / "state/recording").iterdir():
        assert (state / "recording" / path.name).read_bytes() == path.read_bytes()
    (result,) = json.loads(command("rollback", *config, "--json").stdout)
    assert result["bundle"] == PREVIOUS


def ask_agent(*requests):
    """The replies of a real agent, as any msgpack library reads them."""
    sent = b"".join(messages.framed(request) for request in requests)
    out = subprocess.run(argv("agent"), input=sent, capture_output=True, check=True).stdout
    out, replies = out.removeprefix(b"scenegaze agent 1\n"), []
    while out:
        end = 4 + int.from_bytes(out[:4], "little")
        replies += [msgpack.unpackb(out[4:end])] if end > 4 else []
        out = out[end:]
    return replies


def test_a_released_workstations_requests_are_answered_in_its_own_words(post):
    (post.state / "recording").mkdir()
    for name in "000001.rec", "000001.frames":
        (post.state / "recording" / name).write_bytes(b"data")
    requests = {
        "Survey": {"camera": None},
        "Look": {},
        "Report": {},
        "Examine": {},
        "List": {},
        "Read": {"shelf": "recording", "name": "000001.rec", "offset": 0, "mark": b""},
        "OfALaterRelease": {},
    }
    sent = ({"type": tag, "config": str(post.config), **more} for tag, more in requests.items())
    replies = dict(zip(requests, ask_agent(*map(msgpack.packb, sent)), strict=True))
    assert "upgrade scenegaze" in replies.pop("OfALaterRelease")["error"]
    value = {tag: reply["value"] for tag, reply in replies.items()}
    assert value["Survey"] == [{"config": str(post.config), "name": "door"}]
    assert value["Look"].keys() >= {"name", "present", "known"}
    assert "not running" in value["Report"]["message"] and value["Examine"]["checks"]
    (file,) = value["List"]["files"]  # it would refuse the .frames file, and with it the pull
    assert (file["shelf"], file["name"], len(file["mark"])) == ("recording", "000001.rec", 16)
    assert value["Read"]["data"] == b"data"


def test_a_released_boards_listing_is_understood():
    file = {"shelf": "events", "name": "a.jsonl", "size": 1, "mark": b"x", "unzipped_size": 0}
    listing = unpack(msgpack.packb({"origin": "0" * 32, "files": [file]}), messages.Listing)
    assert (listing.revision, listing.files) == (1, [messages.File("events", "a.jsonl", 1, b"x")])


def test_a_bundle_of_a_later_version_is_refused_and_the_camera_runs_on(live, bundle):
    running, later = bundle(), bundle()
    on(live, "push", running.path)
    answers = known_answers.answer(bundles.Bundle.load(later.path))
    seal(later.path, bundles.FORMAT, bundles.VERSION + 1, pack({"unknown": 1}))
    (reply,) = ask_agent(pack(messages.Install(str(live.config), later.path.read_bytes(), answers)))
    assert f"version {bundles.VERSION + 1} bundle" in reply["error"]
    assert "upgrade scenegaze" in reply["error"]
    assert live.bundles() == {"gaze": running.id}
    assert live.daemon.fresh_frame()["bundle"] == running.id
