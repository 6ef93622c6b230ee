"""Damages bundles and recordings, and uses whatever still loads as the commands would.

    tools/fuzz.sh [--cases 10000] [--first 0] [--keep DIR]

Every other case has its digest or CRC made right again. A case passes if it is used or refused
with ScenegazeError. fuzz.sh supplies the checked build, which stops at a bad index or a large
allocation; `--first N --cases 1` repeats a case.
"""

import faulthandler
import hashlib
import io
import logging
import struct
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from random import Random

import msgspec

from fuzz_mutations import mutate_bytes, mutate_msgpack
from fuzz_uses import Uses, seed_files
from scenegaze.base.errors import ScenegazeError

SLOWEST_S, HUNG_S = 5, 120  # of the processor's time, and of the clock's
_FRAMING = struct.Struct("<4sII")


def resealed_bundle(data: bytes, rng: Random) -> bytes:
    envelope = msgspec.msgpack.decode(data)
    body = mutate_msgpack(envelope["body"], rng)
    envelope |= {"body": body, "sha256": hashlib.sha256(body).digest()}
    return msgspec.msgpack.encode(envelope)


def resealed_recording(data: bytes, rng: Random) -> bytes:
    file, parts = io.BytesIO(data), []
    while framing := file.read(_FRAMING.size):
        parts.append(file.read(_FRAMING.unpack(framing)[1]))
    chosen = rng.randrange(len(parts))
    parts[chosen] = mutate_msgpack(parts[chosen], rng)
    if rng.random() < 0.1:
        parts.insert(rng.randint(0, len(parts)), rng.choice(parts))
    return b"".join(_FRAMING.pack(data[:4], len(part), zlib.crc32(part)) + part for part in parts)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--keep", type=Path, default=Path("build/fuzz"), help="for failing files")
    args = parser.parse_args()
    args.keep.mkdir(parents=True, exist_ok=True)
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    tally: Counter[str] = Counter()
    failures: dict[str, int] = {}
    slowest_s = 0.0
    with tempfile.TemporaryDirectory() as folder:
        uses, (bundles, recordings) = Uses(Path(folder)), seed_files(Path(folder))
        kinds = [
            ("bundle", bundles, resealed_bundle, uses.bundle),
            ("recording", recordings, resealed_recording, uses.recording),
        ]
        for _, seeds, _, use in kinds:
            for seed in seeds:
                use(seed)
        for case in range(args.first, args.first + args.cases):
            rng, (kind, seeds, reseal, use) = Random(case), kinds[case // 2 % 2]
            seed = rng.choice(seeds)
            path = args.keep / f"case-{case}{seed.suffix}"  # it stays if the process dies
            path.write_bytes((reseal if case % 2 else mutate_bytes)(seed.read_bytes(), rng))
            faulthandler.dump_traceback_later(HUNG_S, exit=True)
            started, outcome = time.process_time(), "used"
            try:
                try:
                    use(path)
                except ScenegazeError:
                    outcome = "refused"
                slowest_s = max(slowest_s, took_s := time.process_time() - started)
                assert took_s < SLOWEST_S, f"it took {took_s:.0f} s"
                path.unlink()
            except Exception as error:
                outcome, where = "FAILED", traceback.extract_tb(error.__traceback__)[-1]
                if failures.setdefault(f"{where.filename}:{where.lineno}", case) == case:
                    print(f"{path}:\n{traceback.format_exc(-3)}", file=sys.stderr)
            tally[f"{kind}, {'resealed' if case % 2 else 'as damaged'}, {outcome}"] += 1
        faulthandler.cancel_dump_traceback_later()
    for label, count in sorted(tally.items()):
        print(f"{count:6} {label}")
    print(f"the slowest case took {slowest_s:.2f} s")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
