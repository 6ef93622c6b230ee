"""Times `scenegaze report` on made-up events: CPU seconds and peak memory, for each count.

python tools/report_benchmark.py 100000 1000000 10000000
"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from report_events import shop_events
from scenegaze.records import json_line

# Visits are the largest records, and summaries make the largest page.
MIXES = {"usual": {}, "visits": {"busy": 40, "summary_s": 900}, "summaries": {"busy": 0}}
BOARD = 100_000  # events


def write_boards(folder: Path, count: int, mix: str) -> None:
    """Each board has the same events under its own name, two boards to a site."""
    events = shop_events(
        "2027-03-01T00:00:00+00:00", 1e6, site="SITE", camera="CAMERA", **MIXES[mix]
    )
    lines = list(map(json_line, islice(events, min(count, BOARD))))
    for board, camera in zip(range(-(-count // BOARD)), cycle((b"door", b"aisle")), strict=False):
        data = b"".join(lines[: count - board * BOARD]).replace(b"CAMERA", camera)
        (folder / f"{board}.jsonl").write_bytes(data.replace(b"SITE", b"Shop %d" % (board // 2)))


# A child starts with its parent's peak memory, so a small process stands between the two.
_MEASURE = """import os, subprocess, sys
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL).pid, 0)
assert status == 0
print(f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss * 1024 / 1e6:.0f} MB", end="")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[1_000_000])
    parser.add_argument("--mix", choices=MIXES, nargs="+", default=list(MIXES))
    args = parser.parse_args()
    for mix in args.mix:
        for count in args.counts:
            with tempfile.TemporaryDirectory() as folder:
                write_boards(Path(folder), count, mix)
                size = sum(file.stat().st_size for file in Path(folder).iterdir())
                page = Path(folder, "page.html")
                command = [sys.executable, "-m", "scenegaze", "report", folder, "--out", page]
                cost = subprocess.check_output(
                    [sys.executable, "-c", _MEASURE, *command],
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                    text=True,
                )
                sizes = f"{size / 1e6:,.0f} MB in, {page.stat().st_size / 1e6:.1f} MB out"
                print(f"{mix}: {count:,} events, {sizes}: {cost}", flush=True)


if __name__ == "__main__":
    main()
