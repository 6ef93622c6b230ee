"""The CSV in which an audit keeps its answers, and the labelled heads in it or in a user's own."""

import csv
import io
import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path

import numpy as np

from scenegaze.base.atomic_file import write_atomically
from scenegaze.base.csv_table import Table, read_table
from scenegaze.base.errors import require

ANSWERS_MARK = b"not_people"  # a column that only an audit's own file has
_FOOTAGE_PREFIX = "id-"  # or a spreadsheet would take an id such as 12e45 for a number
_FOOTAGE_IN_KEY = 8  # characters
_LOOKED = {"yes": True, "no": False, "": None}


@dataclass(frozen=True)
class HeadPlace:
    """A head's centre in the pixels of a frame. Frames count from 0, as in `run`'s records.
    `footage` is the footage's id or the start of it, and None where nobody said which it is."""

    footage: str | None
    frame: int
    x: float
    y: float

    @property
    def key(self) -> str:
        """What a bundle stores of each label that it was trained on."""
        footage = (self.footage or "")[:_FOOTAGE_IN_KEY]
        return f"{footage}:{self.frame}:{round(self.x)}:{round(self.y)}"

    @staticmethod
    def from_key(key: str) -> "HeadPlace":
        footage, *numbers = key.split(":")
        require(
            len(numbers) == 3 and all(number.isdecimal() for number in numbers),
            f"the bundle lists the label {key!r}, which is no label's key; train it again",
        )
        return HeadPlace(footage or None, *map(int, numbers))

    def may_be_in(self, footage: str) -> bool:
        return footage.startswith(self.footage or "")


@dataclass(frozen=True)
class HeadLabel(HeadPlace):
    yaw_deg: float


@dataclass(frozen=True)
class Answer:
    """One row. A head's question fills in `yaw_deg`, a clip's `looked`, and a frame's `missed`
    and `not_people`. They are None where the user could not tell."""

    question: str
    footage: str
    frame: int
    x: float | None = None
    y: float | None = None
    yaw_deg: float | None = None
    target: str = ""
    looked: bool | None = None
    missed: int | None = None
    not_people: int | None = None


COLUMNS = tuple(field.name for field in fields(Answer))


def read_head_labels(path: Path) -> list[HeadLabel]:
    """From an audit's answers, or any CSV with the columns frame, x, y and yaw_deg. Rows with no
    yaw_deg are passed over, and of two rows for one head the later counts."""
    table = read_table(path, ("frame", "x", "y", "yaw_deg"))
    table = table.take([bool(text) for text in table.columns["yaw_deg"]])
    require(table.lines, f"{path} gives no head a yaw_deg; answer an audit's questions on heads")
    x, y = (_within(table, name, 0, math.inf) for name in "xy")
    require(
        max(x.max(), y.max()) > 1,
        f"{path} gives x and y as fractions; multiply them by the picture's width and height",
    )
    columns = _footages(table), _counts(table, "frame"), x.tolist(), y.tolist(), _yaws(table)
    labels = [HeadLabel(*row) for row in zip(*columns, strict=True)]
    return list({label.key: label for label in labels}.values())


def read_answers(path: Path) -> list[Answer]:
    table = read_table(path, COLUMNS)
    added = [name for name, cells in table.columns.items() if name not in COLUMNS and any(cells)]
    require(not added, f"{path} has a column of your own, which saving would lose; use a copy")
    looked = [text.lower() for text in table.columns["looked"]]
    table.require_each("looked", [text in _LOOKED for text in looked], "write yes, no or nothing")
    columns = (
        table.columns["question"],
        [footage or "" for footage in _footages(table)],
        _counts(table, "frame"),
        *(_or_none(_within(table, name, 0, math.inf, may_be_empty=True)) for name in "xy"),
        _yaws(table),
        [text.removeprefix("'") for text in table.columns["target"]],
        [_LOOKED[text] for text in looked],
        *(_counts(table, name, may_be_empty=True) for name in ("missed", "not_people")),
    )
    return [Answer(*row) for row in zip(*columns, strict=True)]


def write_answers(path: Path, answers: Iterable[Answer]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for answer in answers:
        # A leading apostrophe keeps a spreadsheet from running a name as a formula.
        is_plain = not answer.target or answer.target[0].isalnum()
        spelled = {
            "footage": _FOOTAGE_PREFIX + answer.footage,
            "target": answer.target if is_plain else f"'{answer.target}",
            "looked": next(word for word, value in _LOOKED.items() if value is answer.looked),
        }
        writer.writerow(dict(zip(COLUMNS, astuple(answer), strict=True)) | spelled)
    write_atomically(path, text.getvalue().encode())


def _footages(table: Table) -> list[str | None]:
    cells = table.columns.get("footage", [""] * len(table.lines))
    ids = [cell.lower().removeprefix(_FOOTAGE_PREFIX) for cell in cells]
    remedy = "leave the id that `audit` wrote, or nothing"
    table.require_each("footage", [not text or text.isalnum() for text in ids], remedy)
    return [text or None for text in ids]


def _within(
    table: Table, name: str, low: float, high: float, may_be_empty: bool = False
) -> np.ndarray:
    values = table.numbers(name, may_be_empty)
    remedy = f"it must be from {low:g} " + (f"to {high:g}" if math.isfinite(high) else "up")
    table.require_each(name, ~((values < low) | (values > high)), remedy)
    return values


def _or_none(values: np.ndarray) -> list:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _counts(table: Table, name: str, may_be_empty: bool = False) -> list:
    values = _within(table, name, 0, math.inf, may_be_empty)
    table.require_each(name, ~(values % 1 > 0), "write a whole number")
    return [None if value is None else int(value) for value in _or_none(values)]


def _yaws(table: Table) -> list:
    """From -180 to 180, though some tools count from 0 to 360."""
    values = _within(table, "yaw_deg", -360, 360, may_be_empty=True)
    return _or_none(np.where(np.abs(values) > 180, values - np.copysign(360, values), values))
