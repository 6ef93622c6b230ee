"""The `report` command."""

import gc
from argparse import ArgumentTypeError, Namespace
from datetime import date
from pathlib import Path

from scenegaze.cli.flags import AddCommand


def register(add: AddCommand) -> None:
    parser = add("report", _report)
    parser.add_argument("events", type=Path, nargs="+", metavar="EVENTS", help="files or folders")
    parser.add_argument("--out", type=Path, required=True, metavar="PAGE.html")
    parser.add_argument("--csv", type=Path, metavar="HOURS.csv", help="also each hour's totals")
    parser.add_argument("--from", dest="first", type=_day, metavar="DAY", help="like 2027-03-22")
    parser.add_argument("--to", dest="last", type=_day, metavar="DAY", help="the last day to count")
    parser.add_argument("--timezone", metavar="ZONE", help="like Europe/London, for every site")
    parser.add_argument("--title", help="the page's heading")


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
        if 1970 <= day.year < 3000:
            return day
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a day; write it like 2027-03-22")


def _report(args: Namespace) -> None:
    """Make a page of who looked at what, from the records of `run` or `pull`."""
    from scenegaze.report.local_time import Period
    from scenegaze.report.report import write_report

    gc.disable()  # records make no cycles, and searching them for some takes a fifth of the time
    period = Period(args.first, args.last, args.timezone)
    write_report(args.events, args.out, args.csv, period, args.title)
