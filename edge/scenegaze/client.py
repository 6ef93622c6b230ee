"""Reads the records that a running daemon serves on its [socket]."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

import msgspec

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.config.sinks import LOOPBACK, SOCKET_PORT

log = logging.getLogger(__name__)

_MAX_BYTES = 1 << 24
_CONNECT_S = 5.0
_RETRY_S = 1.0


def records(
    address: str | os.PathLike[str] = f"{LOOPBACK}:{SOCKET_PORT}", *, reconnect: bool = False
) -> Iterator[dict[str, Any]]:
    """Each record from now on, as a dictionary, whichever format the daemon sends.

    `address` is "HOST:PORT" or the path of a Unix socket. The records end when the daemon stops.
    With `reconnect` they never end: it waits for a daemon that is not there, and logs why.
    """
    address, last_cause = os.fspath(address), ""
    while True:
        try:
            with _connect(address) as connection, connection.makefile("rb") as stream:
                last_cause = ""
                yield from _decoded(stream, address)
        except OSError as error:
            cause = f"cannot read from {address} ({error.strerror or error})"
            require(reconnect, f"{cause}; start the daemon with [socket] in its config")
            if cause != last_cause:
                log.warning("%s; trying again", cause)
            last_cause = cause
        if not reconnect:
            return
        time.sleep(_RETRY_S)


def _connect(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal()) or "/" in host:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(address)
        except OSError:
            connection.close()
            raise
        return connection
    connection = socket.create_connection((host.strip("[]"), int(port)), _CONNECT_S)
    connection.settimeout(None)
    # A board that loses power says nothing, and would be waited on for ever.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (("TCP_KEEPIDLE", 5), ("TCP_KEEPINTVL", 2), ("TCP_KEEPCNT", 5)):
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return connection


def _decoded(stream: BufferedReader, address: str) -> Iterator[dict[str, Any]]:
    """A last record that was cut short is left out."""
    foreign = f"{address} does not send scenegaze's records; check the address"
    try:
        if stream.peek(1).startswith(b"{"):
            while (line := stream.readline(_MAX_BYTES)).endswith(b"\n"):
                yield msgspec.json.decode(line, type=dict)
            return
        while len(head := stream.read(4)) == 4:
            size = int.from_bytes(head, "big")
            require(size < _MAX_BYTES, foreign)
            if len(packed := stream.read(size)) == size:
                yield msgspec.msgpack.decode(packed, type=dict)
    except msgspec.DecodeError:
        raise ScenegazeError(foreign) from None
