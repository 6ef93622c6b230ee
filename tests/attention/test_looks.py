from dataclasses import replace

import numpy as np
import pytest

from attention_scores import events_of
from results import CAMERA, Someone, of, play, result, target, zone
from scenegaze.attention import _facing, targets
from scenegaze.attention.counter import AttentionCounter
from scenegaze.base.clock import Clock
from scenegaze.base.errors import ScenegazeError
from scenegaze.coarse.priors import Priors
from scenegaze.config.schema import Config
from scenegaze.config.shapes import AttentionConfig, Target
from scenegaze.geometry.angles import BIN_CENTRES_DEG
from scenegaze.geometry.camera import Camera
from scenegaze.records import Look, Summary, Visit
from scenes import SIZE, project

WINDOW = target("window", (-1, 12), (1, 12))
LOOKS, AWAY = Someone(1, 0, 9, 180), Someone(1, 0, 9, 90)


def attention(*acts, shown=(WINDOW,), fps=10, **settings):
    (visit,) = of(Visit, events_of(play(*acts, fps=fps), Config(target=shown, **settings)))
    return visit.attention_s


@pytest.mark.parametrize("camera", [CAMERA, Camera(6, 35, 100, 4, -0.3), Camera(2, 5, 50, -3, 0.1)])
def test_floor_and_picture_agree_with_an_independent_projection(camera):
    places = np.random.default_rng(0).uniform((-3, 7), (3, 20), (50, 2))
    for up_m in (1.6, 0):
        pixels = project(np.column_stack([places, np.full(50, up_m)]), camera)
        np.testing.assert_allclose(camera.project(places, SIZE, up_m), pixels, atol=1e-6)
    np.testing.assert_allclose(camera.floor(pixels, SIZE), places, atol=1e-6)
    assert np.isnan(camera.project(np.array([0, -20]), SIZE)).all()
    assert np.isnan(camera.floor(np.array([640, -300]), SIZE)).all()


def test_facing_is_the_posterior_within_the_widened_span():
    """Against rays cast at the line, half a degree apart."""
    rng, headings = np.random.default_rng(1), np.radians(np.arange(0, 360, 0.5))
    scored = 0
    for _ in range(150):
        a, b, at = rng.uniform((-2.5, 7), (2.5, 12), (3, 2))
        someone = Someone(1, *at, rng.uniform(-180, 180), rng.uniform(15, 50))
        lines = targets.Targets([target("t", a, b, range_m=100)], CAMERA, SIZE)
        score = lines.facing(result(0, [someone]))[0]["t"]
        points = a + np.linspace(0, 1, 200)[:, None] * (b - a) - at
        distance = np.hypot(*points.T).min()
        across = abs(np.linalg.det([points[0], points[-1]])) / np.hypot(*(b - a))
        if distance < _facing.ARMS_LENGTH_M + 0.01:
            continue
        if across < distance * np.sin(np.radians(_facing.GLANCING_DEG)):
            assert score == 0
            continue
        hits = np.arctan2(points[:, 0], -points[:, 1])
        margin = min(np.radians(_facing.MARGIN_DEG), np.arctan2(_facing.MARGIN_M, distance))
        inside = np.cos(headings[:, None] - hits).max(1) > np.cos(margin)
        rays = np.column_stack([np.sin(headings), -np.cos(headings)])
        inside &= np.abs(rays @ (b - a)) < np.hypot(*(b - a)) * np.cos(
            np.radians(_facing.ALONG_DEG)
        )
        centres = someone.heading_deg + BIN_CENTRES_DEG
        density = np.interp(np.degrees(headings), centres, someone.posterior, period=360)
        share, blind = density[inside].sum() / density.sum(), inside.mean()
        assert score == pytest.approx(max(0, (share - blind) / (1 - blind)), abs=0.04)
        scored += score > 0.2
    assert scored > 15


@pytest.mark.parametrize(
    ("at", "heading_deg"), [((0, 8), 180), ((0, 12), 0), ((-2, 10), 90), ((2, 10), -90)]
)
def test_a_look_in_each_direction_and_none_with_ones_back_turned(at, heading_deg):
    pillar = (target("pillar", (-0.3, 9.7), (0.3, 10.3)),)
    assert attention((3, Someone(1, *at, heading_deg)), shown=pillar) == {"pillar": 2.9}
    assert attention((3, Someone(1, *at, heading_deg + 180)), shown=pillar) == {}


def test_a_look_starts_and_ends_when_it_really_did():
    counter, events, looking = AttentionCounter(Config(target=(WINDOW,)), Clock(0, True)), [], []
    for now in play((2, AWAY), (3, LOOKS), (2, AWAY)):
        events += counter.update(now)
        looking.append(counter.looking)
    start, end = events
    assert (start.phase, start.t, start.duration_s) == ("start", 1.9, None)
    assert (end.phase, end.t, end.duration_s) == ("end", 4.9, 3)
    assert end.time == "1970-01-01T00:00:04.900Z"
    assert (looking[21], looking[40], looking[-1]) == ({}, {1: "window"}, {})


@pytest.mark.parametrize("fps", [2, 3, 5, 10, 25, 60])
def test_lengths_are_in_seconds(fps):
    assert attention((2, AWAY), (0.4, LOOKS), (2, AWAY), fps=fps) == {}
    looked = attention((2, AWAY), (4, LOOKS), (2, AWAY), fps=fps)
    assert looked == {"window": pytest.approx(4, abs=0.15)}


def test_the_least_length_can_be_set():
    rules = AttentionConfig(min_look_s=3)
    assert attention((1, AWAY), (2.5, LOOKS), attention=rules) == {}
    assert attention((1, AWAY), (3.5, LOOKS), attention=rules) == {"window": 3.5}


def test_a_wavering_head_keeps_a_look_but_cannot_start_one():
    wavering = Someone(1, 0, 9, 180 - 40, 15)
    assert attention((1, AWAY), (20, wavering)) == {}
    acts = (1, AWAY), (2, LOOKS), (2, wavering), (0.3, AWAY), (1, LOOKS), (1, AWAY), (2, LOOKS)
    events = events_of(play(*acts), Config(target=(WINDOW,)))
    assert [look.duration_s for look in of(Look, events, phase="end")] == [5.3, 2]


@pytest.mark.parametrize("y", [9, 11.8])
def test_an_uncertain_direction_is_no_look_even_with_ones_nose_to_the_glass(y):
    assert attention((30, Someone(1, 0, y, 180, sd_deg=90))) == {}


def test_heading_for_a_target_is_no_look_but_a_glance_that_the_head_shows_is():
    def walker(path_deg, posterior):
        someone = Someone(1, 0, 9, path_deg)
        someone.person.walk_deg, someone.person.speed_mps = path_deg, 1.3
        someone.posterior = posterior / posterior.sum()
        return someone

    habit, head = Priors.load().steady_state(), Someone(1, 0, 9, 0, sd_deg=25).posterior
    assert not attention((5, walker(180, habit)))
    assert attention((5, walker(180, habit * head)))
    assert attention((2, walker(112.5, habit * np.roll(head, 6))))


def test_the_habit_that_is_divided_out_is_the_bundles_own():
    """Where all walkers keep their heads on their path, one who does so has shown nothing."""
    walker = Someone(1, 0, 9, 180)
    walker.person.walk_deg, walker.person.speed_mps = 180, 1.3

    def looks(steady_state):
        results = (replace(now, steady_state=steady_state) for now in play((5, walker)))
        return of(Look, events_of(results, Config(target=(WINDOW,))))

    walker.posterior = 0.98 * walker.posterior + 0.02 / 32
    assert looks(np.full(32, 1 / 32))
    assert not looks(walker.posterior)


def test_range_side_and_an_edge_on_view():
    behind, far, beside = Someone(1, 0, 14, 0), Someone(1, 0, 6, 180), Someone(1, 4, 11.8, -93)
    for ends in ((-1, 12), (1, 12)), ((1, 12), (-1, 12)):
        one_sided = (target("window", *ends, front=(0, 11)),)
        assert attention((3, LOOKS), shown=one_sided)
        assert not attention((3, behind), shown=one_sided)
    assert attention((3, behind))
    assert not attention((3, beside))
    assert attention((3, far), shown=(target("window", (-1, 12), (1, 12), range_m=6.5),))
    assert not attention((3, far), shown=(target("window", (-1, 12), (1, 12), range_m=5.5),))


@pytest.mark.parametrize("y", [11.7, 12, 12.3])
def test_someone_who_seems_to_stand_on_the_line_is_at_arms_length_from_it(y):
    one_sided = (target("window", (-1, 12), (1, 12), front=(0, 11)),)
    facing, turned, passing = (Someone(1, 0.8, y, heading_deg) for heading_deg in (180, 0, 90))
    assert attention((3, facing), shown=one_sided)
    assert not attention((3, turned), shown=one_sided)
    assert attention((3, facing)) and attention((3, turned))
    assert not attention((3, passing))


def test_a_head_that_points_along_a_long_window_is_not_looking_at_its_far_end():
    long = (target("window", (-4, 12), (4, 12)),)
    assert not attention((3, Someone(1, -3, 11.3, 97)), shown=long)
    assert attention((3, Someone(1, -3, 11.3, 125)), shown=long)


def test_one_look_credits_one_of_two_adjacent_targets():
    pair = target("left", (-1.5, 12), (0, 12)), target("right", (0, 12), (1.5, 12))
    torn = [(0.2, Someone(1, 0, 10, 180 + 3 * (-1) ** k)) for k in range(20)]
    assert list(attention((1, AWAY), *torn, shown=pair).values()) == [4]
    in_turn = (2, Someone(1, 0, 10, -150)), (3, Someone(1, 0, 10, 150))
    assert attention((1, AWAY), *in_turn, shown=pair) == {"left": 2, "right": 3}


def test_a_target_with_a_zone_has_only_those_in_it_for_an_audience():
    config = Config(
        target=(target("window", (-1, 12), (1, 12), zone="pavement"),),
        zone=(zone("pavement", -3, 9.5, 3, 12),),
    )
    events = events_of(play((3, LOOKS, Someone(2, 0, 10, 180), Someone(3, 1, 10, 0))), config)
    everyone, window = of(Summary, events)
    assert (everyone.impressions, window.impressions, window.watchers) == (3, 2, 1)
    assert (everyone.zone_visits, everyone.zones_s) == ({"pavement": 2}, {"pavement": 5.8})


def test_a_target_in_the_sky_is_named_and_never_reads_as_ignored(caplog):
    shown = Target("sign", ((0.4, 0.01), (0.6, 0.01))), WINDOW
    with pytest.raises(ScenegazeError, match="'sign' is at or above the horizon"):
        targets.require_on_floor(shown, CAMERA, SIZE)
    _, sign, window = of(Summary, events_of(play((3, LOOKS)), Config(target=shown)))
    assert (sign.impressions, sign.conversion, sign.floor_m) == (1, None, None)
    assert (window.conversion, window.floor_m) == (1, ((-1, 12), (1, 12)))
    assert caplog.text.count("horizon") == 1
