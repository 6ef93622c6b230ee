import numpy as np
import pytest

from results import CAMERA, Someone, result, target, zone
from scenegaze.attention.zones import Zones
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import Config, load_config
from scenegaze.config.shapes import Mask, Zone
from scenegaze.sinks.overlay import cone, draw
from scenegaze.vision.masks import masked
from scenes import SIZE

TARGET = "[[target]]\nname = 'a'\n"
LINE = TARGET + "ground = [[0.2, 0.5], [0.4, 0.5]]\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TARGET + "ground = [[410, 290], [450, 290]]", r"target 1: .*\[410, 290\].*divide pixels"),
        (TARGET + "ground = [[nan, 0.5], [0.4, 0.5]]", "fractions"),
        (TARGET + "ground = [[0.5, 0.5], [0.5, 0.5]]", "no length"),
        (TARGET + "ground = [[0.5, 0.5]]", "ground"),
        (LINE + "front = [0.9, 0.5]", "in line with ground"),
        (LINE + "range_m = 500", "range_m"),
        (LINE + "zone = 'hall'", "no .*zone.* has that name"),
        (TARGET, "needs ground.*or.*at_camera"),
        (TARGET + "at_camera = true", "needs width_m"),
        (TARGET + "at_camera = true\nwidth_m = 55", "in metres"),
        (TARGET + "at_camera = true\nwidth_m = nan", "in metres"),
        (TARGET + "at_camera = true\nwidth_m = 1\noffset_m = [0, -30]", "offset_m must"),
        (TARGET + "width_m = 1", "add at_camera = true"),
        (LINE + "at_camera = true\nwidth_m = 1", "either at_camera or on the floor"),
        (LINE * 2, "two targets"),
        ("[[mask]]\npolygon = [[0, 0], [0.5, 0.5], [1, 1]]", "no area"),
        ("[[mask]]\npolygon = [[0, 0], [1, 0], [0, 1], [1, 1]]", "crosses itself"),
        ("[attention]\nsummary_s = 7", "quarter of an hour"),
        ("[attention]\nmin_dwell_s = 60\nmax_dwell_s = 30", "less than"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    (tmp_path / "shop.toml").write_text(text)
    with pytest.raises(ScenegazeError, match=rf"shop\.toml: .*{cause}"):
        load_config(tmp_path / "shop.toml", {})


def test_a_mask_hides_a_poster_but_not_someone_before_it():
    closed_l = (0.1, 0.1), (0.3, 0.1), (0.3, 0.5), (0.6, 0.5), (0.6, 0.6), (0.1, 0.6), (0.1, 0.1)
    boxes = np.array([[15, 15, 10, 40], [15, 35, 10, 45], [40, 15, 10, 30]], float)
    assert masked([Mask(closed_l)], boxes, (100, 100)).tolist() == [True, False, False]


def test_someone_behind_a_counter_is_in_a_zone_drawn_on_the_floor_or_round_them():
    clerk, customer = Someone(1, 0, 10, 0, shown=0.5), Someone(2, 0, 8, 180)
    x, y, w, h = (clerk.box / (SIZE * 2)).tolist()
    round_them = Zone("till", ((x, y), (x + w, y), (x + w, y + 1.1 * h), (x, y + 1.1 * h)))
    for till in (zone("till", -1, 9.5, 1, 10.5), round_them):
        zones = Zones([till], CAMERA, SIZE)
        held = [zones.holding(p.person.box, (p.x, p.y)) for p in (clerk, customer)]
        assert held == [{"till": till}, {}]


def test_the_overlay_shows_doubt_targets_and_who_is_looking():
    sure, unsure = (cone(Someone(1, 0, 9, 180, sd_deg).person) for sd_deg in (10, 40))
    assert np.ptp(unsure[:, 0]) > 2.5 * np.ptp(sure[:, 0])
    config = Config(
        target=(target("<b>é</b>" * 30, (-1, 12), (1, 12)),),
        zone=(zone("mat", 1, 7, 3, 8),),
        mask=(Mask(((0, 0), (0.01, 0), (0, 0.01))),),
    )
    record, black = result(0, [Someone(1, 0, 9, 180)]).record, np.zeros((720, 1280, 3), np.uint8)
    x, y = (np.mean(config.target[0].ground, 0) * SIZE + (50, 0)).astype(int)
    idle, watched = (draw(black, record, config, who) for who in ({}, {1: config.target[0].name}))
    assert (idle[y, x].argmin(), watched[y, x].argmax()) == (1, 1)  # magenta, then green
    assert not black.any()
