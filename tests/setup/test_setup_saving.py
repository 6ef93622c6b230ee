import os
import random
import stat

import pytest

from scenegaze.base.errors import ScenegazeError
from scenegaze.config.schema import load_config
from scenegaze.local_page.server import ConflictError
from scenegaze.setup import config_file
from scenegaze.setup.config_file import KINDS, ConfigFile, Drawing

TYPED = """\
# The shop on the corner
site   = 'corner'    # as the client calls it

# the big one
[[target]]
name = "window"  # faces north
ground = [
  [0.50, 0.5],  # left
  [0.6, 0.5],
]
range_m = 6

[[zone]]
name = "till"
polygon = [[0.1, 0.1], [0.3, 0.1], [0.2, 0.3]]

# put up in May
[[target]]
Name = "poster"
Ground = [[0.1, 0.8], [0.2, 0.8]]   # roughly

# Home Assistant
[mqtt]
host = "broker"
username = "shop"
password = '''
[not a table]'''
"""
LINE, TRIANGLE = [[0.2, 0.6], [0.4, 0.6]], [[0.5, 0.5], [0.7, 0.5], [0.6, 0.9]]


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "shop.toml").write_text(TYPED)
    return path


def edited(path, change):
    file = ConfigFile(path)
    change(drawing := Drawing.of(file.load()))
    file.save(drawing)
    return path.read_bytes().decode()


def test_only_what_was_changed_changes(path):
    assert edited(path, lambda _: None) == TYPED
    text = edited(path, lambda d: [d.target[0].update(name="w"), d.target[1].update(ground=LINE)])
    assert text == TYPED.replace('"window"', '"w"').replace("[[0.1, 0.8], [0.2, 0.8]]", str(LINE))


def test_points_keep_the_comments_beside_them(path):
    text = edited(path, lambda d: d.target[0].update(ground=[[0.4, 0.5], [0.6, 0.5]]))
    assert text == TYPED.replace("0.50", "0.4")
    corners = "".join(f"  {point},  # corner {k}\n" for k, point in enumerate(TRIANGLE))
    path.write_text(typed := f"[[mask]]\npolygon = [\n{corners}]\n")
    more = [TRIANGLE[0], [0.6, 0.4], *TRIANGLE[1:]]
    text = edited(path, lambda d: d.mask[0].update(polygon=more, corners=[0, None, 1, 2]))
    assert text == typed.replace("corner 0\n", "corner 0\n  [0.6, 0.4],\n")
    assert edited(path, lambda d: d.mask[0].update(polygon=TRIANGLE, corners=[0, 2, 3])) == typed
    with pytest.raises(ScenegazeError, match="reload the page"):
        edited(path, lambda d: d.mask[0].update(polygon=more, corners=[0, 1, 2, 3]))


def test_numbers_that_did_not_change_keep_their_spelling(path):
    path.write_text(typed := "[[mask]]\npolygon = [ [0, 0.50],[1, 5e-1], [0.333333, 1.0] ]\n")
    moved = [[0, 0.5], [1, 0.4], [0.333333, 1]]
    assert edited(path, lambda d: d.mask[0].update(polygon=moved)) == typed.replace("5e-1", "0.4")


def test_deleting_and_adding_keep_the_comments_of_other_tables(path):
    new = {"name": "door", "ground": LINE, "front": None, "range_m": 8}
    assert edited(path, lambda d: d.target.append(new)) == TYPED.replace(
        "# Home", f'[[target]]\nname = "door"\nground = {LINE}\n\n# Home'
    )
    text = edited(path, lambda d: [d.target.pop(), d.zone.clear()])
    assert text == TYPED[: TYPED.index("[[zone]]")] + TYPED[TYPED.index("# put up") :]


@pytest.mark.parametrize("name", ["<b>x</b>", "=1+1", "a/#", 'a"\\\n[[zone]]', "窓 ${HOME}"])
def test_a_name_stays_text(path, name):
    edited(path, lambda d: [d.target[0].update(name=name), d.mask.append(mask(name))])
    config = load_config(path, {})
    assert config.target[0].name == config.mask[0].name == name


def mask(name=None):
    return {"name": name, "polygon": TRIANGLE}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# nothing yet",
        TYPED,
        TYPED.rstrip(),
        "\ufeff" + TYPED.replace("\n", "\r\n"),
        TYPED.replace("[[target]]", "  [[ TARGET ]]  # one").replace("range_m", "Range-M"),
        TYPED.replace("[[zone]]", "[zone]").replace("\n\n", "\n"),
        f'# top\ntarget = [\n  {{name = "a", ground = {LINE}}},\n'
        f'  {{name = "b", ground = {LINE}}}\n]\n'
        f"mask = {{polygon = {TRIANGLE}}}\nzone = []\n# lens\n[camera]\nheight_m = 3\n",
    ],
    ids=range(8),
)
def test_random_edits_of_configs_as_people_type_them(path, text):
    rng, remarks = random.Random(0), [s for s in text.splitlines() if s.startswith("#")]
    for _ in range(10):
        path.write_bytes(text.encode())
        for _ in range(3):
            drawing = Drawing.of(ConfigFile(path).load())
            for kind in KINDS:
                shapes = getattr(drawing, kind)
                shapes[:] = [shape for shape in shapes if rng.random() < 0.7]
                shapes += [{"ground": LINE, **mask(f"n{rng.random()}")}] * (rng.random() < 0.5)
                for shape in rng.sample(shapes, len(shapes) // 2):
                    front = rng.choice([None, [0.3, 0.99]])
                    shape.update(name=f"r{rng.random()}", front=front, staff=rng.random() < 0.5)
            ConfigFile(path).save(drawing)
            config, saved = load_config(path, {}), path.read_bytes().decode()
            for kind in KINDS:
                assert list(getattr(config, kind)) == [edit.shape for edit in drawing.edits(kind)]
            assert [s for s in saved.splitlines() if s.startswith("#")] == remarks
            assert saved.startswith("\ufeff") == text.startswith("\ufeff")
            assert saved.count("\r\n") == saved.count("\n") * ("\r" in text)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "poster"}, "two targets are named 'poster'"),
        ({"name": None}, "target 1 has no name"),
        ({"ground": [[0.5, 0.5], [0.5, 0.5]]}, "target 'window'.*no length"),
        ({"zone": "nowhere"}, "nowhere"),
        ({"index": 7}, "cannot keep"),
    ],
)
def test_a_bad_shape_is_named_and_nothing_is_written(path, change, message):
    with pytest.raises(ScenegazeError, match=message):
        edited(path, lambda d: d.target[0].update(change))
    assert path.read_text() == TYPED


def test_an_edit_made_meanwhile_is_never_lost(path, monkeypatch):
    file = ConfigFile(path)
    (drawing := Drawing.of(file.load())).mask.append(mask())
    path.write_text(TYPED.replace("corner", "square"))
    assert file.save(drawing).site == load_config(path, {}).site == "square"

    (drawing := Drawing.of(file.load())).mask.clear()
    path.write_text(theirs := TYPED.replace("range_m = 6", "range_m = 7"))
    with pytest.raises(ConflictError):
        file.save(drawing)
    assert path.read_text() == theirs

    write = config_file.write_atomically
    monkeypatch.setattr(
        config_file, "write_atomically", lambda *a: [path.write_text(""), write(*a)]
    )
    with pytest.raises(ConflictError):
        edited(path, lambda d: d.mask.append(mask()))
    assert path.read_text() == "" and list(path.parent.iterdir()) == [path]


def test_the_mode_the_group_and_a_link_are_kept(path, tmp_path):
    group = 4321 if os.geteuid() == 0 else max(os.getgroups(), default=os.getgid())
    os.chown(path, -1, group)
    path.chmod(0o660)
    (link := tmp_path / "link.toml").symlink_to(path)
    edited(link, lambda d: d.mask.append(mask()))
    assert link.is_symlink() and load_config(path, {}).mask
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o660, group)


def test_a_new_config_names_its_source_and_is_private_if_that_has_a_password(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = "shop.mp4", "shop.mp4", "rtsp://admin:hunter2@127.0.0.1/main"
    for name, source in zip(("a.toml", "new/b.toml", "c.toml"), sources, strict=True):
        file = ConfigFile(tmp_path / name, source)
        (drawing := Drawing.of(file.load())).mask.append(mask())
        file.save(drawing)
        assert load_config(file.path, {}).source in (str(tmp_path / "shop.mp4"), sources[2])
    assert (tmp_path / "a.toml").read_text().startswith('source = "shop.mp4"\n\n[[mask]]\n')
    assert stat.S_IMODE(file.path.stat().st_mode) == 0o600


@pytest.mark.parametrize("gone", range(4))
def test_removing_a_corner_takes_only_its_own_text(path, gone):
    square = [[0.1, 0.1], [0.9, 0.1], [0.9, 0.9], [0.1, 0.9]]
    kept = [k for k in range(4) if k != gone]
    fewer = {"polygon": [square[k] for k in kept], "corners": kept}
    lines = "".join(f"  # above {k}\n  {point},  # beside {k}\n" for k, point in enumerate(square))
    path.write_text(typed := f"[[mask]]\npolygon = [\n{lines}]\n")
    own_line = f"  {square[gone]},  # beside {gone}\n"
    assert edited(path, lambda d: d.mask[0].update(fewer)) == typed.replace(own_line, "")
    path.write_text(typed := f"[[mask]]\npolygon = {square}\n")
    shorter = typed.replace(str(square), str(fewer["polygon"]))
    assert edited(path, lambda d: d.mask[0].update(fewer)) == shorter
