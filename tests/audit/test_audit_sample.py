"""The sample and its scores, on a made-up crowd whose true figures are known."""

from dataclasses import replace

import numpy as np
import pytest

from scenegaze.audit import CLIPS, HEADS
from scenegaze.audit.sample import draw_sample
from scenegaze.audit.scoring import score
from scenegaze.audit.stored import plan_stretches
from scenegaze.audit.watched import Stretch, Watched
from scenegaze.config.schema import Config
from scenegaze.config.shapes import Target
from scenegaze.formats.answers import Answer, HeadLabel
from scenegaze.records import Frame, Person, Visit

CONFIG = Config(target=(Target("window", ((0.1, 0.5), (0.3, 0.5))),))
PEOPLE, STAY = 200, 4  # person k is in the frames from k, for STAY of them


def visit(id, counted=False, **fields):
    return Visit(
        **{"t": 0, "time": "", "clock_synced": False, "id": id, "dwell_s": 1, "zones_s": {}},
        **{"attention_s": {"window": 1} if counted else {}, "judged": True},
        **{"targets": {"window": True}} | fields,
    )


def crowd(counted=lambda id: id % 5 == 0):
    def person(id):
        return Person(id, (0, 0, 9, 9), (50 * (id % STAY), 20, 10, 10), yaw_deg=170.0)

    frames = [
        Frame(k, k / 5, [person(id) for id in range(max(k - STAY + 1, 0), k + 1)])
        for k in range(PEOPLE)
    ]
    stretch = Stretch(frames, [visit(id, counted(id)) for id in range(PEOPLE)])
    return Watched("f00d", (320, 240), [stretch], None)


def label(frame, id, yaw_deg=0.0, footage=None):
    return HeadLabel(footage, frame, 50 * (id % STAY) + 7, 27, yaw_deg)


def test_intervals_hold_the_true_figures():
    rng, watched, held = np.random.default_rng(0), crowd(), []
    errors = np.minimum(rng.lognormal(2.5, 0.9, (PEOPLE, PEOPLE)), 180)  # by frame and person
    counted = np.arange(PEOPLE) % 5 == 0
    looked = rng.random(PEOPLE) < np.where(counted, 0.8, 0.1)
    missed, false = rng.poisson(rng.gamma(2, 1, PEOPLE)), rng.integers(0, 2, PEOPLE)
    found = sum(len(record.people) for record in watched.frames) - false.sum()
    truths = (
        np.mean([errors[r.frame, person.id] for r in watched.frames for person in r.people]),
        *(looked[counted].mean(), counted[looked].mean(), found / (found + missed.sum())),
    )
    for trial in range(200):
        sample, blank = draw_sample(replace(watched, footage=str(trial)), CONFIG), Answer("", "", 0)
        answers = {}
        for head in sample.heads:
            error = errors[head.sighting.record.frame, head.sighting.person.id]
            answers[head.id] = replace(blank, yaw_deg=(170 + error + 180) % 360 - 180)
        for clip in sample.clips:
            answers[clip.id] = replace(blank, looked=bool(looked[clip.sightings[0].person.id]))
        for frame in sample.frames:
            k = frame.record.frame
            answers[frame.id] = replace(blank, missed=int(missed[k]), not_people=int(false[k]))
        held.append([(f.low, f.value, f.high) for f in score(sample, answers)])
    low, value, high = np.transpose(held, (2, 0, 1))
    assert (((low <= truths) & (truths <= high)).mean(0) >= 0.9).all()
    assert value.mean(0) == pytest.approx(truths, rel=0.08)
    assert (np.median(high - low, 0) < (14, 0.5, 0.6, 0.3)).all()


def test_more_questions_keep_the_earlier_ones_and_their_order_hides_the_answers():
    sample, more = draw_sample(crowd(), CONFIG), draw_sample(crowd(), CONFIG, heads=100)
    assert [head.id for head in more.heads][:HEADS] == [head.id for head in sample.heads]
    counted = [clip.counted for clip in sample.clips]
    assert sum(counted) == CLIPS / 2 and np.count_nonzero(np.diff(counted)) > 5
    few = draw_sample(crowd(lambda id: id < 2), CONFIG)
    assert (len(few.clips), few.counted, few.passed) == (CLIPS, 2, PEOPLE - 2)
    assert not any(score(sample, {}))


def test_staff_and_those_out_of_range_are_not_asked_about():
    watched = crowd()
    watched.stretches[0].visits = [visit(1, set_aside="staff"), visit(2, targets={}), visit(3)]
    assert [clip.sightings[0].person.id for clip in draw_sample(watched, CONFIG).clips] == [3]


def test_people_who_taught_the_bundle_never_count():
    watched = replace(crowd(), trained_on=[label(id, id) for id in range(0, PEOPLE, 2)])
    asked = {head.sighting.person.id for head in draw_sample(watched, CONFIG, heads=2000).heads}
    assert asked == set(range(1, PEOPLE, 2))
    labels = [label(id + 1, id, 160 if id % 2 else 170) for id in range(40)]
    labels += [label(50, 49, footage="beef"), HeadLabel(None, 52, 300, 200, 0)]
    sample = draw_sample(watched, CONFIG, labels=labels)
    error = score(sample, {}).direction_error_deg
    assert (sample.heads, error.value, error.answers) == ([], 10, 20)


def test_a_long_video_is_watched_for_the_budget_all_over_its_length():
    plan = plan_stretches(36_000, 900, "f00d")
    assert plan == plan_stretches(36_000, 900, "f00d") != plan_stretches(36_000, 900, "beef")
    assert sum(length_s for _, length_s in plan) == 900
    assert [start_s // 3600 for start_s, _ in plan] == list(range(10))
    assert plan_stretches(1000, 900, "f00d") == [(0, np.inf)]
