import gzip
import os
import shutil
from pathlib import Path

import pytest

from builders import refusal
from posts import Post, fleet, on
from scenegaze.base.errors import ScenegazeError
from scenegaze.fleet import messages
from scenegaze.fleet.board import stored_files
from scenegaze.fleet.messages import CameraEntry, File, Listing, Piece
from scenegaze.fleet.remote.link import LinkError, LocalLink
from scenegaze.fleet.remote.pull import pull
from scenegaze.formats import recording

RECORDING = Path(__file__).parents[1] / "data/board/state/recording/000001.rec"


def store(post, name, data, mode="ab"):
    path = post.state / ("recording" if name.endswith((".rec", ".frames")) else "events") / name
    path.parent.mkdir(exist_ok=True)
    with path.open(mode) as file:
        file.write(data)
    return path


def files(folder):
    found = (p for p in Path(folder).rglob("*") if p.is_file() and p.name[0] != ".")
    return {path.name: path.read_bytes() for path in found}


class Watched(LocalLink):
    """Counts the bytes of files that cross it. `meddle` may change or spoil each answer."""

    def __init__(self, meddle=lambda request, reply: reply):
        super().__init__()
        self.carried, self._meddle = 0, meddle

    def ask(self, request, kind):
        reply = self._meddle(request, super().ask(request, kind))
        self.carried += len(getattr(reply, "data", b""))
        return reply


@pytest.fixture
def out(tmp_path):
    return tmp_path / "deep/out"


@pytest.fixture
def fetch(post, out, monkeypatch):
    """Pulls in small pieces, and returns how many bytes that carried."""
    monkeypatch.setattr(stored_files, "PIECE_BYTES", 5000)

    def run(*meddle, **options):
        link = Watched(*meddle)
        pull(link, CameraEntry(str(post.config), "door"), out, **options)
        return link.carried

    return run


def test_only_what_is_new_is_copied_and_recordings_are_private(post, out, fetch):
    store(post, "000001.rec", os.urandom(20_000)), store(post, "a.jsonl", b"1\n2")
    store(post, "000002.rec", b""), store(post, ".partial-x", b"x"), store(post, "notes", b"x")
    (post.state / "events/link.jsonl").symlink_to(post.config)
    assert (fetch(), fetch()) == (20_003, 0)
    store(post, "000001.rec", b"more"), store(post, "a.jsonl", b"\n3\n")
    assert (fetch(), fetch()) == (7, 0)
    board = files(post.state)
    assert files(out) == {name: board[name] for name in ("000001.rec", "a.jsonl")}
    assert (out / "door/000001.rec").exists() and (out / "door/events/a.jsonl").exists()
    assert not any(path.stat().st_mode & 0o077 for path in out.rglob("[!.]*"))


def test_an_event_file_that_is_zipped_later_is_not_copied_twice(post, out, fetch):
    lines = b"".join(b"%d\n" % number for number in range(9000))
    store(post, "a.jsonl", lines[:-100]), fetch()
    (post.state / "events/a.jsonl").unlink()
    store(post, "a.jsonl.gz", gzip.compress(lines))
    assert (fetch(), fetch()) == (100, 0)
    assert files(out) == {"a.jsonl": lines}


def test_an_event_file_that_is_zipped_during_the_pull_still_arrives(post, out, fetch):
    opened = store(post, "a.jsonl", b"1\n")

    def close_it(request, reply):
        if opened.exists():
            store(post, "a.jsonl.gz", gzip.compress(b"1\n2\n")), opened.unlink()
        return reply

    fetch(close_it)
    assert gzip.decompress(files(out)["a.jsonl.gz"]) == b"1\n2\n"


def test_nothing_is_lost_when_the_boards_files_shrink_change_or_go(post, out, fetch):
    first, other = os.urandom(20_000), os.urandom(9000)
    path = store(post, "000001.rec", first)
    fetch()
    store(post, path.name, first[:15_000], "wb")  # a power cut
    assert fetch() == 0
    store(post, path.name, other), fetch()
    store(post, path.name, b"more"), fetch()
    assert fetch() == 0
    store(post, path.name, other, "wb"), fetch()  # the folder was emptied
    path.unlink(), fetch()
    assert files(out) == {
        "000001.rec": first,
        "000001~2.rec": first[:15_000] + other + b"more",
        "000001~3.rec": other,
    }


def test_an_interrupted_pull_shows_no_half_file_and_resumes(post, out, fetch):
    data = {"a.jsonl.gz": gzip.compress(os.urandom(18_000)), "000001.rec": os.urandom(18_000)}
    for name in data:
        store(post, name, data[name])
    pieces = []

    def cut_after_each_piece(request, reply):
        if isinstance(reply, Piece):
            pieces.append(request.offset)
            if len(pieces) % 2 == 0:
                raise LinkError("cut")
        return reply

    for _ in range(7):
        with pytest.raises(LinkError):
            fetch(cut_after_each_piece)
        assert files(out).items() <= data.items()
    assert fetch() == 3000
    assert files(out) == data and not any(out.rglob("*.partial"))


def test_frames_are_copied_and_counted_as_recordings_and_either_kind_comes_alone(post, out):
    for name, size in ("000001.rec", 1000), ("000001.frames", 3000), ("a.jsonl", 500):
        store(post, name, bytes(size))
    said = on(post, "pull", "--out", out, "--only", "events")["message"]
    assert said.startswith("0.5 kB of events in") and list(files(out)) == ["a.jsonl"]
    store(post, "a.jsonl", b"more")
    said = on(post, "pull", "--out", out, "--only", "recordings")["message"]
    assert said.startswith("4.0 kB of recording in") and (out / "door/000001.frames").exists()
    assert files(out)["a.jsonl"] == bytes(500)


@pytest.mark.parametrize("whole_folder", [False, True])
def test_what_was_deleted_stays_deleted_unless_it_is_asked_for(post, out, fetch, whole_folder):
    for name in "000001.rec", "000001.frames", "a.jsonl":
        store(post, name, os.urandom(9000))
    store(post, "b.jsonl.gz", gzip.compress(b"1\n")), fetch()
    (post.state / "events/a.jsonl.gz").write_bytes(gzip.compress(files(post.state)["a.jsonl"]))
    (post.state / "events/a.jsonl").unlink()
    if whole_folder:
        shutil.rmtree(out / "door")
    else:
        for path in out.glob("door/**/[!.]*.*"):
            path.unlink()
    assert (fetch(), files(out)) == (0, {})
    store(post, "000002.rec", b"new")
    assert "left out 4 file(s)" in on(post, "pull", "--out", out, "--force")["message"]
    assert files(out) == {"000002.rec": b"new"}
    assert "left out" not in on(post, "pull", "--out", out, "--again")["message"]
    assert files(out).keys() == {
        "000001.rec",
        "000001.frames",
        "000002.rec",
        "a.jsonl.gz",
        "b.jsonl.gz",
    }
    assert fetch() == 0


def test_another_file_by_a_deleted_ones_name_is_copied(post, out, fetch):
    for size in 9000, 9000, 100, 20_000:
        store(post, "000001.rec", data := os.urandom(size), "wb"), fetch()
        assert files(out) == {"000001.rec": data}
        (out / "door/000001.rec").unlink()


def test_deleting_an_older_version_does_not_bring_the_newer_one_twice(post, out, fetch):
    for data in b"first", b"second":
        store(post, "000001.rec", data, "wb"), fetch()
    (out / "door/000001.rec").unlink()
    assert (fetch(), files(out)) == (0, {"000001~2.rec": b"second"})


def times_in(*paths):
    return sorted(t for path in paths for _, chunk in recording.read_chunks(path) for t in chunk.t)


def test_a_recording_that_grows_after_its_copy_was_deleted_gives_only_new_heads(post, out, fetch):
    whole, starts = RECORDING.read_bytes(), [at for at, _ in recording.read_chunks(RECORDING)]
    store(post, "000001.rec", whole[: starts[1] + 100]), fetch()  # in the midst of a write
    deleted = times_in(out / "door/000001.rec")
    (out / "door/000001.rec").unlink()
    store(post, "000001.rec", whole[starts[1] + 100 :]), fetch()
    assert fetch() == 0
    parts = recording.recording_files(out / "door")
    assert all(recording.read_header(path).view.size == (960, 540) for path in parts)
    assert deleted and deleted + times_in(*parts) == times_in(RECORDING)
    fetch(again=True)
    assert files(out) == {"000001.rec": whole}


def test_events_that_follow_a_deleted_copy_all_arrive_once(post, out, fetch):
    lines = b"".join(b"%06d\n" % number for number in range(3000))
    opened = store(post, "a.jsonl", lines[:703])
    fetch(), (out / "door/events/a.jsonl").unlink()
    store(post, "a.jsonl", lines[703:9000]), fetch()
    store(post, "a.jsonl.gz", gzip.compress(lines + b"torn")), opened.unlink(), fetch()
    assert fetch() == 0
    assert b"".join(sorted(files(out).values())) == lines[700:]


def test_a_board_too_old_to_send_the_rest_of_a_deleted_file_says_so(post, out, fetch):
    def released(request, reply):
        assert not isinstance(request, messages.ReadAddition | messages.NotePulled)
        return Listing(reply.origin, reply.files) if isinstance(reply, Listing) else reply

    store(post, "a.jsonl", b"1\n"), fetch(released)
    (out / "door/events/a.jsonl").unlink(), store(post, "a.jsonl", b"2\n")
    result = pull(Watched(released), CameraEntry(str(post.config), "door"), out)
    assert "upgrade the board" in result.message and files(out) == {}
    fetch()
    assert list(files(out).values()) == [b"2\n"]


def test_a_file_in_the_folders_place_needs_force_and_the_config_is_never_replaced(post, tmp_path):
    store(post, "a.jsonl", b"1\n"), (notes := tmp_path / "notes").write_text("mine")
    line = "pull", "--config", post.config, "--out"
    assert "--force" in refusal(*line, notes) and notes.read_text() == "mine"
    assert "also reads" in refusal(*line, post.config, "--force")
    assert on(post, "pull", "--out", notes, "--force")["ok"] and files(notes)


@pytest.mark.parametrize(
    "name", ["../x.rec", "../../x.rec", "{tmp}/x.rec", ".from-0", "x.rec\n", "x.sh", "a/x.rec", ""]
)
def test_a_name_that_is_no_plain_data_files_is_refused(post, out, fetch, tmp_path, name):
    def misname(request, reply):
        reply.files.append(File("recording", name.format(tmp=tmp_path), 1, b""))
        return reply

    with pytest.raises(ScenegazeError, match="no data"):
        fetch(misname)
    assert files(tmp_path / "deep") == {} and not (tmp_path / "x.rec").exists()
    with pytest.raises(ScenegazeError, match="not a file to pull"):
        LocalLink().ask(messages.ReadFile(str(post.config), "recording", name, 0, b""), Piece)


@pytest.mark.parametrize("name", ["..", "../../up", "/", ".", "-rf", "é" * 100, "a\0b"])
def test_any_cameras_name_gives_one_folder_inside(post, out, name):
    store(post, "000001.rec", b"x")
    folder = Path(pull(LocalLink(), CameraEntry(str(post.config), name), out).folder)
    assert list(out.glob("[!.]*")) == [folder] and folder.name[0] not in ".-"
    assert files(folder) == {"000001.rec": b"x"}


def test_a_users_own_folder_is_left_alone_and_a_renamed_one_is_found(post, out):
    store(post, "000001.rec", b"ours")
    (out / "door").mkdir(parents=True)
    (out / "door/000001.rec").write_bytes(b"theirs")
    Path(on(post, "pull", "--out", out)["folder"]).rename(out / "front")
    assert on(post, "pull", "--out", out)["message"] == f"nothing new in {out / 'front'}"
    assert files(out / "door") == {"000001.rec": b"theirs"}


def test_boards_and_installations_are_never_mixed(ssh, tmp_path, out):
    east, west = Post(tmp_path / "east"), Post(tmp_path / "west")
    for host, post in ("east", east), ("east-again", east), ("west", west):
        ssh.add_board(host, post.configs)
    big = os.urandom(messages.PIECE_BYTES + 1000)
    store(east, "000001.rec", big), store(west, "000001.rec", b"west")
    fleet("pull", "east", "west", "-F", ssh.config, "--out", out)
    shutil.rmtree(west.state)
    store(Post(tmp_path / "west"), "000001.rec", b"west, reinstalled")
    store(east, "000001.rec", b"more")
    fleet("pull", "east", "east-again", "west", "-F", ssh.config, "--out", out)
    assert {folder.name: files(folder)["000001.rec"] for folder in out.glob("door*")} == {
        "door@east": big + b"more",
        "door@west": b"west",
        "door@west+2": b"west, reinstalled",
    }
