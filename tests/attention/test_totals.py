import gc
import tracemalloc
from collections import Counter
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from msgspec import structs

from attention_scores import events_of, total
from results import Someone, of, play, result, target, zone
from scenegaze.attention.counter import GONE_S, AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.config.schema import Config
from scenegaze.config.shapes import AttentionConfig, Target
from scenegaze.records import Look, Summary, Visit
from scenegaze.vision.tracker import KEEP_S

WINDOW = target("window", (-1, 12), (1, 12))
CONFIG = Config(target=(WINDOW,), timezone="Europe/London")
LOOKS, AWAY = Someone(1, 0, 9, 180), Someone(1, 0, 9, 90)
SOON_S = 3  # so that each of `passing` is counted before the next one comes


def passing(count, first=0):
    """Someone every 10 s, who stays for 5; every fourth looks for 2."""
    for id in range(first, first + count):
        away = replace(AWAY, id=id)
        yield from ((2, away), (2, away if id % 4 else replace(LOOKS, id=id)), (1, away), (5,))


def unix(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def test_a_summary_adds_up_the_visits_in_its_interval():
    events = events_of(play((1,), *passing(16)), CONFIG, unix("2025-05-01T10:00:20Z"), SOON_S)
    summaries = of(Summary, events, target="window")
    assert [s.time[11:] for s in summaries[:3]] == [
        "10:00:20.000Z",
        "10:01:00.000Z",
        "10:02:00.000Z",
    ]
    assert [(s.interval_s, s.observed_s, s.judged_s) for s in summaries[:2]] == [
        (40,) * 3,
        (60,) * 3,
    ]
    for s in summaries:
        visits = [v for v in of(Visit, events) if s.t <= v.t < s.t + s.interval_s]
        assert (s.impressions, s.watchers) == (
            len(visits),
            sum(bool(v.attention_s) for v in visits),
        )
    first = summaries[0]
    assert (first.conversion, first.dwell_s, first.attention_s) == (0.25, 5, 2)
    assert (total(events, "impressions"), first.timezone) == (16, "Europe/London")


def test_the_trackers_guesses_do_not_make_a_flicker_into_a_visit():
    results = list(play((1,), (1.4, AWAY), (5,)))
    assert len(of(Visit, events_of(results, Config()))) == 1
    for guessed in results[15:24]:
        guessed.found[:] = False
    assert not of(Visit, events_of(results, Config()))


def test_visits_need_no_target_and_flickers_are_not_visits():
    events = events_of(
        play((1,), (0.5, Someone(7, -4, 14, 0)), (2, AWAY), (2,), (2, AWAY)), Config()
    )
    (visit,), (summary,) = of(Visit, events), of(Summary, events)
    assert summary.judged_s == 0 < summary.observed_s  # or a report would say that nobody looked
    assert (visit.id, visit.dwell_s, visit.attention_s) == (1, 6, {})
    assert {point[:2] + point[3:] for point in visit.path} == {(0, 9, 90)}
    assert sum(point[2] for point in visit.path) == pytest.approx(6, abs=0.1)
    assert (summary.impressions, summary.conversion) == (1, None)


def test_a_night_changes_the_impressions_but_not_the_conversion():
    day, night = play(*passing(24)), play(*passing(24, 24), start=240, judged=False)
    events = events_of([*day, *night], CONFIG, gone_s=SOON_S)
    assert [total(events, k) for k in ("impressions", "judged", "watchers")] == [48, 24, 6]
    assert {(s.conversion, s.judged_s) for s in of(Summary, events) if s.t >= 240} == {(None, 0)}
    assert max(look.t for look in of(Look, events)) < 240


def test_a_direction_that_is_never_known_is_not_judged():
    events = events_of(play((5, AWAY, Someone(2, 1, 8, 0, sd_deg=300))), CONFIG)
    assert [visit.judged for visit in of(Visit, events)] == [True, False]
    assert of(Visit, events)[1].path[0][3] is None


def test_staff_and_posters_are_set_aside():
    config = Config(
        target=(WINDOW,),
        zone=(zone("till", -1, 9.5, 1, 11, staff=True),),
        attention=AttentionConfig(max_dwell_s=100),
    )
    clerk, poster = Someone(1, 0, 10, 180, shown=0.5), Someone(2, 0, 9, 180)
    inside, outside = Someone(3, 0, 10, 0), Someone(3, 2, 10, 0)
    acts = (10, clerk, poster, outside), (2, poster, inside), (90, replace(LOOKS, id=1), poster)
    events = events_of(play((1,), *acts), config)
    assert {v.id: v.set_aside for v in of(Visit, events)} == {1: "staff", 2: "too_long", 3: None}
    counted = [total(events, k) for k in ("set_aside", "impressions", "watchers", "attention_s")]
    assert counted == [2, 1, 0, 0]
    assert [(look.id, look.phase) for look in of(Look, events)] == [(2, "start"), (2, "end")]


def test_downtime_is_not_an_empty_street():
    counter = AttentionCounter(CONFIG, Clock(0, True))
    events = [event for now in play((50,), (9.1, LOOKS)) for event in counter.update(now)]
    events += [event for k in range(4 * 60, 4 * 150) for event in counter.idle(k / 4)]
    assert counter.looking == {}
    events += [event for now in play((40,), start=150) for event in counter.update(now)]
    summaries = of(Summary, events, target=None)
    assert [(s.observed_s, s.impressions) for s in summaries] == [(59, 1), (0, 0), (30, 0)]
    assert [look.phase for look in of(Look, events)] == ["start", "end"]
    assert len(counter.update(result(3e7))) == 2  # a year asleep is not half a million records


def test_idling_between_slow_frames_is_not_downtime():
    counter, events = AttentionCounter(CONFIG, Clock(0, True)), []
    for now in play((62, LOOKS), fps=0.5):
        events += counter.update(now) + counter.idle(now.record.t + 2.4)
    assert (of(Summary, events)[0].observed_s, of(Visit, events)) == (60, [])


@pytest.mark.parametrize("step_s", [55 * 365 * 86400 + 7, 3600, 2.5, -2.5, -3600])
def test_a_clock_step_moves_labels_and_nothing_else(step_s):
    clock = Clock(7200, False)
    counter, events = AttentionCounter(CONFIG, clock), []
    for now in play(*passing(20)):
        clock.origin += 1e-5  # slewing
        if now.record.t == 83:  # in the middle of a look
            clock.origin, clock.synced = clock.origin + step_s, step_s > 1e6
        events += counter.update(now)
    events += counter.close()
    steady = events_of(play(*passing(20)), CONFIG)
    for field in ("impressions", "watchers", "dwell_s", "attention_s", "observed_s", "interval_s"):
        assert total(events, field) == pytest.approx(total(steady, field), abs=0.01)
    for s in of(Summary, events):
        assert unix(s.time) - s.t == pytest.approx(7200 + step_s * (s.t > 82), abs=0.05)
        assert unix(s.time) % 60 + s.interval_s < 60.05
        assert s.clock_synced == (s.t > 82 and step_s > 1e6)


@pytest.mark.parametrize(
    ("zone_name", "start", "hours"),
    [
        ("Europe/London", "2025-06-30T22:50:00Z", ["30 23 BST", "01 00 BST"]),
        ("Europe/London", "2025-03-30T00:50:00Z", ["30 00 GMT", "30 02 BST"]),
        ("Europe/London", "2025-10-26T00:50:00Z", ["26 01 BST", "26 01 GMT"]),
        ("Asia/Kathmandu", "2025-06-30T18:05:00Z", ["30 23 +0545", "01 00 +0545"]),
    ],
)
def test_midnight_and_daylight_saving_split_the_totals_at_the_hour(zone_name, start, hours):
    config = Config(target=(WINDOW,), timezone=zone_name, attention=AttentionConfig(summary_s=900))
    events = events_of(play(*passing(120), fps=2), config, unix(start), SOON_S)
    counts = Counter()
    for s in of(Summary, events, target="window"):
        local = datetime.fromtimestamp(unix(s.time), ZoneInfo(s.timezone))
        counts[f"{local:%d %H %Z}"] += s.impressions
    assert counts == dict.fromkeys(hours, 60)


def test_a_changed_config_cuts_the_interval_and_keeps_the_visit():
    counter = AttentionCounter(CONFIG, Clock(0, True))
    events = [event for now in play((1,), (4, LOOKS)) for event in counter.update(now)]
    assert of(Look, counter.configure(Config(target=(WINDOW,), site="other"))) == []
    moved = Config(target=(target("door", (-1, 11), (1, 11)),))
    (ended,) = counter.configure(moved)
    assert (ended.target, ended.duration_s) == ("window", 4)
    events = [event for now in play((3, LOOKS), start=5) for event in counter.update(now)]
    events += counter.close()
    assert of(Visit, events)[0].attention_s == {"window": 4, "door": 3}
    assert [(s.target, s.t, s.watchers) for s in of(Summary, events)] == [
        (None, 4.9, 1),
        ("door", 4.9, 1),
    ]


def test_memory_does_not_grow_with_a_long_stay_or_with_many_tracks():
    config = Config(target=(WINDOW,), zone=(zone("mat", -1, 8, 1, 10),))
    counter, now = (
        AttentionCounter(config, Clock(0, True)),
        result(0, [LOOKS, replace(LOOKS, id=2)]),
    )
    tracemalloc.start()
    try:
        for k in range(3000):
            now.record.t, now.record.people[1].id = 2.0 * k, 2 + k // 2
            counter.update(now)
            if k == 500:
                before = tracemalloc.get_traced_memory()[0]
        gc.collect()  # which also empties the free lists
        grown = tracemalloc.get_traced_memory()[0] - before
    finally:
        tracemalloc.stop()
    assert grown < 20_000
    assert len(of(Visit, counter.close(), id=1)[0].path) <= 16


def test_someone_hidden_for_a_while_stops_looking_at_once_but_is_one_visit():
    counter, sent_t = AttentionCounter(CONFIG, Clock(0, True)), []
    for now in play((1,), (5, LOOKS), (KEEP_S,), (5, LOOKS)):
        sent_t += [now.record.t for _ in of(Look, counter.update(now), phase="end")]
    (visit,) = of(Visit, counter.close())
    assert sent_t == [pytest.approx(7, abs=0.15)]
    assert (visit.dwell_s, visit.attention_s) == (10 + KEEP_S, {"window": 10})


def test_a_track_that_breaks_in_mid_picture_is_one_visit():
    again, elsewhere = Someone(2, 0.8, 9, 180), Someone(2, -5, 14, 0)
    (visit,) = of(Visit, events_of(play((1,), (20, AWAY), (1,), (20, again)), CONFIG))
    assert (visit.id, visit.tracks, visit.dwell_s) == (2, [1, 2], 41)
    assert (visit.attention_s, visit.targets) == ({"window": 20}, {"window": True})
    assert sum(seconds for x, _, seconds, _ in visit.path if x == 0) == pytest.approx(20, abs=4)
    at_edge, entering = Someone(1, 6.3, 9, 90), Someone(2, 6.3, 9, -90)
    for acts in (
        [(3, AWAY), (1,), (3, elsewhere)],
        [(3, AWAY), (5,), (3, again)],
        [(3, AWAY, again), (3, again)],
        [(3, at_edge), (1,), (3, entering)],
    ):
        assert [v.tracks for v in of(Visit, events_of(play(*acts), CONFIG))] == [[1], [2]]


def test_a_look_never_passes_to_someone_who_turns_up_in_the_same_place():
    events = events_of(play((1,), (5, LOOKS), (0.3,), (5, replace(AWAY, id=2))), CONFIG)
    assert {v.id: v.attention_s for v in of(Visit, events)} == {1: {"window": 5}, 2: {}}


@pytest.mark.parametrize("gap_s", [2.5, 7, 900])
def test_a_gap_in_footage_is_downtime_that_no_visit_or_look_spans(gap_s):
    events = events_of([*play((5, LOOKS)), *play((5, LOOKS), start=5 + gap_s)], CONFIG)
    assert [(v.dwell_s, v.attention_s) for v in of(Visit, events)] == [(4.9, {"window": 4.9})] * 2
    assert total(events, "observed_s") == pytest.approx(9.8)


def test_impressions_are_those_who_came_within_range_on_the_front():
    ends = (-1, 12), (1, 12)
    shown = target("near", *ends, (0, 11), range_m=2), target("far", *ends, (0, 11), range_m=4)
    close, behind, distant = Someone(2, 1, 11, 0), Someone(3, 0, 13, 0), Someone(4, 0, 6, 0)
    unsure = Someone(5, -1, 9, 0, sd_deg=300)
    events = events_of(play((3, AWAY, close, behind, distant, unsure)), Config(target=shown))
    assert [v.targets for v in of(Visit, events)] == [
        *({"far": True}, {"near": True, "far": True}, {}, {}),
        {"far": False},
    ]
    assert [(s.impressions, s.judged) for s in of(Summary, events)] == [(5, 4), (1, 1), (3, 2)]


def test_frames_name_the_targets_that_cannot_be_judged():
    sky = Target("sky", ((0.4, 0.01), (0.6, 0.01)))
    day, night = result(0), result(0.1, judged=False)
    events_of([day, night], Config(target=(WINDOW, sky)))
    assert (day.record.unjudged, night.record.unjudged) == (("sky",), ("window", "sky"))


def test_each_summary_is_of_one_finder():
    learned = [replace(now, finder="scene") for now in play((2, AWAY), (GONE_S + 1,))]
    events = events_of([*learned, *play((2, replace(AWAY, id=2)), start=GONE_S + 3)], CONFIG)
    assert [v.finder for v in of(Visit, events)] == ["scene", "general"]
    summaries = of(Summary, events, target=None)
    assert [(s.finder, s.impressions) for s in summaries] == [("scene", 1), ("general", 1)]
    assert total(events, "observed_s") == pytest.approx(GONE_S + 4.9)


def test_summaries_show_a_change_in_how_people_are_counted_and_no_other():
    def marks(*shown, **settings):
        summaries = of(Summary, events_of(play((1,)), Config(target=shown, **settings)))
        return summaries[1].settings, summaries[1].shape

    settings, shape = marks(WINDOW)
    door, renamed = target("door", (2, 9), (3, 9)), structs.replace(WINDOW, name="shop front")
    slower = AttentionConfig(summary_s=300)
    assert marks(renamed, door, site="other", attention=slower) == (settings, shape)
    stricter = marks(WINDOW, attention=AttentionConfig(min_look_s=2))
    shorter = marks(structs.replace(WINDOW, range_m=3))
    assert (stricter[1], shorter[0]) == (shape, settings)
    assert stricter[0] != settings and shorter[1] != shape
    zoned = structs.replace(WINDOW, zone="mat")
    small, large = (marks(zoned, zone=(zone("mat", -1, 8, x, 10),)) for x in (1, 2))
    assert small[1] != large[1]
