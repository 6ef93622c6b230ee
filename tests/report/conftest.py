import os

import pytest

from reports import csv_rows, text
from scenegaze.report.local_time import Period
from scenegaze.report.report import write_report


@pytest.fixture
def report(tmp_path):
    """From events or bytes, a file for each, to the rows of the CSV and the page."""

    def made(*contents, suffix=".jsonl", first=None, last=None, timezone=None, **options):
        files = [tmp_path / f"{k}{suffix}" for k in range(len(contents))]
        for k, (file, content) in enumerate(zip(files, contents, strict=True)):
            file.write_bytes(content if isinstance(content, bytes) else text(content))
            os.utime(file, (k, k))
        page, hours = tmp_path / "page.html", tmp_path / "hours.csv"
        write_report(files, page, hours, Period(first, last, timezone), **options)
        return csv_rows(hours.read_bytes()), page.read_text()

    return made
