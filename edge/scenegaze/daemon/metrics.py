"""The daemon's status over HTTP: /metrics for Prometheus, and /health for a plain check."""

import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import get_args

import msgspec

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.sinks import MetricsConfig
from scenegaze.daemon.status import Status
from scenegaze.records import Condition
from scenegaze.sinks.listening import listen_tcp

try:
    from prometheus_client import generate_latest
    from prometheus_client.core import CounterMetricFamily as Counter
    from prometheus_client.core import GaugeMetricFamily as Gauge
    from prometheus_client.core import InfoMetricFamily, Metric
except ImportError:
    raise ScenegazeError(
        "[metrics] needs its extra; run: pip install 'scenegaze[metrics]'"
    ) from None

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


class _Collector:
    def __init__(self, status: Status, healthy: bool) -> None:
        self._status, self._healthy = status, healthy

    def collect(self) -> Iterator[Metric]:
        s = self._status
        names = "version", "run", "site", "camera", "bundle", "config_revision"
        yield InfoMetricFamily(
            "scenegaze", "What is running", {n: getattr(s, n) or "" for n in names}
        )
        for kind, name, text, value in (
            (Gauge, "healthy", "Whether a frame arrived lately", self._healthy),
            (Gauge, "uptime_seconds", "Time since the start", s.uptime_s),
            (Counter, "frames", "Frames processed", s.frames),
            (Gauge, "frames_per_second", "The recent frame rate", s.fps),
            (Gauge, "frame_age_seconds", "Time since the last frame", s.frame_age_s),
            (Gauge, "people", "People in view", s.people),
            (Counter, "reconnects", "Times the camera was opened again", s.reconnects),
            (Gauge, "temperature_celsius", "The board's hottest sensor", s.temperature_c),
            (Gauge, "clock_synced", "Whether the clock is set by NTP", s.clock_synced),
            (Gauge, "recording", "Whether head crops are being recorded", s.recording == "on"),
            (Gauge, "problems", "How many parts have a problem", len(s.problems)),
        ):
            if value is not None:
                yield kind(f"scenegaze_{name}", text, value)
        states = {state: state == s.state for state in get_args(Condition)}
        for kind, name, text, label, values in (
            (Counter, "dropped", "Frames or records dropped", "by", s.dropped),
            (Counter, "stage_seconds", "Time spent in each stage", "stage", s.stage_s),
            (Gauge, "state", "1 for the camera's present state", "state", states),
            (
                Gauge,
                "problem",
                "1 for each part with a problem",
                "part",
                dict.fromkeys(s.problems, 1),
            ),
        ):
            family = kind(f"scenegaze_{name}", text, labels=[label])
            for key, number in values.items():
                family.add_metric([key], number)
            yield family


def _answer(path: str, status: Status, max_age_s: float) -> tuple[HTTPStatus, str, bytes]:
    healthy = status.frame_age_s is not None and status.frame_age_s <= max_age_s
    if path == "/metrics":
        return HTTPStatus.OK, _PROMETHEUS_TEXT, generate_latest(_Collector(status, healthy))
    if path != "/health":
        return HTTPStatus.NOT_FOUND, "text/plain", b"ask for /metrics or /health\n"
    body = {
        "healthy": healthy,
        "state": status.state,
        "detail": status.detail,
        "frame_age_s": status.frame_age_s,
        "fps": status.fps,
        "problems": status.problems,
    }
    code = HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE
    return code, "application/json", msgspec.json.encode(body) + b"\n"


@contextmanager
def serve(settings: MetricsConfig, status: Callable[[], Status]) -> Iterator[None]:
    """Answers each request on a thread of its own."""
    max_age_s = settings.max_frame_age_s

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def handle(self) -> None:
            with suppress(OSError):
                super().handle()

        def do_GET(self) -> None:
            code, kind, body = _answer(self.path.partition("?")[0].rstrip("/"), status(), max_age_s)
            self.send_response(code)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_: object) -> None:
            pass

    listener = listen_tcp(settings.host, settings.port, "metrics")
    with socketserver.ThreadingTCPServer(listener.getsockname(), Handler, False) as server:
        server.socket.close()
        server.socket, server.daemon_threads = listener, True
        threading.Thread(target=server.serve_forever, args=(0.25,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
