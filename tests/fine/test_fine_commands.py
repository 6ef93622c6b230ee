"""`fine train`, `fine predict` and `fine attach`, as users run them."""

import csv
import io
import json
import shutil
import subprocess
import sys
from argparse import Namespace
from dataclasses import replace
from itertools import product
from unittest.mock import MagicMock, Mock

import cv2
import numpy as np
import pytest

from builders import command, random_bundle, refusal, write_video
from fine_builders import portraits, random_fine_model, staged
from scenegaze.base.errors import ScenegazeError
from scenegaze.fine.faces import FaceFinder
from scenegaze.formats.bundle import Bundle, load_fine
from scenegaze_trainer.fine import augment, train
from scenegaze_trainer.fine.examples import read_examples
from scenegaze_trainer.fine.labels import read_labels


@pytest.fixture
def models(shared):
    return "--model-dir", shared / "models"


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def predicted(*arguments):
    return list(csv.DictReader(io.StringIO(command("fine", "predict", *arguments).stdout)))


def yaws(rows, column="yaw_deg"):
    return np.array([float(row[column] or "nan") for row in rows])


@pytest.fixture(scope="module")
def own(shared, made_once):
    """own.fine, from three people's labels as a European spreadsheet saves them."""

    def make(folder):
        lines = ["Kiosk study;;", "Image;Person;Yaw deg;Pitch deg", ";;"]
        for person in 2, 4, 6:
            poses = portraits(shared, person).items()
            lines += [
                f"{path};P{person};{yaw},0;{0 if yaw % 45 == 0 else ''}" for yaw, path in poses
            ]
            for pitch, yaw in product((-30, 30), (-30, 0, 30)):
                lines.append(f"{portraits(shared, person, pitch)[yaw]};p{person};{yaw};{pitch}")
        cv2.imwrite(str(folder / "wall.png"), np.full((90, 120, 3), 128, np.uint8))
        (folder / "labels.csv").write_text("\r\n".join([*lines, "wall.png;P2;0"]), "utf-8-sig")
        flags = "--out", folder / "own.fine", "--model-dir", shared / "models"
        done = command("fine", "train", folder / "labels.csv", *flags)
        (folder / "said.txt").write_text(done.stdout + done.stderr)

    return made_once("own_fine", make)


def test_a_model_of_three_people_serves_a_fourth(own, shared, models, tmp_path):
    said = (own / "said.txt").read_text()
    assert "no face in 1 of 58 images (line 61)" in said
    assert [line.split()[1:3] for line in said.splitlines() if line.startswith("person")] == [
        [name, "19"] for name in ("p2", "p4", "p6")
    ]
    poses = portraits(shared, 13)
    faces = write_csv(tmp_path / "faces.csv", "image", [[path] for path in poses.values()])
    mine, shipped = (
        yaws(predicted(faces, *models, *b)) for b in (["--bundle", own / "own.fine"], [])
    )
    assert np.abs(mine - list(poses)).mean() < 12 and (mine != shipped).any()


def test_the_pitch_is_learned_from_the_rows_that_have_one(own, shared, models, tmp_path):
    assert load_fine(own / "own.fine").pitch
    assert ["pitch", "33"] in [line.split()[:2] for line in (own / "said.txt").open()]
    truth = [-30, 0, 30]
    faces = write_csv(tmp_path / "f.csv", "image", [[portraits(shared, 13, p)[15]] for p in truth])
    for bundle in ["--bundle", own / "own.fine"], []:
        assert yaws(predicted(faces, *models, *bundle), "pitch_deg") == pytest.approx(truth, abs=15)


def test_a_model_goes_into_a_bundle_and_outlasts_its_retraining(own, archives, motion, tmp_path):
    random_bundle(motion).save(scene := tmp_path / "shop.gaze")
    command("fine", "attach", own / "own.fine", scene)
    facts = json.loads(command("inspect", scene).stdout)
    assert facts["fine"]["training"]["people"] == 3
    assert (Bundle.load(scene).forest.leaves == random_bundle(motion).forest.leaves).all()
    command("train", archives / "test.npz", "--out", scene, "--recipe", "paper")
    assert Bundle.load(scene).training.recipe == "paper"
    assert load_fine(scene).id == load_fine(own / "own.fine").id


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (["gone.jpg", "a", 0], "line 3: the image 'gone.jpg' is not there"),
        (["a.jpg", "a", "left"], "line 3: yaw_deg is 'left'"),
        (["a.jpg", "a", 270], "line 3: yaw_deg is 270"),
        (["a.jpg", "", 0], "line 3: name the person"),
        (["a.jpg", "a", 30], "at least 20 faces, and 2 people"),
    ],
)
def test_bad_labels_are_refused_by_row(tmp_path, row, cause):
    (tmp_path / "a.jpg").touch()
    labels = write_csv(tmp_path / "l.csv", "image,person,yaw_deg", [["a.jpg", "a", 15], row])
    with pytest.raises(ScenegazeError, match=cause):
        read_labels(labels)


@pytest.mark.parametrize(
    ("pitches", "cause"),
    [
        ([120, 0] * 10, "line 2: pitch_deg is 120"),
        ([10, 0] + [""] * 18, "gives pitch_deg for 2 faces"),
        ([0.5, -0.5] * 10, "radians; give pitch_deg in degrees"),
    ],
)
def test_bad_pitches_are_refused(tmp_path, pitches, cause):
    (tmp_path / "a.jpg").touch()
    rows = [["a.jpg", i % 2, 4 * i, pitch] for i, pitch in enumerate(pitches)]
    labels = write_csv(tmp_path / "l.csv", "image,person,yaw_deg,pitch_deg", rows)
    with pytest.raises(ScenegazeError, match=cause):
        read_labels(labels)


def test_refused_labels_leave_no_file(models, tmp_path):
    labels = write_csv(tmp_path / "l.csv", "image,person,yaw_deg", [])
    assert "at least 20" in refusal("fine", "train", labels, "--out", tmp_path / "out", *models)
    assert not (tmp_path / "out").exists()


def test_training_replaces_another_kind_of_file_only_if_forced(
    own, shared, motion, tmp_path, monkeypatch
):
    model = random_fine_model()
    monkeypatch.setattr(train, "read_examples", lambda *_: MagicMock(plain=np.ones(1)))
    monkeypatch.setattr(train, "learn", lambda *_: Mock(model=model))
    monkeypatch.setattr(train, "scores", lambda *_: "")

    def train_into(out, force=False):
        flags = {"seed": 0, "credit": "", "model_dir": str(shared / "models"), "force": force}
        train.train_command(Namespace(labels=own / "labels.csv", out=out, **flags))

    (video := tmp_path / "shop.mp4").write_bytes(b"footage")
    with pytest.raises(ScenegazeError, match="--force"):
        train_into(video)
    assert video.read_bytes() == b"footage"
    with pytest.raises(ScenegazeError, match="also reads"):
        train_into(own / "labels.csv", force=True)
    train_into(video, force=True)
    train_into(video)  # now its own output
    assert load_fine(video).id == model.id
    random_bundle(motion).save(scene := tmp_path / "shop.gaze")
    train_into(scene, force=True)
    assert Bundle.load(scene).fine.id == model.id


def test_attaching_displaces_another_model_only_if_forced(motion, tmp_path):
    old, new = random_fine_model(0), random_fine_model(1)
    new.save(path := tmp_path / "new.fine")
    random_bundle(motion).save(plain := tmp_path / "a.gaze")
    replace(random_bundle(motion), fine=old).save(taken := tmp_path / "b.gaze")
    assert "--force" in refusal("fine", "attach", path, plain, taken)
    assert (load_fine(plain), load_fine(taken).id) == (None, old.id)
    command("fine", "attach", path, plain, taken, "--force")
    command("fine", "attach", path, plain, taken)
    assert load_fine(plain).id == load_fine(taken).id == new.id


def test_pictures_give_rows_in_order_without_the_trainers_libraries(shared, models, tmp_path):
    poses, rng = portraits(shared, 4), np.random.default_rng(0)
    shutil.copy(poses[45], tmp_path / "=right.jpg")
    cv2.imwrite(str(tmp_path / "noise.png"), rng.integers(0, 256, (300, 400, 3), np.uint8))
    cv2.imwrite(str(tmp_path / "far.png"), staged(poses[-45], 0.3, 100))
    cv2.imwrite(str(tmp_path / "grey.png"), cv2.imread(str(poses[0]), cv2.IMREAD_GRAYSCALE))
    names = ["=right.jpg", "noise.png", "far.png", "grey.png"]
    faces = write_csv(tmp_path / "faces.csv", "image", [[name] for name in names])
    barred = "dict.fromkeys(['scipy', 'sklearn', 'cma', 'scenegaze_trainer'])"
    script = (
        f"import sys, scenegaze.cli.main as c; sys.modules.update({barred}); sys.exit(c.main())"
    )
    arguments = [sys.executable, "-c", script, "fine", "predict", faces, "--density", *models]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert list(rows[0])[:5] == ["image", "yaw_deg", "confidence", "pitch_deg", "p_-90"]
    assert [row["image"] for row in rows] == ["./=right.jpg", *names[1:]]
    assert yaws(rows) == pytest.approx([45, np.nan, -45, 0], abs=16, nan_ok=True)
    assert "no face in 1 of 4 images" in done.stderr and not rows[1]["confidence"]
    density = np.array([float(rows[0][f"p_{angle}"]) for angle in range(-90, 91)])
    assert density.sum() == pytest.approx(1, abs=0.01)
    assert density.argmax() - 90 == pytest.approx(yaws(rows)[0], abs=1.5)


def test_a_leaning_or_sideways_face_is_set_upright(shared, models, tmp_path):
    image, rolls_deg = cv2.imread(str(portraits(shared, 6)[45])), (-90, -45, -25, 45, 90, 180)
    for roll_deg in rolls_deg:
        turn = cv2.getRotationMatrix2D((192, 144), roll_deg, 0.7)
        turned = cv2.warpAffine(image, turn, (384, 288), borderMode=cv2.BORDER_REPLICATE)
        cv2.imwrite(str(tmp_path / f"{roll_deg}.png"), turned)
    faces = write_csv(tmp_path / "faces.csv", "image", [[f"{roll}.png"] for roll in rolls_deg])
    assert yaws(predicted(faces, *models)) == pytest.approx([45] * 6, abs=12)


def test_a_face_is_found_in_a_picture_of_any_size(shared, models, tmp_path):
    image = cv2.imread(str(portraits(shared, 6)[30]))
    hall = np.full((1600, 2400, 3), 140, np.uint8)
    hall[300:396, 1900:2028] = cv2.resize(image, (128, 96), interpolation=cv2.INTER_AREA)
    pictures = {
        "hall": hall,
        "huge": cv2.resize(image, None, fx=8, fy=8),
        "tiny": cv2.resize(image, (64, 48), interpolation=cv2.INTER_AREA),
        "strip": np.hstack([image, np.full((288, 2000, 3), 140, np.uint8)]),
    }
    for name, picture in pictures.items():
        cv2.imwrite(str(tmp_path / f"{name}.jpg"), picture)
    faces = write_csv(tmp_path / "faces.csv", "image", [[f"{name}.jpg"] for name in pictures])
    assert yaws(predicted(faces, *models)) == pytest.approx([30] * 4, abs=10)


def test_yaws_do_not_gather_at_the_training_sets_steps(shared, models):
    found = yaws(predicted(shared / "data/close/facing.mp4", *models))
    found = found[~np.isnan(found)]
    assert len(found) > 30 and np.mean(np.abs((found + 7.5) % 15 - 7.5) <= 1) <= 0.25


def test_one_picture_may_be_given_without_a_csv(shared, models):
    (row,) = predicted(path := portraits(shared, 6)[45], *models)
    assert row["image"] == path.name and float(row["yaw_deg"]) == pytest.approx(45, abs=10)


@pytest.mark.parametrize("sign", [1, -1])
def test_labels_of_the_other_sign_are_pointed_out(shared, tmp_path, caplog, sign):
    rows = [
        [portraits(shared, who, pitch)[yaw], who, sign * yaw, sign * pitch]
        for who, pitch, yaw in product((2, 4), (-30, 0, 30), (-45, -15, 15, 45))
    ]
    labels = write_csv(tmp_path / "l.csv", "image,person,yaw_deg,pitch_deg", rows)
    read_examples(labels, FaceFinder(shared / "models"), 0)
    for name in "yaw_deg", "pitch_deg":
        assert (f"a larger {name}" in caplog.text) == (sign < 0)


def test_an_unreadable_picture_or_a_missing_yunet_is_named(models, tmp_path):
    (tmp_path / "a.jpg").write_text("not a picture")
    faces = write_csv(tmp_path / "faces.csv", "image", [["a.jpg"]])
    assert "line 2: the image 'a.jpg' cannot be read" in refusal("fine", "predict", faces, *models)
    assert "scenegaze models fetch" in refusal("fine", "predict", faces)


def test_rows_with_a_track_are_smoothed_in_any_order(shared, models, tmp_path):
    rng, rows = np.random.default_rng(0), []
    for track, yaw in ("a", 45), ("b", -60):
        for i in range(20):
            image = cv2.imread(str(portraits(shared, 6)[yaw]))
            augment.cover(image, np.array([130, 60, 130, 160]), 0.25, rng)
            cv2.imwrite(str(tmp_path / f"{track}{i}.png"), augment.blur(image, 150, rng))
            rows.append([f"{track}{i}.png", track, i / 25, yaw])
    rows = [rows[i] for i in rng.permutation(len(rows))]
    alone, smooth = (
        yaws(predicted(write_csv(tmp_path / "f.csv", header, rows), *models))
        for header in ("image,a,b,c", "image,track,t,c")
    )
    truth = np.array([row[-1] for row in rows])
    for yaw in 45, -60:
        assert np.nanstd(smooth[truth == yaw]) < 0.6 * np.nanstd(alone[truth == yaw])
    assert np.nanmax(np.abs(smooth - truth)) < 20


def test_a_tracks_name_is_the_same_in_any_case_or_spacing(shared, models, tmp_path):
    poses = portraits(shared, 6)

    def smoothed(*names):
        rows = [[poses[15 * i], name, i / 25] for i, name in enumerate(names)]
        return yaws(predicted(write_csv(tmp_path / "f.csv", "image,track,t", rows), *models))

    clean = smoothed("Zoé B", "Zoé B", "Zoé B")
    assert (smoothed("Zoé B", "zoé  b", "ZOE\u0301 B") == clean).all()
    assert (smoothed("Zoé B", "Zoé C", "Zoé D") != clean).any()


def test_a_video_gives_a_row_for_each_frame(shared, models, tmp_path):
    poses, truth = portraits(shared, 6), np.repeat([0, 15, 30, 15, 0, -15, -30, -45], 5)
    frames = [staged(poses[yaw], 0.6, 150 + 8 * i) for i, yaw in enumerate(truth)]
    video = write_video(tmp_path / "turn.mp4", frames + [np.full_like(frames[0], 170)] * 5)
    rows = predicted(video, *models, "--full")
    assert [(int(r["frame"]), float(r["t"])) for r in rows] == [(i, i / 10) for i in range(45)]
    assert np.abs(yaws(rows)[:40] - truth).mean() < 7 and np.isnan(yaws(rows)[40:]).all()
