import numpy as np

from scenegaze_trainer.simulate import HardShop, Shoppers
from scenegaze_trainer.simulate.looks import EYES


def seconds_facing(scene):
    """From the frames' truth alone: how long each head points at each display, give or take."""
    out = {}
    for truth in scene.truth():
        heading = np.radians(truth.yaw_deg) - np.arctan2(*truth.ground_m.T)
        for name, line in scene.displays.items():
            to = np.linspace(line.a, line.b, 30)[:, None] - truth.ground_m
            near = np.cos(np.arctan2(to[..., 0], -to[..., 1]) - heading) > np.cos(EYES + 0.02)
            for person in truth.id[near.any(0) & (line.out_m(truth.ground_m) > 0)].tolist():
                out[person, name] = out.get((person, name), 0) + 1 / scene.fps
    return out


def test_heads_follow_the_script():
    scene = Shoppers(3, 100)
    facing = seconds_facing(scene)
    looks = {(p, name): s for p, looks in scene.attention_s().items() for name, s in looks.items()}
    assert {name for _, name in looks} == {"window", "poster"}
    assert all(facing[look] > seconds - 0.15 for look, seconds in looks.items())


def test_nobody_looks_though_some_come_close_to_it():
    scene = Shoppers(3, 100, looking=0)
    everyone = set(scene.attention_s())
    assert not any(scene.attention_s().values())
    assert set() < scene.clear_of_displays(30) < scene.clear_of_displays(11) == everyone


def test_the_hard_shop_is_crowded_and_its_shelves_hide_legs():
    scene = HardShop(3, 140, fps=0.1, size=(480, 270))
    (empty, _), *frames = scene.frames()
    assert 17 <= np.mean([len(truth.id) for _, truth in frames[3:8]]) <= 24
    shelf, hidden = scene.stands[0].line, []
    for image, truth in frames:
        behind = (shelf.out_m(truth.ground_m) < 0) & (shelf.distance_m(truth.ground_m) < 2)
        for x, y, w, h in truth.box[behind & (np.abs(truth.ground_m[:, 0] + 1) < 2)].astype(int):
            shins = np.s_[y + h * 4 // 5 : y + h, x : x + w]
            hidden.append(np.abs(image[shins].astype(int) - empty[shins]).max() < 20)
    assert np.mean(hidden) > 0.3  # the rest have someone else in front of them
