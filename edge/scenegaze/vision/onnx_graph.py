"""Writes a `ConvNet` as an ONNX graph, so that a board needs no onnx library.

An ONNX file is protobuf. The numbers here are those of the fields in its onnx.proto.
"""

import struct

import numpy as np

from scenegaze.vision.convnet import ConvNet

# Added to a picture's own variance, so that a blank one's noise stays small.
STANDARDISING_VARIANCE = 64.0
_FLOAT, _UINT8, _INT64 = 1, 2, 7
_IR_VERSION, _OPSET = 7, 13
# For each type of attribute, its field and the number of that type.
_ATTRIBUTES = {float: (2, 1), int: (3, 2), str: (4, 3), list: (8, 7)}
_NEAREST = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}

Attribute = float | int | str | list[int]


def _varint(number: int) -> bytes:
    low, rest = number & 127, number >> 7
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])


def _message(*fields: tuple[int, int | float | str | bytes]) -> bytes:
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += _varint(number << 3) + _varint(value)
        elif isinstance(value, float):
            out += _varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += _varint(number << 3 | 2) + _varint(len(data)) + data
    return out


def _attribute(name: str, value: Attribute) -> bytes:
    field, kind = _ATTRIBUTES[type(value)]
    items = value if isinstance(value, list) else [value]
    return _message((1, name), *((field, item) for item in items), (20, kind))


class _Graph:
    def __init__(self) -> None:
        self.fields: list[tuple[int, bytes]] = []

    def _name(self) -> str:
        return str(len(self.fields))

    def _constant(self, array: np.ndarray) -> str:
        name, kind = self._name(), _INT64 if array.dtype.kind == "i" else _FLOAT
        data = array.astype("<i8" if kind == _INT64 else "<f4").tobytes()
        shape = ((1, length) for length in array.shape)
        self.fields.append((5, _message(*shape, (2, kind), (8, name), (9, data))))
        return name

    def node(self, op: str, *inputs: str | np.ndarray, **attributes: Attribute) -> str:
        """Returns the name of its output."""
        names = [(1, item if isinstance(item, str) else self._constant(item)) for item in inputs]
        name, settings = self._name(), ((5, _attribute(*item)) for item in attributes.items())
        self.fields.append((1, _message(*names, (2, name), (4, op), *settings)))
        return name


def _port(name: str, kind: int, shape: tuple[int | str, ...]) -> bytes:
    lengths = ((1, _message((1 if isinstance(n, int) else 2, n))) for n in shape)
    tensor = _message((1, kind), *([(2, _message(*lengths))] if shape else []))
    return _message((1, name), (2, _message((1, tensor))))


def onnx_graph(net: ConvNet, height: int, width: int) -> bytes:
    """Its input is (N, 1, height, width * channels) bytes, which is how pictures lie in memory: the
    first layer reads whole pixels with a kernel that is as many times wider, so nothing needs
    transposing. Its output is (N, channels, rows, columns)."""
    graph, colours = _Graph(), net.layers[0].weight.shape[1]
    x, outputs = graph.node("Cast", "pictures", to=_FLOAT), list[str]()
    if net.standardised:
        scale_and_shift = np.ones(1), np.zeros(1)
        x = graph.node("InstanceNormalization", x, *scale_and_shift, epsilon=STANDARDISING_VARIANCE)
    for layer in net.layers:
        weight, across = layer.weight, 1 if outputs else colours
        if not outputs:
            weight = weight.transpose(0, 2, 3, 1).reshape(len(weight), 1, layer.kernel, -1)
        x = graph.node(
            *("Conv", x, weight, layer.bias),
            strides=[layer.stride, layer.stride * across],
            dilations=[layer.dilation] * 2,
            pads=[layer.padding, layer.padding * across] * 2,
        )
        if layer.merge is not None:
            enlarged = graph.node("Resize", x, "", np.array([1.0, 1, 2, 2]), **_NEAREST)
            x = graph.node("Add", enlarged, outputs[layer.merge])
        outputs.append(x := x if layer is net.layers[-1] else graph.node("Relu", x))
    ports = (
        (11, _port("pictures", _UINT8, ("N", 1, height, width * colours))),
        (12, _port(x, _FLOAT, ())),
    )
    body = _message(*graph.fields, (2, "scenegaze"), *ports)
    return _message((1, _IR_VERSION), (8, _message((2, _OPSET))), (7, body))
