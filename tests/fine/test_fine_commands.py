"""`fine train`, `fine predict` and `fine attach`, as users run them."""

import csv
import io
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from builders import command, random_bundle, refusal, write_video
from fine_builders import portraits, staged
from scenegaze.fine.faces import FaceFinder
from scenegaze.formats.bundle import Bundle, load_fine
from scenegaze_trainer.fine import augment
from scenegaze_trainer.fine.examples import read_examples


@pytest.fixture
def models(shared):
    return "--model-dir", shared / "models"


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def predicted(*arguments):
    return list(csv.DictReader(io.StringIO(command("fine", "predict", *arguments).stdout)))


def yaws(rows):
    return np.array([float(row["yaw_deg"] or "nan") for row in rows])


@pytest.fixture(scope="module")
def own(shared, made_once):
    """own.fine, from three people's labels as a European spreadsheet saves them."""

    def make(folder):
        lines = ["Kiosk study;;", "Image;Person;Yaw deg", ";;"]
        for person in 2, 4, 6:
            poses = portraits(shared, person).items()
            lines += [f"{path};P{person};{yaw},0" for yaw, path in poses]
        cv2.imwrite(str(folder / "wall.png"), np.full((90, 120, 3), 128, np.uint8))
        (folder / "labels.csv").write_text("\r\n".join([*lines, "wall.png;P2;0"]), "utf-8-sig")
        flags = "--out", folder / "own.fine", "--model-dir", shared / "models"
        done = command("fine", "train", folder / "labels.csv", *flags)
        (folder / "said.txt").write_text(done.stdout + done.stderr)

    return made_once("fine", make)


def test_a_model_of_three_people_serves_a_fourth(own, shared, models, tmp_path):
    said = (own / "said.txt").read_text()
    assert "no face in 1 of 40 images (line 43)" in said
    assert [line.split()[1:3] for line in said.splitlines() if line.startswith("person")] == [
        [name, "13"] for name in ("p2", "p4", "p6")
    ]
    poses = portraits(shared, 13)
    faces = write_csv(tmp_path / "faces.csv", "image", [[path] for path in poses.values()])
    mine, shipped = (
        yaws(predicted(faces, *models, *b)) for b in (["--bundle", own / "own.fine"], [])
    )
    assert np.abs(mine - list(poses)).mean() < 12 and (mine != shipped).any()


def test_a_model_goes_into_a_bundle_and_outlasts_its_retraining(own, archives, motion, tmp_path):
    random_bundle(motion).save(scene := tmp_path / "shop.gaze")
    command("fine", "attach", own / "own.fine", scene)
    facts = json.loads(command("inspect", scene).stdout)
    assert (facts["version"], facts["fine"]["training"]["people"]) == (2, 3)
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
def test_bad_labels_are_refused_by_row(models, tmp_path, row, cause):
    (tmp_path / "a.jpg").touch()
    labels = write_csv(tmp_path / "l.csv", "image,person,yaw_deg", [["a.jpg", "a", 15], row])
    assert cause in refusal("fine", "train", labels, "--out", tmp_path / "out", *models)
    assert not (tmp_path / "out").exists()


def test_training_never_writes_over_another_kind_of_file(tmp_path):
    labels = write_csv(tmp_path / "l.csv", "image,person,yaw_deg", [])
    assert "is not a bundle or a fine model" in refusal("fine", "train", labels, "--out", labels)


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
    assert list(rows[0])[:4] == ["image", "yaw_deg", "confidence", "p_-90"]
    assert [row["image"] for row in rows] == ["./=right.jpg", *names[1:]]
    assert yaws(rows) == pytest.approx([45, np.nan, -45, 0], abs=16, nan_ok=True)
    assert "no face in 1 of 4 images" in done.stderr and not rows[1]["confidence"]
    density = np.array([float(rows[0][f"p_{angle}"]) for angle in range(-90, 91)])
    assert density.sum() == pytest.approx(1, abs=0.01)
    assert density.argmax() - 90 == pytest.approx(yaws(rows)[0], abs=1.5)


def test_a_leaning_or_sideways_face_is_set_upright(shared, models, tmp_path):
    image, rolls_deg = cv2.imread(str(portraits(shared, 6)[45])), (-90, -45, 45, 90)
    for roll_deg in rolls_deg:
        turn = cv2.getRotationMatrix2D((192, 144), roll_deg, 0.7)
        turned = cv2.warpAffine(image, turn, (384, 288), borderMode=cv2.BORDER_REPLICATE)
        cv2.imwrite(str(tmp_path / f"{roll_deg}.png"), turned)
    faces = write_csv(tmp_path / "faces.csv", "image", [[f"{roll}.png"] for roll in rolls_deg])
    assert yaws(predicted(faces, *models)) == pytest.approx([45] * 4, abs=22.5)


def test_one_picture_may_be_given_without_a_csv(shared, models):
    (row,) = predicted(path := portraits(shared, 6)[45], *models)
    assert row["image"] == path.name and float(row["yaw_deg"]) == pytest.approx(45, abs=10)


@pytest.mark.parametrize("sign", [1, -1])
def test_labels_of_the_other_sign_are_pointed_out(shared, tmp_path, caplog, sign):
    rows = [[path, who, sign * y] for who in (2, 4) for y, path in portraits(shared, who).items()]
    labels = write_csv(tmp_path / "l.csv", "image,person,yaw_deg", rows)
    read_examples(labels, FaceFinder(shared / "models"), 0)
    assert ("swap left and right" in caplog.text) == (sign < 0)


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


def test_a_video_gives_a_row_for_each_frame(shared, models, tmp_path):
    poses, truth = portraits(shared, 6), np.repeat([0, 15, 30, 15, 0, -15, -30, -45], 5)
    frames = [staged(poses[yaw], 0.6, 150 + 8 * i) for i, yaw in enumerate(truth)]
    video = write_video(tmp_path / "turn.mp4", frames + [np.full_like(frames[0], 170)] * 5)
    rows = predicted(video, *models, "--full")
    assert [(int(r["frame"]), float(r["t"])) for r in rows] == [(i, i / 10) for i in range(45)]
    assert np.abs(yaws(rows)[:40] - truth).mean() < 7 and np.isnan(yaws(rows)[40:]).all()
