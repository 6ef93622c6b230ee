"""Replays a day of scene time through the whole daemon as fast as it goes, and prints its memory.

    python tools/soak.py BUNDLE [HOURS]

BUNDLE is the demo's. Two minutes of the simulated street loop at 3 fps, so tracks keep coming and
going. Targets, the event store, rotating files and recording are all on.
"""

import mmap
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import cv2

from scenegaze.base.clock import Clock
from scenegaze.config.schema import parse_config
from scenegaze.daemon.loop import Loop
from scenegaze.daemon.publisher import Publisher
from scenegaze.pipeline.frame_result import FrameResult
from scenegaze.pipeline.loading import load_models
from scenegaze.sinks.fanout import Sinks
from scenegaze.sources.source import Frame
from scenegaze_trainer.simulate import Street

FPS, LOOP_S, SIZE = 3, 120, (480, 270)
WARM_S = 600  # by then the calibration, the allocator and every buffer have settled
CONFIG = """
state_dir = "state"
stdout = false
events = {reserve_mb = 0}
files = {folder = "records", max_mb = 20}
record = {enabled = true, max_mb = 200}
target = [{name = "books", ground = [[0.52, 0.36], [0.66, 0.35]]}]
"""


class Replay:
    """As much of a stored source as the loop needs. Its frames loop."""

    live, decode_s = False, 0.0

    def __init__(self, seconds: float) -> None:
        street = Street(3, LOOP_S, fps=FPS)
        clip = [cv2.resize(frame, SIZE) for frame, _ in street.frames()]
        self.frames = int(seconds * FPS)
        self._rest = ((k / FPS, clip[k % len(clip)]) for k in range(self.frames))

    def read(self, wait_s: float) -> Frame | None:
        return next(self._rest, None)

    def close(self) -> None:
        self._rest.close()


def resident_mb() -> float:
    """Without mapped files, whose pages the kernel takes back as it likes."""
    _, resident, mapped = map(int, Path("/proc/self/statm").read_text().split()[:3])
    return (resident - mapped) * mmap.PAGESIZE / 1e6


def soak(bundle: Path, hours: float) -> tuple[list[float], Counter[str]]:
    """The megabytes in use after the warm-up and then each hour, and what was seen."""
    cv2.setNumThreads(1)
    memory: list[float] = []
    seen: Counter[str] = Counter()

    def note(result: FrameResult) -> None:
        seen["tracks"] = max(seen["tracks"], result.id.max(initial=0))
        seen[f"frames {result.condition}"] += 1
        if result.record.t >= WARM_S + 3600 * len(memory):
            memory.append(resident_mb())

    with tempfile.TemporaryDirectory() as folder:
        config = parse_config(CONFIG, Path(folder, "soak.toml"), {"bundle": str(bundle)})
        source = Replay(WARM_S + 3600 * hours + 2)
        publisher = Publisher(Sinks(config, live=False), Clock(1.8e9, True), "soak")
        loop = Loop(load_models(config), source, publisher)
        with closing(publisher.sinks), closing(loop):
            loop.add_consumer(note)
            loop.run(lambda: False)
    return memory, seen


if __name__ == "__main__":
    memory, seen = soak(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 24)
    print(", ".join(f"{count} {name}" for name, count in seen.items()))
    print("MB each hour:", *(f"{mb:.1f}" for mb in memory))
    print(f"growth: {max(memory) - memory[0]:.2f} MB")
