"""From files and folders to the events in them."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from scenegaze.base.errors import ScenegazeError, require
from scenegaze.records import State, Summary, Visit

_LONGEST_LINE = 1 << 20
_LINES_TO_FIRST_RECORD = 200  # a file with more damaged lines at its start is not of events


class _SkippedFrame(msgspec.Struct, tag_field="type", tag="frame"):
    """It has no fields, so the decoder passes over them."""


class _SkippedLook(_SkippedFrame, tag="look"):
    pass


# Not strict, so that a count may be written as 3.0.
_DECODER = msgspec.json.Decoder(
    Visit | Summary | State | _SkippedFrame | _SkippedLook, strict=False
)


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


def _decoded(line: str) -> tuple[Visit | Summary | State, float] | None:
    record = _DECODER.decode(line)
    if isinstance(record, _SkippedFrame):
        return None
    time = msgspec.convert(record.time, datetime)
    if not (record.run and time.tzinfo):
        raise msgspec.ValidationError("a record needs a run, and a time with its zone")
    return record, time.timestamp()


def read_events(
    path: Path, damaged: list[Damage]
) -> Iterator[tuple[Visit | Summary | State, float]]:
    """Each event with its Unix time. Lines that cannot be read are skipped and added to `damaged`.
    A file with no records is refused."""
    damage, readable, number = None, False, 0
    try:
        for number, line in enumerate(_lines(path), 1):
            try:
                event = _decoded(line)
            except (msgspec.DecodeError, RecursionError) as error:
                torn = not line.endswith("\n") and line[0] in "{\0" and len(line) < _LONGEST_LINE
                if line.strip() and not torn:
                    damage = damage or Damage(path, number, str(error).replace("`", ""))
                    damage.lines += 1
                    if not readable and damage.lines > _LINES_TO_FIRST_RECORD:
                        break
                continue
            readable = True
            if event:
                yield event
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
