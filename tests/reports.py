"""Made-up events for the report's tests, and ways to read what it writes."""

import csv
import html
import re

import msgspec

from report_events import shop_events
from scenegaze.records import Visit, json_line

NOON = "2027-06-01T12:00:00+00:00"


def shop(start=NOON, hours=1, **options):
    return list(shop_events(start, hours, **{"summary_s": 900, "busy": 0.7, **options}))


def text(events):
    return b"".join(map(json_line, events))


def changed(events, **fields):
    return [msgspec.structs.replace(event, **fields) for event in events]


def visits(events):
    return [event for event in events if isinstance(event, Visit)]


def total(rows, column="impressions", target=""):
    return sum(float(row[column] or 0) for row in rows if row["target"] == target)


def csv_rows(data):
    return list(csv.DictReader(data.decode("utf-8-sig").splitlines()))


def words(page):
    """The text of the page's sites."""
    main = page[page.index("<main>") : page.index("</main>")]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())
