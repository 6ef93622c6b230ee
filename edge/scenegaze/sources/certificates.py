"""Checks an https:// or rtsps:// camera's certificate before any password is sent to it.

FFmpeg checks its own connection too, but it cannot say what was wrong.
"""

import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from scenegaze.base.errors import ScenegazeError

_PORTS = {"https": 443, "rtsps": 322}
_DEBIAN_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"  # where OpenSSL names only a folder


def trusting(certificate: str | None) -> ssl.SSLContext:
    """Trusts what is in that file alone, or else the system's authorities."""
    try:
        context = ssl.create_default_context(cafile=certificate)
    except OSError as error:
        cause = "holds no PEM certificate" if isinstance(error, ssl.SSLError) else "cannot be read"
        raise ScenegazeError(f"the certificate {certificate} {cause}") from None
    # Cameras' own certificates are seldom made to the letter, and their ciphers can be old.
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_ciphers("DEFAULT:@SECLEVEL=1")
    return context


def tls_options(url: str, certificate: str | None, timeout_s: float) -> dict[str, str]:
    """FFmpeg's options for `url`, and for wherever that redirects. Raises unless it is trusted."""
    authorities = certificate or ssl.get_default_verify_paths().cafile or _DEBIAN_AUTHORITIES
    options = {"tls_verify": "1", "ca_file": authorities}
    address = urlsplit(url)
    if address.scheme not in _PORTS:
        return options
    try:
        place = (
            (address.hostname or "").encode("idna").decode(),
            address.port or _PORTS[address.scheme],
        )
    except ValueError:
        raise ScenegazeError("cannot be opened: its host or its port is mistyped") from None
    context = trusting(certificate)
    try:
        if certificate:
            # A camera's own certificate rarely names its address, and it need not.
            context.check_hostname = False
            shown, fields = _handshake(context, place, timeout_s)
            text = "".join(ssl.DER_cert_to_PEM_cert(shown).split())
            if text in "".join(Path(certificate).read_text("latin-1").split()):
                return options | {"verifyhost": _name_in(fields) or place[0]}
            context.check_hostname = True
        _handshake(context, place, timeout_s)
    except ssl.SSLCertVerificationError as error:
        raise ScenegazeError(
            f"has a certificate that is not trusted ({error.verify_message.rstrip('.')}); if it is "
            "the camera's own and in date, save it, and name that file as 'certificate' "
            "under [capture]"
        ) from None
    return options


def _handshake(
    context: ssl.SSLContext, place: tuple[str, int], timeout_s: float
) -> tuple[bytes, dict[str, Any]]:
    with (
        socket.create_connection(place, timeout_s) as plain,
        context.wrap_socket(plain, server_hostname=place[0]) as secure,
    ):
        return secure.getpeercert(binary_form=True) or b"", secure.getpeercert() or {}


def _name_in(fields: dict[str, Any]) -> str | None:
    pairs = [*fields.get("subjectAltName", ()), *(p for part in fields["subject"] for p in part)]
    return next((name for kind, name in pairs if kind in ("DNS", "IP Address", "commonName")), None)
