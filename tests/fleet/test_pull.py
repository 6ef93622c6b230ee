import gzip
import os
import shutil
from pathlib import Path

import pytest

from posts import Post, fleet, on
from scenegaze.base.errors import ScenegazeError
from scenegaze.fleet import messages
from scenegaze.fleet.board import stored_files
from scenegaze.fleet.messages import Camera, File, Piece
from scenegaze.fleet.remote.link import LinkError, LocalLink
from scenegaze.fleet.remote.pull import pull


def store(post, name, data, mode="ab"):
    path = post.state / ("recording" if name.endswith(".rec") else "events") / name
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
        self.carried += len(reply.data) if kind is Piece else 0
        return reply


@pytest.fixture
def out(tmp_path):
    return tmp_path / "deep/out"


@pytest.fixture
def fetch(post, out, monkeypatch):
    """Pulls in small pieces, and returns how many bytes that carried."""
    monkeypatch.setattr(stored_files, "PIECE_BYTES", 5000)

    def run(*meddle):
        link = Watched(*meddle)
        pull(link, Camera(str(post.config), "door"), out)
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
        LocalLink().ask(messages.Read(str(post.config), "recording", name, 0, b""), Piece)


@pytest.mark.parametrize("name", ["..", "../../up", "/", ".", "-rf", "é" * 100, "a\0b"])
def test_any_cameras_name_gives_one_folder_inside(post, out, name):
    store(post, "000001.rec", b"x")
    folder = Path(pull(LocalLink(), Camera(str(post.config), name), out).folder)
    assert list(out.iterdir()) == [folder] and folder.name[0] not in ".-"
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
    assert {folder.name: files(folder)["000001.rec"] for folder in out.iterdir()} == {
        "door@east": big + b"more",
        "door@west": b"west",
        "door@west+2": b"west, reinstalled",
    }
