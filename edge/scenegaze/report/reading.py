"""From files and folders to the visits and summaries in them."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from scenegaze.base.errors import ScenegazeError, require

SEQ_BITS = 40
_LONGEST_LINE = 1 << 20
_PATIENCE = 200  # lines that a file may take to show its first record

Seconds = Annotated[float, Meta(ge=0, le=1e10)]
Count = Annotated[int, Meta(ge=0, le=10**10)]
Metres = Annotated[float, Meta(ge=-1e9, le=1e9)]
Line = tuple[tuple[Metres, Metres], tuple[Metres, Metres]]


class Event(msgspec.Struct, tag_field="type", gc=False):
    """These are the fields of `scenegaze.attention.events` that a report reads, with bounds.
    Some JSON libraries leave out a null."""

    run: Annotated[str, Meta(min_length=1)]
    seq: Annotated[int, Meta(ge=0, lt=1 << SEQ_BITS)]
    t: Annotated[float, Meta(ge=-1e10, le=1e10)]
    time: Annotated[datetime, Meta(tz=True)]
    clock_synced: bool
    site: str
    camera: str
    config_revision: str


class Visit(Event, tag="visit"):
    dwell_s: Seconds
    attention_s: dict[str, Seconds]
    judged: bool
    path: list[tuple[Metres, Metres, Seconds, float | None]]
    set_aside: str | None = None


class Summary(Event, tag="summary"):
    interval_s: Annotated[float, Meta(ge=0, le=86400)]
    observed_s: Seconds
    judged_s: Seconds
    impressions: Count
    judged: Count
    watchers: Count
    dwell_s: Seconds
    attention_s: Seconds
    set_aside: Count
    timezone: str
    target: str | None = None
    floor_m: Line | None = None
    zone_visits: dict[str, Count] | None = None
    zones_s: dict[str, Seconds] | None = None


class _Frame(msgspec.Struct, tag_field="type", tag="frame"):
    pass


class _Look(_Frame, tag="look"):
    pass


class _State(_Frame, tag="state"):
    pass


@dataclass
class Damage:
    """What was skipped in one file. A torn last line is expected, and is not damage."""

    path: Path
    first_line: int
    reason: str
    lines: int = 0


def event_files(paths: Sequence[Path]) -> list[Path]:
    """The oldest first."""
    files = []
    for path in paths:
        found = [path]
        if path.is_dir():
            found = sorted(
                file
                for file in path.rglob("*")
                if file.name.lower().endswith((".jsonl", ".jsonl.gz"))
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
                and file.is_file()
            )
        files += found
    require(files, f"there are no .jsonl or .jsonl.gz files in {paths[0]}; name the event files")
    return sorted(files, key=lambda file: file.stat().st_mtime)


def _lines(path: Path) -> Iterator[str]:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as raw:
        wide = raw.peek(2).startswith(codecs.BOM_UTF16_LE)  # as PowerShell's > writes
        text = io.TextIOWrapper(raw, "utf-16" if wide else "utf-8-sig", "replace")
        while line := text.readline(_LONGEST_LINE):
            yield line


def read_events(path: Path, damaged: list[Damage]) -> Iterator[Visit | Summary]:
    """Skips lines that cannot be read, and tells `damaged`. A file with no records is refused."""
    # Not strict, so that a count may be written as 3.0.
    decode = msgspec.json.Decoder(Visit | Summary | _Frame | _Look | _State, strict=False).decode
    damage, readable, number = None, False, 0
    try:
        for number, line in enumerate(_lines(path), 1):
            try:
                record = decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                torn = not line.endswith("\n") and line[0] in "{\0" and len(line) < _LONGEST_LINE
                if line.strip() and not torn:
                    damage = damage or Damage(path, number, str(error).replace("`", ""))
                    damage.lines += 1
                    if not readable and damage.lines > _PATIENCE:
                        break
                continue
            readable = True
            if not isinstance(record, _Frame):
                yield record
    except (EOFError, zlib.error, gzip.BadGzipFile):
        damage = damage or Damage(path, number + 1, "its compression is cut short or damaged")
        damage.lines += 1
        readable = True
    if damage and not readable:
        raise ScenegazeError(
            f"{path} holds no records (line {damage.first_line}: {damage.reason}); "
            "give the JSON Lines that `run` writes or `pull` brings, with each record on a line "
            "of its own (jq needs -c)"
        )
    if damage:
        damaged.append(damage)
