import numpy as np
import pytest

from builders import cartoon_tracks, predictions, refusal
from scenegaze.base.errors import ScenegazeError
from scenegaze.formats.archive import load_archive


def test_predict_keeps_any_row_order(archives, tmp_path):
    data = dict(np.load(archives / "test.npz"))
    order = np.random.default_rng(0).permutation(len(data["t"]))
    np.savez_compressed(tmp_path / "mixed.npz", **{k: v[order] for k, v in data.items()})
    plain, mixed = (
        predictions(p, archives / "joint.gaze")
        for p in (archives / "test.npz", tmp_path / "mixed.npz")
    )
    assert plain.dtype.names == ("track", "t", "yaw_deg", "confidence", "interval_deg")
    assert np.array_equal(plain["t"], data["t"])
    assert np.array_equal(mixed, plain[order])


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("velocity", lambda v: np.where(np.arange(len(v))[:, None] == 7, np.nan, v), "NaN.* row 7"),
        ("velocity", lambda v: v[:, :1], "'velocity' has shape"),
        ("heads", lambda h: h[:, :24, :24], "'heads' has shape"),
        ("heads", lambda h: h / 255, "uint8"),
        ("t", np.zeros_like, "two rows at t = 0"),
        ("track", lambda t: t + 0.5, "whole numbers"),
        ("track", lambda t: t.astype(object), "pickle"),
        ("t", lambda t: t * 1000, "in seconds"),
        ("t", None, "no 't'"),
    ],
)
def test_bad_archives_name_the_file_and_the_cause(tmp_path, name, change, cause):
    data = cartoon_tracks(0, 2)
    column = data.pop(name)
    np.savez(tmp_path / "bad.npz", **data, **({name: change(column)} if change else {}))
    with pytest.raises(ScenegazeError, match=rf"bad\.npz: .*{cause}"):
        load_archive(tmp_path / "bad.npz")
    assert "bad.npz" in refusal("train", tmp_path / "bad.npz", "--out", tmp_path / "b.gaze")
    assert [p.name for p in tmp_path.iterdir()] == ["bad.npz"]
