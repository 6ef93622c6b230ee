"""A target at the camera."""

import math
import statistics
from dataclasses import replace

import pytest

from attention_scores import events_of
from attention_screen import clip, trials
from builders import output
from results import Someone, of, play, target
from scenegaze.config.schema import Config
from scenegaze.config.shapes import Target
from scenegaze.pipeline.loading import load_models
from scenegaze.records import Summary, Visit

SCREEN = Target("screen", at_camera=True, width_m=1.2, range_m=4)


def viewer(distance_m, yaw_deg=0, id=1):
    """The floor puts them 9 m away, as it does those whom an eye-level camera sees."""
    someone = Someone(id, 0, 9, yaw_deg)
    someone.person.distance_m = distance_m
    someone.person.head = 0, 0, 80 / distance_m, 100 / distance_m
    return someone


def visit_of(someone, pitch_deg=0, shown=SCREEN, judged=False):
    """With no `pitch_deg`, they show no face."""
    faces = {} if pitch_deg is None else {1: pitch_deg}
    results = [
        replace(now, face_pitch_deg=faces, least_face_px=24)
        for now in play((3, someone), judged=judged)
    ]
    (visit,) = of(Visit, events_of(results, Config(target=(shown,))))
    return visit


@pytest.mark.parametrize("distance_m", [0.5, 1, 3])
def test_a_face_must_be_turned_to_it_and_not_bent_over_a_phone(distance_m):
    for yaw_deg, pitch_deg in (0, 0), (12, -15), (-12, 10):
        assert visit_of(viewer(distance_m, yaw_deg), pitch_deg).attention_s == {"screen": 2.9}
    for yaw_deg, pitch_deg in (55, 0), (-55, 0), (0, -40), (0, 40):
        visit = visit_of(viewer(distance_m, yaw_deg), pitch_deg)
        assert (visit.attention_s, visit.targets) == ({}, {"screen": True})


def test_the_heads_size_decides_who_is_in_range():
    assert visit_of(viewer(3.8)).targets == {"screen": True}
    assert visit_of(viewer(4.2)).targets == {}


def test_an_offset_is_to_the_viewers_right_which_is_the_pictures_left():
    beside = Target("screen", at_camera=True, width_m=0.5, offset_m=(1, 0))
    turn_deg = math.degrees(math.atan2(1, 1.5))
    assert visit_of(viewer(1.5, -turn_deg), shown=beside).attention_s
    assert not visit_of(viewer(1.5, turn_deg), shown=beside).attention_s


def test_without_a_face_only_far_heads_can_look_and_only_if_they_are_judged():
    near = visit_of(viewer(1), None, judged=True)
    assert (near.attention_s, near.targets) == ({}, {"screen": True})
    assert visit_of(viewer(3.5), None, judged=True).attention_s
    far = visit_of(viewer(3.5), None)
    assert (far.attention_s, far.targets, far.judged) == ({}, {"screen": False}, False)


def test_it_counts_beside_a_floor_target_which_may_be_unjudged():
    config = Config(target=(SCREEN, target("window", (-1, 12), (1, 12))))
    for judged, expected in (True, [(2, 2), (1, 2), (1, 2)]), (False, [(1, 2), (1, 2), (0, 0)]):
        results = [
            replace(now, face_pitch_deg={1: 0}, least_face_px=24)
            for now in play((3, viewer(1), viewer(1, 180, id=2)), judged=judged)
        ]
        assert [(s.watchers, s.judged) for s in of(Summary, events_of(results, config))] == expected


def test_three_people_who_look_into_the_lens_are_three_watchers(shared, tmp_path):
    config = tmp_path / "screen.toml"
    config.write_text('[[target]]\nname = "screen"\nat_camera = true\nwidth_m = 0.6\n')
    video = shared / "data/close/facing.mp4"
    records = output(video, "--config", config, "--model-dir", shared / "models")
    (summary,) = (r for r in records if r["type"] == "summary" and r["target"])
    assert (summary["impressions"], summary["watchers"]) == (3, 3)
    people = [person for r in records if r["type"] == "frame" for person in r["people"]]
    assert {person["speed_mps"] for person in people} == {None}
    assert 1 < statistics.median(person["distance_m"] for person in people) < 2.2


def test_a_look_is_announced_within_half_a_second_of_its_least_length(shared):
    """Between looks, he turns aside or bends over. The shipped fine model was trained on him."""
    loaded = load_models(Config(model_dir=str(shared / "models"), target=(SCREEN,)))
    found = list(trials(loaded, clip(shared / "data/pointing04", 10), apart_s=0))
    assert [t.announced_s is not None for t in found] == [t.is_look for t in found]
    assert max(t.announced_s for t in found if t.is_look) <= 1.5
