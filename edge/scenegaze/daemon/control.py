"""The daemon's Unix socket, through which `status`, `push` and `setup` reach it.

A request is one word and a newline. The reply is msgpack, and ends with the connection.
"""

import os
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

import cv2
import msgspec

from scenegaze.base.errors import ScenegazeError, describe_error, require
from scenegaze.base.packing import pack, unpack
from scenegaze.config.paths import is_shared
from scenegaze.daemon.status import Status
from scenegaze.geometry.camera import Camera
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.records import Condition, Frame, Visit

T = TypeVar("T")

_LONGEST_ADDRESS = 100
_PICTURE_PX = 1280


class NotRunningError(ScenegazeError):
    pass


class Picture(msgspec.Struct):
    """The latest frame, with what was found in it."""

    jpeg: bytes
    size: tuple[int, int]
    camera: Camera
    state: Condition
    record: Frame
    looking: dict[int, str]  # the target, by the id of each person who is looking at one

    @classmethod
    def of(cls, result: FrameResult, looking: dict[int, str]) -> "Picture":
        assert result.picture is not None
        zoom = min(1, _PICTURE_PX / max(result.size))
        small = cv2.resize(result.picture, None, None, zoom, zoom, cv2.INTER_AREA)
        jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
        return cls(jpeg, result.size, result.camera, result.condition, result.record, looking)


class Reply(msgspec.Struct, Generic[T]):
    value: T | None = None
    error: str = ""


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address is short, so a deep one is reached through its folder's descriptor."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        deep = len(bytes(path)) > _LONGEST_ADDRESS
        yield f"/proc/self/fd/{folder}/{path.name}" if deep else str(path)
    finally:
        os.close(folder)


class Control:
    """The asking side. Every method raises NotRunningError if no daemon is there."""

    def __init__(self, path: Path, timeout_s: float = 60.0) -> None:
        self._path, self._timeout_s = path, timeout_s

    def status(self) -> Status:
        return self._ask("status", Status)

    def reload(self) -> Status:
        """Applies the config and the bundle that are on disk, and returns once they are in use.
        If either is refused this raises, and the daemon carries on as it was."""
        return self._ask("reload", Status)

    def confirm(self) -> Status:
        """Accepts the present view as the right one, which ends the state "moved"."""
        return self._ask("confirm", Status)

    def picture(self) -> Picture:
        return self._ask("picture", Picture)

    def visits(self) -> list[Visit]:
        """The latest few hundred, oldest first, with the ids and times of `picture`'s records."""
        return self._ask("visits", list[Visit])

    def _ask(self, request: str, kind: type[T]) -> T:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(self._timeout_s)
            try:
                with _address(self._path) as address:
                    connection.connect(address)
                connection.sendall(f"{request}\n".encode())
                data = connection.makefile("rb").read()
            except (FileNotFoundError, ConnectionError):
                data = b""
            except PermissionError:
                raise ScenegazeError(
                    f"{self._path} is closed to this user; join its group, and log in again"
                ) from None
            except TimeoutError:
                raise ScenegazeError("the daemon does not answer; restart it") from None
        if not data:
            raise NotRunningError("the daemon is not running")
        reply = unpack(data, Reply[kind])  # type: ignore[valid-type]
        if reply.value is None:
            raise ScenegazeError(reply.error)
        return reply.value


@contextmanager
def serve(path: Path, answers: Mapping[str, Callable[[], object]]) -> Iterator[None]:
    """Answers each request on a thread of its own. No other daemon may hold the path."""

    class Handler(socketserver.StreamRequestHandler):
        timeout = 5

        def handle(self) -> None:
            with suppress(OSError):
                request = self.rfile.readline(64).decode(errors="replace").strip()
                try:
                    require(request in answers, "this daemon is of another release; restart it")
                    reply: Reply[object] = Reply(answers[request]())
                except (ScenegazeError, OSError) as error:
                    reply = Reply(error=describe_error(error))
                self.wfile.write(pack(reply))

    path.unlink(missing_ok=True)
    with _address(path) as address:
        server = socketserver.ThreadingUnixStreamServer(address, Handler, False)
        server.server_bind()
    with server:
        # It shows pictures, so a group gets in only where the folder is set to be shared.
        path.chmod(0o660 if is_shared(path.parent) else 0o600)
        server.daemon_threads = True
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
            with suppress(OSError):  # a worn card turns read-only
                path.unlink()
