"""The small JSON file that `audit` ends with, and that `report --audit` shows."""

import datetime
from pathlib import Path
from typing import Literal

import msgspec

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.errors import ScenegazeError
from scenegaze.base.intervals import Measured

AUDIT_MARK = b'"scenegaze audit"'
_MAX_BYTES = 1 << 20


class Finding(Measured, frozen=True):
    answers: int  # how many it rests on


class AuditResult(msgspec.Struct, kw_only=True, tag_field="format", tag="scenegaze audit"):
    """A finding is None where there were too few answers. Shares are from 0 to 1."""

    version: Literal[1] = 1
    site: str
    camera: str
    bundle: str | None = None  # as in the records
    date: datetime.date
    direction_error_deg: Finding | None = None
    precision: Finding | None = None  # of those counted as watchers, the share who really looked
    recall: Finding | None = None  # of those who really looked, the share counted as watchers
    found: Finding | None = None  # the share of people in view who were found
    watched_s: float = 0  # the length of the footage that the sample was drawn from
    questions: int = 0
    answered: int = 0


def result_path(answers_path: Path) -> Path:
    return answers_path.with_suffix(".json")


def write_audit_result(path: Path, result: AuditResult) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(result)) + b"\n")


def read_audit_result(path: Path) -> AuditResult:
    """`path` is the result, or the CSV of answers beside it."""
    if path.suffix.lower() == ".csv" and result_path(path).exists():
        path = result_path(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_MAX_BYTES)
    try:
        return msgspec.json.decode(text, type=AuditResult)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ScenegazeError(
            f"{path} is not an audit's result ({error}); give the .json file that `audit` writes"
        ) from None
