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
from scenegaze.fleet.board import fitting, install, status, stored_files
from scenegaze.fleet.board.cameras import Installed, find_cameras
from scenegaze.fleet.messages import AnyRequest

_BEAT_S = 0.5
_PATIENCE_S = 600  # for the next request, and for the work on one


def handle(request: AnyRequest, cameras: dict[str, Installed]) -> object:
    """`cameras` lasts for the conversation, so that each config is read once."""
    camera = cameras.setdefault(request.config, Installed(Path(request.config)))
    match request:
        case messages.Survey():
            found = find_cameras(request.config, request.camera)
            return [messages.Camera(str(each.path), each.name) for each in found]
        case messages.Look():
            return fitting.sight(camera, camera.status())
        case messages.Install():
            return install.install(camera, request.bundle, request.answers)
        case messages.RollBack():
            return install.roll_back(camera)
        case messages.Confirm():
            return status.confirm(camera)
        case messages.Report():
            return status.report(camera)
        case messages.Examine():
            from scenegaze.fleet.board.doctor import examine

            return examine(camera)
        case messages.List():
            return stored_files.listing(camera)
        case messages.Read():
            return stored_files.read(camera, request)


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
            signal.alarm(_PATIENCE_S)
            length = messages.read_length(sys.stdin.buffer)
            signal.alarm(_PATIENCE_S)
            with _beating(out):
                reply = _reply(messages.read_exactly(sys.stdin.buffer, length), cameras)
            _send(out, messages.framed(pack(reply)))


def _reply(payload: bytes, cameras: dict[str, Installed]) -> Reply[object]:
    try:
        return Reply(handle(unpack(payload, cast(type[AnyRequest], AnyRequest)), cameras))
    except (ScenegazeError, OSError) as error:
        return Reply(error=describe_error(error))


def _send(out: IO[bytes], data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[out.write(view) :]


@contextmanager
def _beating(out: IO[bytes]) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        with suppress(OSError):
            for _ in range(int(_PATIENCE_S / _BEAT_S)):  # a stuck disk holds off even the alarm
                if done.wait(_BEAT_S):
                    return
                _send(out, messages.framed(b""))

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
