"""Which machine this is."""

import socket
from pathlib import Path


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes().strip(b"\0\n")
    except OSError:
        return b""


def identity() -> bytes:
    """Boards that were flashed from one image share a machine id and a host name, so the
    hardware has the last word: a Pi's or Jetson's serial number, or else a built-in MAC."""
    if (serial := _read(Path("/sys/firmware/devicetree/base/serial-number"))).strip(b"0"):
        return serial
    built_in = (
        _read(card / "address")
        for card in sorted(Path("/sys/class/net").glob("*"))
        if _read(card / "addr_assign_type") == b"0"
        and (card / "device").exists()
        and "/usb" not in str(card.resolve())
    )
    return _read(Path("/etc/machine-id")) + next(built_in, socket.gethostname().encode())
