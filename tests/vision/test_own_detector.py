"""Users' own networks. Real exports of the other layouts are made by wrapping YOLOX-nano."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from builders import command, records, refusal
from scenegaze.vision.detect.layouts import _cells
from scoring import read_truth, tracking_scores

CONSTANTS = {
    "bgr": np.array([2, 1, 0]),
    "full": np.float32(255),
    "cell": _cells(416, 416)[:, :2].astype(np.float32),
    "stride": _cells(416, 416)[:, 2:].astype(np.float32),
    "half": np.float32(0.5),
    "zero": np.zeros((1, 3549, 1), np.float32),
    "to_top": np.float32([0, -0.44]),
    "to_head": np.float32([0.36, 0.145]),
}
ENDINGS = {
    "yolov5": [("Concat", "xy wh object classes", "out", {"axis": 2})],
    "yolov8": [
        ("Concat", "xy wh scores", "rows", {"axis": 2}),
        ("Transpose", "rows", "out", {"perm": [0, 2, 1]}),
    ],
    "yolov10": [
        ("Mul", "wh half", "radius", {}),
        ("Sub", "xy radius", "low", {}),
        ("Add", "xy radius", "high", {}),
        ("Mul", "person object", "score", {}),
        ("Concat", "low high score zero", "out", {"axis": 2}),
    ],
    "heads": [
        ("Mul", "wh to_top", "up", {}),
        ("Add", "xy up", "head_xy", {}),
        ("Mul", "wh to_head", "head_wh", {}),
        ("Concat", "head_xy head_wh object zero person", "out", {"axis": 2}),
    ],
}


def export(shared, ending, path):
    model = onnx.load(shared / "models" / "yolox_nano.onnx")
    graph = model.graph

    def nodes(steps):
        return [helper.make_node(op, a.split(), b.split(), **more) for op, a, b, more in steps]

    before = [("Gather", "rgb bgr", "unit", {"axis": 1}), ("Mul", "unit full", "images", {})]
    after = [
        ("Split", "output", "offset log_wh object classes", {"axis": 2, "split": [2, 2, 1, 80]}),
        ("Split", "classes", "person others", {"axis": 2, "split": [1, 79]}),
        ("Add", "offset cell", "cells", {}),
        ("Mul", "cells stride", "xy", {}),
        ("Exp", "log_wh", "sides", {}),
        ("Mul", "sides stride", "wh", {}),
        ("Mul", "classes object", "scores", {}),
    ]
    wrapped = helper.make_graph(
        [*nodes(before), *graph.node, *nodes(after + ENDINGS[ending])],
        ending,
        [helper.make_tensor_value_info("rgb", onnx.TensorProto.FLOAT, [1, 3, 416, 416])],
        [helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, None)],
        [
            *graph.initializer,
            *(numpy_helper.from_array(np.asarray(v), k) for k, v in CONSTANTS.items()),
        ],
    )
    onnx.save(helper.make_model(wrapped, opset_imports=model.opset_import, ir_version=7), path)
    return path


def config(tmp_path, model, layout, more=""):
    (tmp_path / "own.toml").write_text(f"[onnx]\nmodel = '{model}'\nlayout = '{layout}'\n{more}")
    return "--config", tmp_path / "own.toml"


@pytest.mark.parametrize("layout", ["yolox", "yolov5", "yolov8", "yolov10"])
def test_each_layout_tracks_and_a_wrong_one_is_refused(shared, tmp_path, layout):
    video, model = shared / "data/tud/video.mp4", shared / "models/yolox_nano.onnx"
    if layout != "yolox":
        model = export(shared, layout, tmp_path / "own.onnx")
    found = records(video, *config(tmp_path, model, layout))
    assert tracking_scores(read_truth(video.with_name("people.csv")), found)["MOTA"] > 65
    for wrong in {"yolox", "yolov5", "yolov8", "yolov10"} - {layout}:
        assert "check layout" in refusal("run", video, *config(tmp_path, model, wrong))


def test_a_head_detector_gives_people(shared, tmp_path):
    video, model = shared / "data/tud/video.mp4", export(shared, "heads", tmp_path / "heads.onnx")
    found = records(video, *config(tmp_path, model, "yolov5", "finds = 'head'\nclass_id = 1"))
    assert tracking_scores(read_truth(video.with_name("people.csv")), found)["IDF1"] > 60


def test_providers_and_unreadable_models(shared, street, tmp_path):
    run = "run", street / "short.mp4"
    model = shared / "models/yolox_nano.onnx"
    both = config(tmp_path, model, "yolox", "providers = ['TensorRT', 'cpu']")
    assert "on the cpu provider" in command(*run, *both).stderr
    assert "no cuda provider" in refusal(
        *run, *config(tmp_path, model, "yolox", "providers = ['cuda']")
    )
    assert "short.mp4 cannot be loaded" in refusal(*run, *config(tmp_path, run[1], "yolox"))
    assert "'motion'" in refusal(
        *run, "--bundle", street / "street.gaze", *config(tmp_path, model, "yolox")
    )
