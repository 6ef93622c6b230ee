"""Records and configs for the sinks' tests, and a small disk to fill."""

import gzip
import json
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from builders import PATIENT, needs, unavailable
from scenegaze.config.schema import parse_config
from scenegaze.records import Frame, Look, Person, State, Summary, Visit
from scenegaze.sinks.fanout import Sinks

_STAMP = {"t": 0.0, "time": "2026-05-01T12:00:00.000Z", "clock_synced": True}


def config_of(text, folder=Path(), timeouts=PATIENT):
    config = parse_config(f"stdout = false\n{text}", folder / "camera.toml", {})
    return replace(config, timeouts=timeouts)


def sinks_of(text, folder=Path(), live=True, timeouts=PATIENT):
    return closing(Sinks(config_of(text, folder, timeouts), live))


def targets(*names):
    line = "ground = [[0.1, 0.5], [0.2, 0.5]]"
    return "".join(f"\n[[target]]\nname = {json.dumps(name)}\n{line}\n" for name in names)


def frame(seq, people=3):
    box = 10.5, 20.5, 30.5, 80.5
    return Frame(seq, seq / 10, [Person(k, box, box, 12.5) for k in range(people)], seq=seq)


def state(condition):
    return State(condition, "", **_STAMP)


def look(target, phase):
    return Look(1, target, phase, None, **_STAMP)


def visit(seq, **stamp):
    path = [(seq % 97 / 10, seq % 89 / 10, 1.0, None)] * 8
    return Visit(seq, 8.0, {}, {}, True, None, path, seq=seq, **_STAMP | stamp)


def summary(target, **changes):
    counts = {"impressions": 8, "judged": 8, "watchers": 2, "conversion": 0.25, "set_aside": 0}
    times = {"interval_s": 60.0, "observed_s": 60.0, "dwell_s": 20.0, "attention_s": 4.5}
    return Summary(target=target, timezone="UTC", floor_m=None, **_STAMP | counts | times | changes)


def stored(folder):
    """Every whole line in the folder's files, in order."""
    found = []
    for path in sorted(folder.glob("*.jsonl*")):
        with suppress(FileNotFoundError):  # it has just been compressed
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            found += map(json.loads, data.split(b"\n")[:-1])
    return found


def seqs(records):
    return [record["seq"] for record in records]


@contextmanager
def small_disk(folder, megabytes):
    """A tmpfs in a namespace of its own, so that it needs no root and cannot be left mounted."""
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo ready && exec cat'
    argv = [needs("unshare"), "-rm", "sh", "-c", script, folder]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            unavailable("needs user namespaces, to mount a small disk")
        yield Path(f"/proc/{holder.pid}/root{folder}")


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", 0) as file:
        while True:
            file.write(bytes(1 << 16))
