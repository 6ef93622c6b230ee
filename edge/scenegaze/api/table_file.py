"""Writes the table as CSV, while it is being made."""

import csv
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from scenegaze.api.table import Row, rows_of
from scenegaze.base.csv_table import spreadsheet_text
from scenegaze.base.outputs import marked, require_writable
from scenegaze.config.schema import Config
from scenegaze.records import Frame

_HEADER = ",".join(Row._fields) + "\n"


def require_table(path: Path, others: Iterable[Path | str | None], force: bool) -> None:
    """Call it before the work starts. `others` are the command's inputs and its other outputs."""
    require_writable(path, "a table of people", marked(_HEADER.encode()), others, force)


class TableWriter:
    def __init__(self, file: TextIO) -> None:
        self._file, self._writer = file, csv.writer(file, lineterminator="\n")
        file.write(_HEADER)

    def write(self, record: Frame, looking: Mapping[int, str]) -> None:
        names = {id: spreadsheet_text(name) for id, name in looking.items()}
        self._writer.writerows(rows_of(record, names))
        self._file.flush()


@contextmanager
def table_file(path: Path, config: Config) -> Iterator[TableWriter]:
    """A new file can be read as it grows. An old one is replaced only once the new is whole."""
    # Excel needs a byte-order mark to read other letters, but many programs trip over one.
    encoding = "utf-8" if all(target.name.isascii() for target in config.target) else "utf-8-sig"
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding=encoding, newline="") as file:
            yield TableWriter(file)
        return
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, path.name)
        with partial.open("w", encoding=encoding, newline="") as file:
            yield TableWriter(file)
            file.flush()
            os.fsync(file.fileno())
        partial.chmod(path.stat().st_mode)
        partial.replace(path)
