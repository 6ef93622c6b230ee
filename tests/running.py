"""A real daemon, and a real camera for it on loopback."""

import json
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2

from builders import argv, free_port, wait_for
from scenegaze.config import paths
from scenegaze.daemon.control import Control
from scenegaze.daemon.last_good import config_in_use
from scenegaze.sources.video import VideoFile


def frames_of(path):
    return [frame.copy() for _, frame in VideoFile(path)]


class HttpCamera:
    """Loops over `frames` as Motion JPEG. `change` alters each; with `stalled` it sends none."""

    def __init__(self, frames, fps=10):
        self.frames, self.fps, self.port = frames, fps, free_port()
        self.url = f"http://127.0.0.1:{self.port}/video.mjpg"
        self.change, self.stalled, self.sent, self.logins = lambda f: f, False, 0, []
        self._server, self.asked = None, []

    def __enter__(self):
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                camera.logins.append(self.headers["Authorization"])
                camera.asked.append(self.path)
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                due = time.monotonic()
                while camera._server is self.server:
                    if not camera.stalled:
                        frame = camera.change(camera.frames[camera.sent % len(camera.frames)])
                        jpeg = cv2.imencode(".jpg", frame)[1].tobytes()
                        part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                        try:
                            self.wfile.write(part % len(jpeg) + jpeg + b"\r\n")
                        except OSError:
                            return
                        camera.sent += 1
                    due = max(due + 1 / camera.fps, time.monotonic())
                    time.sleep(max(0, due - time.monotonic()))

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()


class Daemon:
    """`scenegaze run --config`. `records` and `said` fill from its stdout and stderr."""

    def __init__(self, config, *flags, **options):
        self.records, self.said = [], []
        self.control = Control(paths.control_path(config_in_use(config), config))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(argv("run", "--config", config, *flags), **pipes, **options)
        self._readers = [
            threading.Thread(
                target=lambda pipe, to, read: [to.append(read(x)) for x in pipe], args=a
            )
            for a in [
                (self.process.stdout, self.records, json.loads),
                (self.process.stderr, self.said, str),
            ]
        ]
        for reader in self._readers:
            reader.start()

    def of(self, kind):
        return [record for record in self.records if record["type"] == kind]

    def until(self, condition):
        def check():
            assert self.process.poll() is None, "".join(self.said)
            return condition()

        return wait_for(check)

    def frames(self, count):
        """The next `count` frame records."""
        before = len(self.of("frame"))
        self.until(lambda: len(self.of("frame")) >= before + count)
        return self.of("frame")[before : before + count]

    def fresh_frame(self):
        """The record of a frame that was taken after this call, however far `records` lags."""
        taken = self.control.status().frames
        return self.until(lambda: [r for r in self.of("frame") if r["frame"] >= taken])[-1]

    def reaches(self, state):
        self.until(lambda: [r["state"] for r in self.of("state")[-1:]] == [state])

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()
            for reader in self._readers:
                reader.join()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
