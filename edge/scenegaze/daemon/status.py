"""How the daemon is doing, as `status`, the metrics and the health check tell it."""

from pathlib import Path

import msgspec

from scenegaze.formats.verdict import Seen
from scenegaze.records import Condition
from scenegaze.view.fingerprint import View


class Status(msgspec.Struct, kw_only=True):
    version: str
    run: str
    site: str
    camera: str
    source: str  # without its password
    config_revision: str
    bundle: str | None
    uptime_s: float
    state: Condition
    detail: str
    frames: int
    fps: float
    frame_age_s: float | None
    people: int
    reconnects: int
    dropped: dict[str, int]  # frames by the camera, and records by each sink
    stage_s: dict[str, float]  # in all, since the start
    temperature_c: float | None
    clock_synced: bool
    recording: str  # "off", "on", or why it has stopped
    problems: dict[str, str]  # by part: "config", "bundle" or a sink
    view: View | None  # what the camera sees, once it has shown enough
    seen: Seen = msgspec.field(default_factory=Seen)  # what the site is judged by


def temperature_c() -> float | None:
    """The hottest of the board's sensors."""
    readings = []
    for sensor in Path("/sys/class/thermal").glob("thermal_zone*/temp"):
        try:
            readings.append(int(sensor.read_bytes()) / 1000)
        except (OSError, ValueError, TypeError):  # a Jetson's sleeping zones give nothing
            continue
    return max(readings, default=None)
