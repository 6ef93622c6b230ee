"""Users' own networks. Real exports of the other layouts are made by wrapping YOLOX-nano."""

from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from builders import command, records, refusal
from scenegaze.base.errors import ScenegazeError
from scenegaze.config.vision import OnnxConfig
from scenegaze.vision import runtime
from scenegaze.vision.detect.layouts import Export, _cells, layout_of
from scenegaze.vision.detect.yolo import YoloDetector
from scoring import read_truth, tracking_scores

CONSTANTS = {
    "bgr": np.array([2, 1, 0]),
    "full": np.float32(255),
    "cell": _cells(416, 416)[:, :2].astype(np.float32),
    "stride": _cells(416, 416)[:, 2:].astype(np.float32),
    "k": np.array([300]),
    "first": np.array(0),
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
        ("Concat", "low high score zero", "rows", {"axis": 2}),
        ("Flatten", "score", "flat", {}),
        ("TopK", "flat k", "best where", {}),
        ("Gather", "where first", "chosen", {}),
        ("Gather", "rows chosen", "out", {"axis": 1}),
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


def config(tmp_path, model, more=""):
    (tmp_path / "own.toml").write_text(f"[onnx]\nmodel = '{model}'\n{more}")
    return "--config", tmp_path / "own.toml"


def loaded(path, class_id=0):
    network = runtime.Network(path.read_bytes(), path.name, ["cpu"], 1)
    return Export(network, class_id, (416, 416))


@pytest.mark.parametrize("layout", ["yolov5", "yolov8", "yolov10"])
def test_each_layout_is_recognised_and_gives_the_same_boxes(shared, tmp_path, layout):
    canvas = cv2.resize(cv2.VideoCapture(shared / "data/tud/video.mp4").read()[1], (416, 416))
    plain = loaded(shared / "models/yolox_nano.onnx")
    wrapped = loaded(export(shared, layout, tmp_path / "own.onnx"))
    assert (plain.layout, wrapped.layout) == ("yolox", layout)
    expected, found = (np.column_stack(network(canvas, 0.25)) for network in (plain, wrapped))
    assert len(expected) > 10
    assert np.sort(found, 0) == pytest.approx(np.sort(expected, 0), abs=0.01)


def test_a_layout_in_the_config_does_not_overrule_the_output(shared, tmp_path):
    video, model = shared / "data/tud/video.mp4", export(shared, "yolov8", tmp_path / "own.onnx")
    found = records(video, *config(tmp_path, model, "layout = 'yolov10'"))
    assert tracking_scores(read_truth(video.with_name("people.csv")), found)["MOTA"] > 65


def test_six_columns_are_not_always_an_end_to_end_export():
    size, cells = (416, 416), len(_cells(416, 416))
    assert layout_of(np.full((1, cells, 6), 0.5), size) == "yolox"
    one_class = np.tile(np.float16([200, 200, 30, 60, 0.01, 1]), (1, 3 * cells, 1))
    assert layout_of(one_class, size) == "yolov5"
    assert layout_of(one_class[:, :300], size) == "yolov10"
    assert layout_of(one_class[:, :0], size) == "yolov10"
    for shape in (1, 1000), (1, 300, 84), (1, 85, 52, 52):  # a classifier, a DETR, one raw level
        with pytest.raises(ScenegazeError, match="not that of a YOLO export"):
            layout_of(np.full(shape, 0.5), size)


def test_a_class_that_the_model_lacks_is_refused_at_the_start(shared):
    with pytest.raises(ScenegazeError, match="last class is 79; check class_id"):
        loaded(shared / "models/yolox_nano.onnx", 80)


def end_to_end(path):
    """Of any size, with a fixed TopK of its cells. A cell's score is its brightness."""
    nodes = []
    for stride in (8, 16, 32):
        pool = {"kernel_shape": [stride] * 2, "strides": [stride] * 2}
        nodes.append(helper.make_node("AveragePool", ["rgb"], [f"grid{stride}"], **pool))
        nodes.append(helper.make_node("Reshape", [f"grid{stride}", "flat"], [f"row{stride}"]))
    nodes += [
        helper.make_node("Concat", ["row8", "row16", "row32"], ["cells"], axis=2),
        helper.make_node("TopK", ["cells", "k"], ["best", "where"]),
        helper.make_node("Einsum", ["best", "to_score"], ["out"], equation="bck,cd->bkd"),
    ]
    to_score = np.zeros((3, 6), np.float32)
    to_score[0, 4] = 1
    constants = {"flat": np.array([1, 3, -1]), "k": np.array([300]), "to_score": to_score}
    graph = helper.make_graph(
        nodes,
        "end to end",
        [helper.make_tensor_value_info("rgb", onnx.TensorProto.FLOAT, [1, 3, "h", "w"])],
        [helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 12)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=7), path)
    return path


@pytest.mark.parametrize("shape", [(32, 32), (96, 64), (32, 416), (128, 128)])
def test_an_end_to_end_export_takes_a_canvas_with_fewer_cells_than_it_picks(tmp_path, shape):
    _, score = loaded(end_to_end(tmp_path / "own.onnx"))(np.full((*shape, 3), 255, np.uint8), 0.25)
    assert (score > 0.99).sum() == min(300, len(_cells(*shape)))


def test_tensorrt_builds_its_engine_at_the_load_and_only_once_for_each_model(tmp_path, monkeypatch):
    """The stand-in builds at the first run, and names its engine alike for every model."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    real, built = runtime.onnxruntime.InferenceSession, []
    names = ["TensorrtExecutionProvider", "CUDAExecutionProvider"]

    def session(graph, options, providers):
        (_, settings), _ = providers
        assert settings["trt_engine_cache_enable"] == "True"
        engine, cpu = tmp_path / settings["trt_engine_cache_path"] / "engine", real(graph, options)

        def run(outputs, inputs):
            if not engine.exists():
                built.append(inputs["rgb"].shape)
                engine.write_bytes(graph)
            if engine.read_bytes() != graph:
                raise RuntimeError("could not deserialize engine")
            return cpu.run(outputs, inputs)

        unchanged = {"get_inputs": cpu.get_inputs, "disable_fallback": cpu.disable_fallback}
        return SimpleNamespace(run=run, get_providers=lambda: names, **unchanged)

    def load():
        YoloDetector(OnnxConfig(str(model), providers=("tensorrt",)), tmp_path, 1)
        return len(built)

    monkeypatch.setattr(runtime.onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", lambda: names)
    model = end_to_end(tmp_path / "own.onnx")
    assert (load(), load(), built) == (1, 1, [(1, 3, 416, 416)])
    next(tmp_path.rglob("engine")).write_bytes(b"torn by a power cut")
    with pytest.raises(ScenegazeError, match="could not deserialize"):
        load()
    assert (load(), load()) == (2, 2)
    model.write_bytes(model.read_bytes().replace(b"end to end", b"retrained!"))
    assert load() == 3


def test_a_head_detector_gives_people(shared, tmp_path):
    video, model = shared / "data/tud/video.mp4", export(shared, "heads", tmp_path / "heads.onnx")
    found = records(video, *config(tmp_path, model, "finds = 'head'\nclass_id = 1"))
    assert tracking_scores(read_truth(video.with_name("people.csv")), found)["IDF1"] > 60


def test_providers_and_unreadable_models(shared, street, tmp_path):
    run = "run", street / "short.mp4"
    model = shared / "models/yolox_nano.onnx"
    both = config(tmp_path, model, "providers = ['TensorRT', 'cpu']")
    assert "on the cpu provider" in command(*run, *both).stderr
    assert "no cuda provider" in refusal(*run, *config(tmp_path, model, "providers = ['cuda']"))
    assert "short.mp4 cannot be loaded" in refusal(*run, *config(tmp_path, run[1]))
    assert "'motion'" in refusal(*run, "--bundle", street / "street.gaze", *config(tmp_path, model))
