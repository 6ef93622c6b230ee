"""Reads CSV files as people and spreadsheets save them, and keeps text safe in them."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from pathlib import Path

import numpy as np

from scenegaze.base.errors import ScenegazeError, require

MAX_BYTES = 200 << 20


@dataclass(frozen=True)
class Table:
    path: Path
    lines: list[int]  # where each row stands in the file
    columns: dict[str, list[str]]

    def numbers(self, name: str, may_be_empty: bool = False) -> np.ndarray:
        """The column as floats. An empty cell, where allowed, is NaN."""
        cells = self.columns[name]
        values = np.array([_number(text) for text in cells], float)
        allowed_empty = np.array([may_be_empty and not text for text in cells], bool)
        remedy = "write a plain number, such as 1234.5"
        self.require_each(name, np.isfinite(values) | allowed_empty, remedy)
        return values

    def require_each(self, name: str, is_good: Iterable[bool], remedy: str) -> None:
        """Refuses the first of a column's cells that is not good, by its line."""
        for row, good in enumerate(is_good):
            if not good:
                cell = self.columns[name][row]
                raise ScenegazeError(
                    f"{self.path}, line {self.lines[row]}: {name} is '{cell}'; {remedy}"
                )

    def take(self, wanted: Sequence[bool]) -> "Table":
        columns = {name: list(compress(cells, wanted)) for name, cells in self.columns.items()}
        return Table(self.path, list(compress(self.lines, wanted)), columns)


def _number(text: str) -> float:
    """NaN if it is none, or is ambiguous: "1,234" is a thousand to some spreadsheets and a
    fraction to others."""
    if text[-4:-3] == "," and not text.lstrip("-").startswith("0"):
        return math.nan
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def _name(cell: str) -> str:
    return "_".join(cell.lower().replace("-", " ").split())


def read_table(path: Path, required: tuple[str, ...]) -> Table:
    """The header is the first line that names every `required` column, in any letter case."""
    require(path.stat().st_size <= MAX_BYTES, f"{path} is over {MAX_BYTES >> 20} MB; split it")
    try:
        text = path.read_text("utf-8-sig")
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                header = [_name(cell) for cell in cells]
                if set(required) <= set(header):
                    rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
                    return _table(path, header, dict(rows))
                if reader.line_num > 20:
                    break
    except (UnicodeDecodeError, csv.Error) as error:
        raise ScenegazeError(f"{path} is not UTF-8 CSV ({error}); save it as CSV UTF-8") from None
    raise ScenegazeError(f"{path} needs a header line with the columns {', '.join(required)}")


def _table(path: Path, header: list[str], rows: dict[int, list[str]]) -> Table:
    names = [name for name in header if name]
    require(len(set(names)) == len(names), f"{path} has two columns of one name; rename one")
    for line, row in rows.items():
        require(
            not "".join(row[len(header) :]).strip(),
            f"{path}, line {line}: there are more cells than the header has columns",
        )
    columns = {
        name: [row[i].strip() if i < len(row) else "" for row in rows.values()]
        for i, name in enumerate(header)
    }
    return Table(path, list(rows), columns)


@lru_cache(1 << 12)
def spreadsheet_text(name: str | None) -> str:
    """For a cell of CSV. A spreadsheet would run one that starts like a formula."""
    name = name or ""
    return "'" + name if name.lstrip().startswith(tuple("=+-@")) or name[:1].isspace() else name
