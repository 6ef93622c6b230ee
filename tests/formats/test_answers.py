import pytest

from scenegaze.base.errors import ScenegazeError
from scenegaze.formats.answers import (
    Answer,
    HeadLabel,
    HeadPlace,
    read_answers,
    read_head_labels,
    write_answers,
)

FOOTAGE = "12e4567890123456"
PLAIN = "frame,x,y,yaw_deg\n5,221.4,223.9,120\n20,567.5,299.4,-90\n"
LABELS = [HeadLabel(None, 5, 221.4, 223.9, 120), HeadLabel(None, 20, 567.5, 299.4, -90)]


def test_answers_come_back_and_their_heads_are_labels(tmp_path):
    answers = [
        Answer("head-1", FOOTAGE, 7, 10.5, 20.0, yaw_deg=-45.0),
        Answer("head-2", FOOTAGE, 8, 30.0, 40.0),
        Answer("clip-1", FOOTAGE, 0, 1.0, 2.0, target="=1+1", looked=False),
        Answer("clip-2", FOOTAGE, 0, 1.0, 2.0, target="'窓', \"a\"", looked=True),
        Answer("frame-1", FOOTAGE, 9, missed=2, not_people=0),
    ]
    write_answers(path := tmp_path / "audit.csv", answers)
    assert read_answers(path) == answers
    assert ",'=1+1," in path.read_text()
    (label,) = read_head_labels(path)
    assert label == HeadLabel(FOOTAGE, 7, 10.5, 20, -45)
    place = HeadPlace.from_key(label.key)
    assert (place.frame, place.x, place.y) == (7, 10, 20)
    assert place.may_be_in(FOOTAGE) and not place.may_be_in("f" * 16)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        "My heads\n\nYaw deg, Frame ,X,Y,note\n120,5.0,221.4,223.9\n,6,1,2,?\n270,20,567.5,299.4\n",
        PLAIN.replace("120", "0") + "5,221.4,223.9,120\n,,,\n",
        PLAIN.replace("-", "\N{MINUS SIGN}"),
    ],
)
def test_a_users_own_labels(tmp_path, text):
    (path := tmp_path / "own.csv").write_bytes(text.encode())
    assert read_head_labels(path) == LABELS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("20,5", "2.5,5"), "line 3: frame is '2.5'; write a whole"),
        (PLAIN.replace("221.4", ""), "line 2: x is ''"),
        (PLAIN.replace("-90", "900"), "line 3: yaw_deg is '900'; it must be from -360 to 360"),
        ("frame,x,y,yaw_deg\n1,0.5,0.25,90\n", "fractions"),
        ("frame,x,y,yaw_deg\n", "gives no head"),
        ("frame,x,y\n1,2,3\n", "columns frame, x, y, yaw_deg"),
    ],
)
def test_bad_labels_are_refused_by_name(tmp_path, text, message):
    (path := tmp_path / "own.csv").write_text(text)
    with pytest.raises(ScenegazeError, match=message):
        read_head_labels(path)
