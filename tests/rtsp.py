"""A real RTSP camera on loopback: mediamtx, and FFmpeg publishing a clip to it."""

import json
import subprocess

from builders import free_port, listens, needs, wait_for

USER = "viewer"


class RtspCamera:
    def __init__(self, clip, folder, password, gop=10, tls=None):
        """With `tls`, a certificate and its key, it also serves rtsps:// on `secure_port`."""
        self._programs, self._clip = (needs("mediamtx"), needs("ffmpeg")), folder / "clip.mp4"
        self.address = f"127.0.0.1:{(port := free_port())}/cam"
        self._port, self._config, self.processes = port, folder / "mediamtx.yml", []
        encode = "-an", "-s", "480x270", "-c:v", "libx264", "-preset", "ultrafast", "-g", f"{gop}"
        subprocess.run(
            [self._programs[1], "-v", "error", "-i", clip, *encode, self._clip], check=True
        )
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": USER, "pass": password, "permissions": [{"action": "read"}]},
        ]
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
        settings |= {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"]}
        settings |= {"logLevel": "error", "authInternalUsers": users, "paths": {"cam": {}}}
        settings |= {"readTimeout": "10m", "writeTimeout": "10m"}  # FFmpeg does not come back
        if tls:
            self.secure_port = free_port()
            settings |= {"rtspEncryption": "optional", "rtspServerCert": str(tls[0])}
            settings |= {
                "rtspServerKey": str(tls[1]),
                "rtspsAddress": f"127.0.0.1:{self.secure_port}",
            }
        self._config.write_text(json.dumps(settings))

    def start(self):
        server, ffmpeg = self._programs
        self.processes.append(subprocess.Popen([server, self._config], cwd=self._config.parent))
        wait_for(lambda: listens(self._port))
        send = "-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", f"rtsp://{self.address}"
        loop = "-nostdin", "-v", "fatal", "-re", "-stream_loop", "-1", "-i", self._clip
        self.processes.append(subprocess.Popen([ffmpeg, *loop, *send]))

    def signal(self, number):
        for process in self.processes:
            process.send_signal(number)

    def kill(self):
        while self.processes:
            with self.processes.pop() as process:
                process.kill()
