"""Sheets as CSV, or as an Excel workbook. In both, a name is never run as a formula."""

import csv
import io
import zipfile
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path

import xlsxwriter

from scenegaze.base.csv_table import spreadsheet_text
from scenegaze.report.sheets import NAMES, Cell, Sheet

WORKBOOK_ROWS = 1_048_575  # Excel's limit, less the header
_AUTHOR = "scenegaze report"
_NO_DATE = datetime(1980, 1, 1)  # as in its zip entries, so the same events give the same file


def as_csv(sheet: Sheet) -> bytes:
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(sheet.header)
    for row in sheet.rows:
        figures = (str(x).lower() if isinstance(x, bool) else x for x in row[len(NAMES) :])
        writer.writerow([*map(spreadsheet_text, row[: len(NAMES)]), *figures])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _width(heading: str) -> int:
    """In characters."""
    return {"start": 26, "sentence": 110}.get(heading, 20 if heading in NAMES else len(heading) + 7)


def as_workbook(sheets: Iterable[Sheet]) -> bytes:
    """Text is stored as text, so a site called 0042 does not become 42."""
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"constant_memory": True}) as book:
        book.set_properties({"author": _AUTHOR, "created": _NO_DATE})
        bold, day = book.add_format({"bold": True}), book.add_format({"num_format": "yyyy-mm-dd"})
        percent = book.add_format({"num_format": "0.0%"})
        for name, header, rows in sheets:
            sheet, number = book.add_worksheet(name), 0
            for column, heading in enumerate(header):
                is_rate = heading.startswith(("conversion", "difference"))
                sheet.set_column(column, column, _width(heading), percent if is_rate else None)
            sheet.write_row(0, 0, header, bold)
            for number, row in enumerate(rows, 1):
                for column, cell in enumerate(row):
                    _write_cell(sheet, number, column, cell, day)
            sheet.freeze_panes(1, len(NAMES))
            sheet.autofilter(0, 0, number, len(header) - 1)
    return data.getvalue()


def _write_cell(
    sheet: "xlsxwriter.worksheet.Worksheet", row: int, column: int, cell: Cell, day_format: object
) -> None:
    if isinstance(cell, str):
        sheet.write_string(row, column, cell)  # `write` would look for formulas and links
    elif isinstance(cell, date):
        sheet.write_datetime(row, column, cell, day_format)
    elif cell is not None:
        sheet.write(row, column, cell)


def is_own_workbook(path: Path) -> bool:
    """One that someone has since saved from a spreadsheet is theirs."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("docProps/core.xml") as properties:
            return f"<cp:lastModifiedBy>{_AUTHOR}<".encode() in properties.read(1 << 16)
    except (zipfile.BadZipFile, KeyError):
        return False
