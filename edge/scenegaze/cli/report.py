"""The `report` command."""

import gc
from argparse import ArgumentTypeError, Namespace
from datetime import date
from pathlib import Path

from scenegaze.base.errors import require
from scenegaze.cli.flags import AddCommand, add_force_flag


def register(add: AddCommand) -> None:
    parser = add("report", _report)
    parser.add_argument("events", type=Path, nargs="+", metavar="EVENTS", help="files or folders")
    parser.add_argument("--out", type=Path, required=True, metavar="PAGE.html")
    parser.add_argument("--csv", type=Path, metavar="HOURS.csv", help="also each hour's totals")
    parser.add_argument("--xlsx", type=Path, metavar="BOOK.xlsx", help="also an Excel workbook")
    parser.add_argument("--from", dest="first", type=_day, metavar="DAY", help="like 2027-03-22")
    parser.add_argument("--to", dest="last", type=_day, metavar="DAY", help="the last day to count")
    parser.add_argument("--timezone", metavar="ZONE", help="like Europe/London, for every site")
    parser.add_argument("--title", help="the page's heading")
    text = "the day of a change, to set the days from it beside those before; or two FIRST..LAST"
    parser.add_argument("--compare", type=_days, nargs="+", metavar="DAYS", help=text)
    text = "a result of `audit` to show; give it once for each camera"
    parser.add_argument("--audit", type=Path, action="append", metavar="FILE", help=text)
    add_force_flag(parser)


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
        if 1970 <= day.year < 3000:
            return day
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a day; write it like 2027-03-22")


def _days(text: str) -> list[date]:
    return [_day(part) for part in text.split("..")]


def _report(args: Namespace) -> None:
    """Make a page of who looked at what, from the records of `run` or `pull`."""
    from scenegaze.report.compare import Days, TwoPeriods
    from scenegaze.report.local_time import Period
    from scenegaze.report.report import write_report

    periods = None
    if args.compare:
        lengths = [len(days) for days in args.compare]
        require(
            lengths in ([1], [2, 2]),
            "--compare takes the day of a change, like 2027-03-15, or two periods, like "
            "2027-03-01..2027-03-14 2027-03-15..2027-03-28",
        )
        if lengths == [1]:
            periods = TwoPeriods.split_at(args.compare[0][0])
        else:
            periods = TwoPeriods(*sorted(Days(*days) for days in args.compare))
    gc.disable()  # records make no cycles, and searching them for some takes a fifth of the time
    write_report(
        *(
            args.events,
            args.out,
            args.csv,
            Period(args.first, args.last, args.timezone),
            args.title,
        ),
        xlsx=args.xlsx,
        periods=periods,
        audits=args.audit or (),
        force=args.force,
    )
