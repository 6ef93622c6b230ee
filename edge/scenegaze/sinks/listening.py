"""Listening sockets, with errors that say what to change."""

import errno
import socket
from pathlib import Path

from scenegaze.base.errors import ScenegazeError, require


def listen_tcp(host: str, port: int, table: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause, remedy = {
            errno.EADDRINUSE: ("it is in use", "give each camera its own port"),
            errno.EACCES: ("it is kept for root", "set a port above 1023"),
        }.get(error.errno or 0, ("that is not this machine's address", "correct host"))
        raise ScenegazeError(
            f"cannot listen on {host} port {port}, as {cause}; {remedy} under [{table}]"
        ) from None


def listen_unix(path: Path) -> socket.socket:
    """For the user and the group. It replaces a dead daemon's socket, and nothing else."""
    remedy = "set another path under [socket]"
    listener = socket.socket(socket.AF_UNIX)
    try:
        if path.exists():
            require(path.is_socket(), f"{path} exists, and is not a socket; {remedy}")
            with socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                is_dead = probe.connect_ex(str(path)) == errno.ECONNREFUSED
            require(is_dead, f"{path} is in use; {remedy}")
            path.unlink()
        path.parent.mkdir(parents=True, exist_ok=True)
        listener.bind(str(path))
        path.chmod(0o660)
        listener.listen()
        return listener
    except ScenegazeError:
        listener.close()
        raise
    except OSError as error:
        listener.close()
        cause = error.strerror or error
        raise ScenegazeError(f"cannot listen on {path} ({cause}); {remedy}") from None
