import subprocess
from datetime import date
from zipfile import ZipFile

import pytest

from builders import command, needs
from reports import csv_rows, shop, text
from scenegaze.base.errors import ScenegazeError
from scenegaze.report.compare import TwoPeriods
from scenegaze.report.report import write_report

NAMES = {"out": "page.html", "csv": "hours.csv", "xlsx": "book.xlsx"}


@pytest.fixture
def events(tmp_path):
    (path := tmp_path / "events.jsonl").write_bytes(text(shop()))
    return path


@pytest.mark.parametrize("flag", NAMES)
def test_an_output_replaces_only_its_own_kind(events, tmp_path, flag):
    outputs = {name: tmp_path / file for name, file in NAMES.items()}
    for _ in range(2):
        write_report([events], **outputs)
    outputs[flag].write_text("site,camera\nmy own work")
    with pytest.raises(ScenegazeError, match="--force"):
        write_report([events], **outputs)
    assert outputs[flag].read_text().endswith("my own work")
    write_report([events], **outputs, force=True)
    assert b"my own work" not in outputs[flag].read_bytes()
    with pytest.raises(ScenegazeError, match="also reads or writes"):
        write_report([tmp_path], **outputs | {flag: events}, force=True)
    with pytest.raises(ScenegazeError, match="must end in"):
        write_report([events], **outputs | {flag: tmp_path / "report.pdf"})


def test_the_commands_flags_reach_the_outputs(events, tmp_path):
    (page := tmp_path / "page.html").write_text("my own work")
    command("report", events, "--out", page, "--xlsx", tmp_path / "book.xlsx", "--force")
    assert "High Street" in page.read_text()
    assert "xl/worksheets/sheet2.xml" in ZipFile(tmp_path / "book.xlsx").namelist()


def test_libreoffice_reads_the_workbook_with_names_as_text(report, tmp_path):
    names = {"High Street": "0042", "window": "1E5", "poster": "=1+1", "door": "3/4 Café"}
    data = text(shop(hours=14) + shop("2027-06-03T12:00:00+00:00", seed=1))
    for old, new in names.items():
        data = data.replace(old.encode(), new.encode())
    book, periods = tmp_path / "book.xlsx", TwoPeriods.split_at(date(2027, 6, 3))
    hours, _ = report(data, xlsx=book, periods=periods)
    # Comma, double quote, UTF-8, values as they are shown, and every sheet.
    export = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true,false,false,-1"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    line = needs("soffice"), profile, "--headless", "--convert-to", export, book
    subprocess.run(line, cwd=tmp_path, check=True, capture_output=True)
    totals, comparison, read = (
        csv_rows((tmp_path / f"book-{sheet}.csv").read_bytes())
        for sheet in ("Totals", "Comparison", "Hours")
    )
    assert [(row["site"], row["camera"], row["target"]) for row in totals] == [
        ("0042", "3/4 Café", target) for target in ("", "1E5", "=1+1")
    ]
    assert (totals[0]["first_date"], totals[0]["last_date"]) == ("2027-06-01", "2027-06-03")
    assert {row["outcome"] for row in comparison} == {"no verdict"}
    assert any(not row["watchers"] for row in hours)
    for ours, theirs in zip(hours, read, strict=True):
        same = "site", "date", "hour", "start", "impressions", "watchers"
        assert [theirs[name] for name in same] == [ours[name] for name in same]
        if ours["conversion"]:
            percent = float(theirs["conversion_high"].removesuffix("%"))
            assert percent == pytest.approx(100 * float(ours["conversion_high"]), abs=0.051)
