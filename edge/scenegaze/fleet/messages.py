"""What a workstation and a board say to each other: msgpack, each message after its length.

The board speaks first, with GREETING. While it works on a request it sends empty messages, so
that silence means trouble. A request names its camera by the config's path on the board, and is
answered with a `control.Reply`.

Machines of different releases talk as long as PROTOCOL is the same. So a tag or a field keeps its
name on the wire, a new field has a default, and a new request raises REVISION.
"""

import struct
from typing import IO, Annotated, Literal

from msgspec import Meta, Struct

from scenegaze.base.errors import require
from scenegaze.daemon.status import Status
from scenegaze.fleet.known_answers import KnownAnswers
from scenegaze.formats import bundle
from scenegaze.view.bundle_match import CameraFacts
from scenegaze.view.fingerprint import View
from scenegaze.view.saved import KnownView

GREETING = b"scenegaze agent "
PROTOCOL = b"1\n"
REVISION = 2  # adds ReadAddition, NotePulled and .frames files
PIECE_BYTES = 4 << 20  # of a file, in one message
_MAX_BYTES = bundle.MAX_BYTES + (8 << 20)
_LENGTH = struct.Struct("<I")
_WIRE_NAMES = {"kind": "shelf", "digest": "mark"}

Size = Annotated[int, Meta(ge=0, le=1 << 40)]
FileKind = Literal["events", "recording"]


class CameraEntry(Struct):
    config: str
    name: str


class Description(Struct):
    """What a bundle must agree with to be this camera's."""

    name: str | None  # if the config gives one
    present: View | None  # if the daemon is running, in enough light
    known: KnownView

    def facts(self) -> CameraFacts:
        return CameraFacts(self.name, self.present, self.known)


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


class File(Struct, rename=_WIRE_NAMES):
    kind: FileKind
    name: str
    size: Size
    digest: bytes  # its `prefix_digest`
    unzipped_size: Size = 0  # of what a .gz file holds


class Listing(Struct):
    origin: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]  # names this installation
    files: list[File]
    revision: int = 1  # the board's


class Piece(Struct):
    data: bytes = b""  # none if the file has gone or been cut since it was listed
    follows: bool = True  # whether the file begins with what the asker has


class Addition(Struct):
    """Whole lines, or a recording's header and whole chunks: a file that can be read by itself."""

    data: bytes = b""
    size: Size = 0  # how far into the board's file it reaches
    digest: bytes = b""  # of that much
    follows: bool = True  # whether the file begins with what the asker had
    gone: bool = False


class Request(Struct, tag=True):
    config: str


class ListCameras(Request, tag="Survey"):
    """Gives a list of CameraEntry. Here `config` may be a folder, or empty for the usual one."""

    camera: str | None


class Describe(Request, tag="Look"):
    """Gives a Description."""


class Install(Request):
    bundle: bytes
    answers: KnownAnswers


class RollBack(Request):
    pass


class Confirm(Request):
    pass


class GetStatus(Request, tag="Report"):
    pass


class Diagnose(Request, tag="Examine"):
    pass


class ListFiles(Request, tag="List"):
    """Gives a Listing, of the files that a workstation of this revision knows."""

    revision: int = 1


class FileRequest(Request, rename=_WIRE_NAMES):
    """With `unzip`, the offset and the data are of what a .gz file holds."""

    kind: FileKind
    name: str
    offset: Size
    digest: bytes  # of the first `offset` bytes, as the asker has them
    unzip: bool = False


class ReadFile(FileRequest, tag="Read"):
    """Gives a Piece."""


class ReadAddition(FileRequest):
    """Gives an Addition, for an asker that no longer has the start of the file. Revision 2."""


class NotePulled(Request):
    """These event files are safe on the workstation. Revision 2."""

    names: list[str]


AnyRequest = (
    ListCameras
    | Describe
    | Install
    | RollBack
    | Confirm
    | GetStatus
    | Diagnose
    | ListFiles
    | ReadFile
    | ReadAddition
    | NotePulled
)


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
