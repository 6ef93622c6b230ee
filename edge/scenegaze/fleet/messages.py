"""What a workstation and a board say to each other: msgpack, each message after its length.

The board speaks first, with GREETING. While it works on a request it sends empty messages, so
that silence means trouble. A request names its camera by the config's path on the board, and is
answered with a `control.Reply`.
"""

import struct
from typing import IO, Annotated, Literal

from msgspec import Meta, Struct

from scenegaze.base.errors import require
from scenegaze.daemon.status import Status
from scenegaze.fleet.known_answers import Answers
from scenegaze.formats import bundle
from scenegaze.view.fingerprint import View
from scenegaze.view.saved import KnownView

GREETING = b"scenegaze agent "
PROTOCOL = b"1\n"
PIECE_BYTES = 4 << 20  # of a file, in one message
_MAX_BYTES = bundle.MAX_BYTES + (8 << 20)
_LENGTH = struct.Struct("<I")

Size = Annotated[int, Meta(ge=0, le=1 << 40)]
Shelf = Literal["events", "recording"]


class Camera(Struct):
    config: str
    name: str


class Sight(Struct):
    """What a bundle must agree with to be this camera's."""

    name: str | None  # if the config gives one
    present: View | None  # if the daemon is running, in enough light
    known: KnownView


class Check(Struct):
    part: str
    verdict: Literal["ok", "note", "mend"]
    message: str


class Result(Struct):
    """How a command went for one camera, or for a board that could not be asked."""

    ok: bool
    message: str
    host: str | None = None
    camera: str | None = None
    bundle: str | None = None
    previous: str | None = None
    folder: str | None = None
    status: Status | None = None
    checks: list[Check] = []


class File(Struct):
    shelf: Shelf
    name: str
    size: Size
    mark: bytes  # see `marks.mark`
    unzipped_size: Size = 0  # of what a .gz file holds


class Listing(Struct):
    origin: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]  # names this installation
    files: list[File]


class Piece(Struct):
    data: bytes = b""  # none if the file has gone or been cut since it was listed
    follows: bool = True  # whether the file begins with what the asker has


class Request(Struct, tag=True):
    config: str


class Survey(Request):
    """Gives a list of Camera. Here `config` may be a folder, or empty for the usual one."""

    camera: str | None


class Look(Request):
    """Gives a Sight."""


class Install(Request):
    bundle: bytes
    answers: Answers


class RollBack(Request):
    pass


class Confirm(Request):
    pass


class Report(Request):
    pass


class Examine(Request):
    pass


class List(Request):
    """Gives a Listing."""


class Read(Request):
    """Gives a Piece. With `unzip`, the offset and the data are of what a .gz file holds."""

    shelf: Shelf
    name: str
    offset: Size
    mark: bytes  # of the asker's copy, which is `offset` long
    unzip: bool = False


AnyRequest = Survey | Look | Install | RollBack | Confirm | Report | Examine | List | Read


def framed(payload: bytes) -> bytes:
    return _LENGTH.pack(len(payload)) + payload


def read_length(stream: IO[bytes]) -> int:
    (length,) = _LENGTH.unpack(read_exactly(stream, _LENGTH.size))
    require(length <= _MAX_BYTES, "a message is too long")
    return length


def read_exactly(stream: IO[bytes], length: int) -> bytes:
    data = stream.read(length)
    if len(data) < length:
        raise EOFError
    return data
