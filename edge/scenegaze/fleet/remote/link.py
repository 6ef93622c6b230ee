"""The workstation's end of a conversation with one board."""

import re
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Protocol, TypeVar, cast

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.base.packing import pack, unpack
from scenegaze.daemon.control import Reply
from scenegaze.fleet import messages
from scenegaze.fleet.board.cameras import Installed
from scenegaze.fleet.messages import AnyRequest

T = TypeVar("T")

# ssh may hand a host's name to a shell, in a ProxyCommand.
_HOST = re.compile(r"[\w\[][\w.@:%/\[\]+=-]*")
# A config's terminal or command would spoil the stream, and its forwarded ports may be taken.
_PLAIN_SESSION = ("-T", "-oRemoteCommand=none", "-oClearAllForwardings=yes")
_BANNER_LINES = 1000  # that a login script may print
_SEND_BYTES = 1 << 16
_NOT_FOUND = 127


class LinkError(ScenegazeError):
    """The board is out of reach, as opposed to refusing something."""


class Link(Protocol):
    host: str | None

    def ask(self, request: AnyRequest, kind: type[T]) -> T: ...

    def close(self) -> None: ...


class LocalLink:
    def __init__(self) -> None:
        self.host: str | None = None
        self._cameras: dict[str, Installed] = {}

    def ask(self, request: AnyRequest, kind: type[T]) -> T:
        from scenegaze.fleet.board.agent import handle

        return cast(T, handle(request, self._cameras))

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class Ssh:
    command: tuple[str, ...]  # the program, with the user's options
    remote: str  # scenegaze, as the board's shell finds it
    timeout_s: float  # of silence


class SshLink:
    """Names and paths travel as data: the board's shell sees only `scenegaze agent`."""

    def __init__(self, host: str, ssh: Ssh) -> None:
        require(_HOST.fullmatch(host), "that is not a host's name; give [USER@]HOST, as for ssh")
        self.host: str | None = host
        self._ssh, self._greeted = ssh, False
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(ssh.timeout_s)
        self._stream = self._socket.makefile("rb")
        argv = [*ssh.command, *_PLAIN_SESSION, "--", host, f"{ssh.remote} agent"]
        with theirs:
            try:
                self._process = subprocess.Popen(
                    argv, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=subprocess.PIPE
                )
            except FileNotFoundError:
                raise LinkError(f"{argv[0]} is not installed; install OpenSSH's client") from None
        self._last_errors: deque[bytes] = deque(maxlen=2)
        self._listener = threading.Thread(
            target=self._listen, args=(self._process.stderr,), daemon=True
        )
        self._listener.start()

    def _listen(self, stderr: IO[bytes]) -> None:
        with stderr:
            self._last_errors.extend(
                filter(None, map(bytes.strip, iter(lambda: stderr.readline(300), b"")))
            )

    def ask(self, request: AnyRequest, kind: type[T]) -> T:
        with self._explaining():
            if not self._greeted:
                self._await_greeting()
            data = memoryview(messages.framed(pack(request)))
            for at in range(0, len(data), _SEND_BYTES):  # the timeout is for each call
                self._socket.sendall(data[at : at + _SEND_BYTES])
            while not (length := messages.read_length(self._stream)):
                pass
            payload = messages.read_exactly(self._stream, length)
            reply = unpack(payload, Reply[kind])  # type: ignore[valid-type]
        if reply.value is None:
            raise ScenegazeError(reply.error)
        return reply.value

    def _await_greeting(self) -> None:
        for _ in range(_BANNER_LINES):
            line = self._stream.readline(1000)
            if not line:
                raise EOFError
            if messages.GREETING in line:
                require(line.endswith(messages.GREETING + messages.PROTOCOL), "another protocol")
                self._greeted = True
                return
        raise ScenegazeError("no greeting")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
            return
        except TimeoutError:
            cause = f"no answer for {self._ssh.timeout_s:g} s; check the board, or raise --timeout"
        except (EOFError, OSError):
            cause = self._why_it_ended()
        except ScenegazeError as error:
            cause = (
                f"its answer makes no sense ({error}); install the same release on both machines"
            )
        self.close()
        raise LinkError(cause)

    def _why_it_ended(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self._listener.join(3)
        said = " ".join(line.decode(errors="replace") for line in list(self._last_errors))
        if self._greeted:
            return f"the connection was lost{said and f' ({said})'}; run the command again"
        if self._process.returncode == _NOT_FOUND:
            return f"{self._ssh.remote} is not found there; install it, or give --remote-command"
        if "invalid choice: 'agent'" in said:
            return "its scenegaze is too old; upgrade it"
        return f"{said.rstrip('.') or 'ssh ended'}; check that `ssh {self.host}` logs in by key"

    def close(self) -> None:
        """May be called from any thread. The agent ends what it has begun, and then leaves."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._process.terminate()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._stream.close()
        self._socket.close()
