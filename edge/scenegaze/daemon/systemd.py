"""Tells systemd that the daemon is up, and that its loop still turns."""

import math
import os
import socket
import time
from contextlib import suppress


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.setblocking(False)
            abstract = address.startswith("@")
            channel.sendto(message.encode(), "\0" + address[1:] if abstract else address)


class Watchdog:
    def __init__(self) -> None:
        self._every_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 3e6 or math.inf
        self._fed_at = time.monotonic()

    def feed(self) -> None:
        if time.monotonic() - self._fed_at >= self._every_s:
            self._fed_at = time.monotonic()
            notify("WATCHDOG=1")
