"""The board's end of a conversation: what `ssh HOST scenegaze agent` runs."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.base.packing import pack, unpack
from scenegaze.daemon.control import Reply
from scenegaze.fleet import messages
from scenegaze.fleet.board import description, install, status, stored_files
from scenegaze.fleet.board.cameras import Installed, find_cameras
from scenegaze.fleet.messages import AnyRequest

_HEARTBEAT_S = 0.5
_MOST_WAIT_S = 600  # for the next request, and for the work on one


def handle(request: AnyRequest, cameras: dict[str, Installed]) -> object:
    """`cameras` lasts for the conversation, so that each config is read once."""
    camera = cameras.setdefault(request.config, Installed(Path(request.config)))
    match request:
        case messages.ListCameras():
            found = find_cameras(request.config, request.camera)
            return [messages.CameraEntry(str(each.path), each.name) for each in found]
        case messages.Describe():
            return description.describe(camera, camera.status())
        case messages.Install():
            return install.install(camera, request.bundle, request.answers)
        case messages.RollBack():
            return install.roll_back(camera)
        case messages.Confirm():
            return status.confirm(camera)
        case messages.GetStatus():
            return status.report(camera)
        case messages.Diagnose():
            from scenegaze.fleet.board.doctor import examine

            return examine(camera)
        case messages.ListFiles():
            return stored_files.listing(camera, request.revision)
        case messages.ReadFile():
            return stored_files.read(camera, request)
        case messages.ReadAddition():
            return stored_files.read_addition(camera, request)
        case messages.NotePulled():
            return stored_files.note_pulled(camera, request.names)


def serve() -> None:
    """Work that has begun goes on if the connection dies, and a signal to stop undoes it."""
    out = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # what a library prints must stay out of the conversation
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, lambda *_: sys.exit(1))
    _send(out, messages.GREETING + messages.PROTOCOL)
    cameras: dict[str, Installed] = {}
    with suppress(EOFError, ConnectionError):
        while True:
            signal.alarm(_MOST_WAIT_S)
            length = messages.read_length(sys.stdin.buffer)
            signal.alarm(_MOST_WAIT_S)
            with _heartbeat(out):
                reply = _reply(messages.read_exactly(sys.stdin.buffer, length), cameras)
            _send(out, messages.framed(pack(reply)))


def _reply(payload: bytes, cameras: dict[str, Installed]) -> Reply[object]:
    try:
        request = unpack(payload, cast(type[AnyRequest], AnyRequest))
    except ScenegazeError as error:
        return Reply(error=f"it cannot read the request ({error}); upgrade scenegaze there")
    try:
        return Reply(handle(request, cameras))
    except (ScenegazeError, OSError) as error:
        return Reply(error=describe_error(error))


def _send(out: IO[bytes], data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[out.write(view) :]


@contextmanager
def _heartbeat(out: IO[bytes]) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        with suppress(OSError):
            # It stops by itself, since a process that waits on a stuck disk takes no signal.
            for _ in range(int(_MOST_WAIT_S / _HEARTBEAT_S)):
                if done.wait(_HEARTBEAT_S):
                    return
                _send(out, messages.framed(b""))

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
