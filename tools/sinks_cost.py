"""What the sinks cost: CPU time for each record, and disk for a busy place's events.

python tools/sinks_cost.py time
python tools/sinks_cost.py disk [DAYS]
"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path

from scenegaze.base.clock import utc_text
from scenegaze.config.schema import parse_config
from scenegaze.records import Event, Frame, Look, Person, Summary, Visit, json_line
from scenegaze.sinks.fanout import Sinks

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from broker import Broker

TARGETS = "window", "door", "screen", "shelf"
_RECORDS = 2000
_READER = "import sys; from scenegaze.client import records\nfor _ in records(sys.argv[1]): pass"


def busy_place(days: int, visits_a_minute: int = 7) -> Iterator[Event]:
    """Every number is drawn at random, so these compress no better than real ones. Each visit has
    a path of 12 points, and every second one a look."""
    rng = random.Random(0)

    def number(most: float, digits: int = 2) -> float:
        return round(rng.uniform(0, most), digits)

    def at(t: float) -> dict:
        own = {"site": "high-street", "camera": "front", "config_revision": "5c1f09ab"}
        return {"t": round(t, 3), "time": utc_text(1.8e9 + t), "clock_synced": True, **own}

    for minute in range(days * 1440):
        for who in range(minute * visits_a_minute, (minute + 1) * visits_a_minute):
            t, target, each_s = 60 * minute + number(60, 3), rng.choice(TARGETS), number(2)
            looked = {target: number(9)} if who % 2 else {}
            if looked:
                yield Look(who, target, "start", None, **at(t - number(9, 3)))
                yield Look(who, target, "end", looked[target], **at(t - number(3, 3)))
            path = [(number(9), number(9), each_s, number(360, 0)) for _ in range(12)]
            yield Visit(who, number(30), looked, {}, True, None, path, **at(t))
        for target in (None, *TARGETS):
            counts = {key: rng.randrange(15) for key in ("impressions", "judged", "watchers")}
            times = {
                key: number(60) for key in ("observed_s", "judged_s", "dwell_s", "attention_s")
            }
            fixed = {"set_aside": 0, "timezone": "Europe/London", "floor_m": ((1, 4), (3, 4))}
            yield Summary(
                target=target,
                interval_s=60.0,
                conversion=number(1, 4),
                **counts,
                **times,
                **fixed,
                **at(60 * minute),
            )


def disk(folder: Path, days: int) -> None:
    config, raw = parse_config('stdout = false\nstate_dir = "."', folder / "c", {}), 0
    with closing(Sinks(config, live=False)) as sinks:
        for count, event in enumerate(busy_place(days)):
            event.run, event.seq, event.bundle = "3f9a01c277de", 40 * count, "9b1d44e07a52"
            raw += len(json_line(event))
            sinks.send(event)
    sizes = [path.stat().st_size for path in (folder / "events").iterdir()]
    print(f"{days} days: {count + 1} events, {raw / 1e6:.0f} MB as text")
    print(f"stored: {sum(sizes) / 1e6:.0f} MB in {len(sizes)} files")


def timed(name: str, text: str, folder: Path, live: bool = True, readers: int = 0) -> None:
    """A record each millisecond or so, so that every one wakes the sink's thread."""
    box = 310.5, 120.5, 40.5, 110.5
    record: Frame | Event = Frame(0, 0.0, [Person(k, box, box, *[12.5] * 6) for k in range(5)])
    if "state_dir" in text or "frames = false" in text:
        record = next(event for event in busy_place(1) if isinstance(event, Visit))
    with ExitStack() as stack:
        drain = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        stack.enter_context(redirect_stdout(stack.enter_context(drain).stdin))
        config = parse_config(f"stdout = {'false' if text else 'true'}\n{text}", folder / "c", {})
        sinks = stack.enter_context(closing(Sinks(config, live)))
        for _ in range(readers):
            subprocess.Popen([sys.executable, "-c", _READER, folder / "s"])
        time.sleep(1 + readers)
        own_s, before = 0.0, (time.process_time(), time.thread_time())
        for _ in range(_RECORDS):
            started = time.thread_time()
            sinks.send(record)
            own_s += time.thread_time() - started
            time.sleep(0.001)
        others_s = time.process_time() - before[0] - (time.thread_time() - before[1])
        dropped = sum(sinks.dropped().values())
    own, others = (1e6 * seconds / _RECORDS for seconds in (own_s, others_s))
    print(f"{name:24} {own:5.0f} µs in send {others:5.0f} µs on threads, {dropped} dropped")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if sys.argv[1:2] == ["disk"]:
            return disk(folder, int(sys.argv[2]) if sys.argv[2:] else 90)
        timed("stdout, file source", "", folder, live=False)
        timed("stdout", "", folder)
        timed("files", '[files]\nfolder = "out"', folder)
        timed("event store, a visit", 'state_dir = "."', folder)
        timed("socket, one reader", '[socket]\npath = "s"', folder, readers=1)
        timed("socket, msgpack", '[socket]\npath = "s"\nformat = "msgpack"', folder, readers=1)
        timed("socket, ten readers", '[socket]\npath = "s"', folder, readers=10)
        with Broker(folder) as broker:
            table = f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\nframes = '
            timed("MQTT, a frame", table + "true", folder)
            timed("MQTT, a visit", table + "false", folder)


if __name__ == "__main__":
    main()
