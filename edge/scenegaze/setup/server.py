"""Serves the page on loopback, to the one browser tab that was given its address."""

import errno
import hmac
import re
import secrets
import socketserver
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

import msgspec

from scenegaze.base.errors import ScenegazeError, describe_error
from scenegaze.config.schema import MAX_BYTES
from scenegaze.setup.config_file import Drawing, EditedMeanwhileError
from scenegaze.setup.session import Answer, Session

# Any port, because a tunnel's own may differ. Any other name may have been pointed at us.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.I)
_ASSETS = {
    "": ("index.html", "text/html"),
    "style.css": ("style.css", "text/css"),
    **{f"{n}.js": (f"{n}.js", "text/javascript") for n in ("main", "model", "canvas", "panel")},
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SetupServer(ThreadingHTTPServer):
    """Takes the first of `ports` that is free. The token in `url` keeps the machine's other
    users out, as the permissions of the config and of the daemon's socket would."""

    def __init__(self, studio: Session, ports: Sequence[int]) -> None:
        self.studio, self.token = studio, secrets.token_hex(12)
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

    def service_actions(self) -> None:
        self.studio.rest()

    def server_bind(self) -> None:
        socketserver.TCPServer.server_bind(self)  # HTTPServer's would look the host's name up
        self.server_port = self.server_address[1]


class _Handler(BaseHTTPRequestHandler):
    server: SetupServer
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            super().handle()

    def log_message(self, *_: object, **__: object) -> None:
        pass

    def do_GET(self) -> None:
        studio = self.server.studio
        self._route({"drawing": studio.drawing, "picture": studio.picture, "grid": studio.grid})

    def do_POST(self) -> None:
        self._route({"drawing": self._save, "confirm": self.server.studio.confirm})

    def _is_ours(self, token: str) -> bool:
        host = self.headers.get("Host", "")
        return bool(
            _LOOPBACK.fullmatch(host)
            and self.headers.get("Origin") in (None, f"http://{host}")
            and self.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
            and hmac.compare_digest(token.encode(), self.server.token.encode())
        )

    def _route(self, actions: dict[str, Callable[[], Answer]]) -> None:
        token, slash, name = self.path.partition("?")[0].removeprefix("/").partition("/")
        if not self._is_ours(token):
            text = b"Paste the whole address that `scenegaze setup` printed into the address bar.\n"
            self._send(HTTPStatus.FORBIDDEN, "text/plain", text)
        elif not slash:
            self._send(HTTPStatus.FOUND, "text/plain", b"", Location=f"/{token}/")
        elif name in actions:
            status, answer = self._answer(actions[name])
            self._send(status, "application/json", msgspec.json.encode(answer))
        elif name in _ASSETS:
            file, kind = _ASSETS[name]
            self._send(
                HTTPStatus.OK, kind, (files("scenegaze.setup") / "static" / file).read_bytes()
            )
        else:
            self._send(HTTPStatus.NOT_FOUND, "text/plain", b"")

    def _answer(self, action: Callable[[], Answer]) -> tuple[HTTPStatus, Answer]:
        try:
            return HTTPStatus.OK, action()
        except (ScenegazeError, OSError, msgspec.DecodeError, UnicodeError) as error:
            edited = isinstance(error, EditedMeanwhileError)
            status = HTTPStatus.CONFLICT if edited else HTTPStatus.UNPROCESSABLE_ENTITY
            return status, {"error": describe_error(error)}

    def _save(self) -> Answer:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > MAX_BYTES:
            raise ScenegazeError("that is more than a config can hold; delete some shapes")
        drawing = msgspec.json.decode(self.rfile.read(int(length)), type=Drawing)
        return self.server.studio.save(drawing)

    def _send(self, status: HTTPStatus, kind: str, body: bytes, **more: str) -> None:
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for header in {**_HEADERS, **own, **more}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)
