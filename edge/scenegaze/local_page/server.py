"""Serves a page on loopback, to the browser that was given its address."""

import errno
import hmac
import logging
import os
import re
import secrets
import signal
import socketserver
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import PurePath

import msgspec

from scenegaze.base.errors import ScenegazeError, describe_error, require
from scenegaze.config.schema import MAX_BYTES

log = logging.getLogger(__name__)

# Any port, because a tunnel's own may differ. Any other name may have been pointed at us.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.I)
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ConflictError(ScenegazeError):
    """What the page wants to change is no longer as it was when the page read it."""


@dataclass(frozen=True)
class Page:
    """`command` is the page's command, and the package that holds its `static` folder. Each of
    `get` and `post` returns what is sent back as JSON, and `post` is given the request's body.
    `idle` is called about twice a second."""

    command: str
    get: Mapping[str, Callable[[], object]]
    post: Mapping[str, Callable[[bytes], object]]
    idle: Callable[[], None] = lambda: None


class PageServer(ThreadingHTTPServer):
    """Takes the first of `ports` that is free. The token in `url` keeps the machine's other
    users out, as the permissions of the config and of the daemon's socket would."""

    page: Page
    assets: dict[str, bytes]

    def __init__(self, ports: Sequence[int]) -> None:
        self.token = secrets.token_hex(12)
        for port in ports:
            try:
                super().__init__(("127.0.0.1", port), _Handler)
                break
            except OSError as error:
                if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                    raise
        else:
            raise ScenegazeError(f"port {ports[0]} is in use or reserved; give another --port")
        self.url = f"http://127.0.0.1:{self.server_port}/{self.token}/"

    def show(self, page: Page) -> None:
        self.page = page
        self.assets = {
            file.name: file.read_bytes()
            for package in ("local_page", page.command)
            for file in (files(f"scenegaze.{package}") / "static").iterdir()
            if PurePath(file.name).suffix in _MEDIA_TYPES
        }

    def serve_until_stopped(self, page: Page, purpose: str) -> None:
        """Prints the address, and serves until Ctrl-C or SIGTERM."""
        self.show(page)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            log.info("open this address to %s; Ctrl-C ends it", purpose)
            if "SSH_CONNECTION" in os.environ:
                log.info("it needs a tunnel: ssh -L %d:127.0.0.1:%d HOST", *[self.server_port] * 2)
            print(self.url, flush=True)
            self.serve_forever()

    def service_actions(self) -> None:
        self.page.idle()

    def server_bind(self) -> None:
        socketserver.TCPServer.server_bind(self)  # HTTPServer's would look the host's name up
        self.server_port = self.server_address[1]


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            super().handle()

    def log_message(self, *_: object, **__: object) -> None:
        pass

    def do_GET(self) -> None:
        self._route(self.server.page.get)

    def do_POST(self) -> None:
        actions = self.server.page.post.items()
        self._route({name: partial(self._with_body, action) for name, action in actions})

    def _is_ours(self, token: str) -> bool:
        host = self.headers.get("Host", "")
        return bool(
            _LOOPBACK.fullmatch(host)
            and self.headers.get("Origin") in (None, f"http://{host}")
            and self.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
            and hmac.compare_digest(token.encode(), self.server.token.encode())
        )

    def _route(self, actions: Mapping[str, Callable[[], object]]) -> None:
        token, slash, name = self.path.partition("?")[0].removeprefix("/").partition("/")
        name = name or "index.html"
        if not self._is_ours(token):
            command = f"`scenegaze {self.server.page.command}`"
            text = f"Paste the whole address that {command} printed into the address bar.\n"
            self._send(HTTPStatus.FORBIDDEN, "text/plain", text.encode())
        elif not slash:
            self._send(HTTPStatus.FOUND, "text/plain", b"", Location=f"/{token}/")
        elif name in actions:
            status, reply = _reply(actions[name])
            self._send(status, "application/json", msgspec.json.encode(reply))
        elif asset := self.server.assets.get(name):
            self._send(HTTPStatus.OK, _MEDIA_TYPES[PurePath(name).suffix], asset)
        else:
            self._send(HTTPStatus.NOT_FOUND, "text/plain", b"")

    def _with_body(self, action: Callable[[bytes], object]) -> object:
        length = self.headers.get("Content-Length", "")
        require(
            re.fullmatch(r"[0-9]{1,9}", length) and int(length) <= MAX_BYTES,
            f"that is more than the {MAX_BYTES >> 20} MB that can be saved at once",
        )
        return action(self.rfile.read(int(length)))

    def _send(self, status: HTTPStatus, kind: str, body: bytes, **more: str) -> None:
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for header in {**_HEADERS, **own, **more}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)


def _reply(action: Callable[[], object]) -> tuple[HTTPStatus, object]:
    try:
        return HTTPStatus.OK, action()
    except ConflictError as error:
        return HTTPStatus.CONFLICT, {"error": describe_error(error)}
    except (ScenegazeError, OSError, msgspec.DecodeError, UnicodeError) as error:
        return HTTPStatus.UNPROCESSABLE_ENTITY, {"error": describe_error(error)}
