from dataclasses import replace
from pathlib import Path

import pytest

from scenegaze.formats.bundle import Bundle, Site
from scenegaze.formats.verdict import Seen, SiteWatch, judge
from scenegaze.records import Frame, Person

RELEASED = Bundle.load(Path(__file__).parents[1] / "data/v1/street.gaze")
GOOD = Site(fps=10, minutes=30, head_px=28, cone_deg=30, coverage=1)
CROWD = Site(fps=2, minutes=8.3, head_px=13.8, cone_deg=41.6, coverage=1)


def learned(site, **changes):
    return replace(RELEASED, training=replace(RELEASED.training, site=replace(site, **changes)))


@pytest.mark.parametrize(
    ("changes", "grade", "words"),
    [
        ({}, "good", "scenegaze audit"),
        ({"head_px": None}, "good", "enough pictures a second"),
        ({"fps": 2}, "usable", "set it to 5 or more"),
        ({"fps": 1}, "not yet", "set it to 5 or more"),
        ({"head_px": 15}, "usable", "15 pixels tall. Zoom in"),
        ({"head_px": 8}, "not yet", "Zoom in"),
        ({"cone_deg": 50}, "usable", "50° either way"),
        ({"cone_deg": 85}, "not yet", "[teachers]"),
        ({"coverage": 5 / 8}, "usable", "5 of the 8 directions"),
        ({"coverage": 2 / 8}, "not yet", "the other ways"),
        ({"minutes": 8}, "usable", "8 minutes"),
        ({"minutes": 1}, "not yet", "60 seconds"),
    ],
)
def test_each_fact_can_hold_a_site_back_and_has_its_remedy(changes, grade, words):
    verdict = judge(learned(GOOD, **changes))
    assert verdict.grade == grade and words in str(verdict)
    assert grade == "good" or len(verdict.advice) == 1


def test_one_minute_of_a_crowd_is_worse_than_all_of_it_and_says_so_first():
    assert judge(learned(CROWD)).grade == "usable"
    verdict = judge(learned(CROWD, minutes=1))
    assert verdict.grade == "not yet" and "60 seconds" in verdict.advice[0]


def test_what_the_camera_shows_now_counts_before_what_was_learned():
    assert judge(learned(GOOD), Seen(fps=2, head_px=15)).grade == "usable"
    assert judge(learned(GOOD, fps=1), Seen(fps=10)).grade == "good"


def test_without_facts_about_the_learning_no_site_is_good():
    sound = Seen(15, 30, 25)
    assert judge(None, sound).grade == judge(None).grade == "not yet"
    assert judge(RELEASED, sound).grade == judge(RELEASED).grade == "usable"
    assert judge(RELEASED, replace(sound, cone_deg=85)).grade == "not yet"


def test_a_watch_takes_medians_through_bunched_frames_and_a_gap():
    def person(speed_mps, interval_deg):
        box = 0, 0, 12, 15
        return Person(1, box, box, interval_deg=interval_deg, speed_mps=speed_mps)

    watch = SiteWatch()
    assert watch.seen() == Seen()
    people = [person(0.1, 50), person(1.2, 20), person(1.3, 20)]
    for index in range(400):
        t = index // 2 / 4 + index % 2 * 0.001 + 900 * (index > 300)
        watch.add(Frame(index, t, people))
    assert watch.seen() == Seen(fps=8, head_px=15, cone_deg=50)
