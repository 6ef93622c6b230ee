"""Trims the pinned YuNet graph, which is protobuf, without the onnx library."""

from collections.abc import Iterator

_GRAPH, _NODE, _OUTPUT = 7, 1, 12  # field numbers
_UNUSED_KEY = 9 << 3 | 2  # a field with this key is skipped
# Protobuf merges what is appended, so this makes one more output from the tensor "283": the
# features at stride 8 from which landmarks are regressed.
_FEATURES_OUTPUT = b"\x3a\x07\x62\x05\x0a\x03283"


def _fields(data: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """The number, key and content of each string or message in a message."""
    at = 0
    while at < len(data):
        key, value, shift, more = data[at : at + 1], 0, 0, True
        while more:
            at += 1
            value, shift, more = value | (data[at] & 127) << shift, shift + 7, data[at] > 127
        at += 1
        if key[0] & 7 == 2:
            yield key[0] >> 3, key, data[at : at + value]
            at += value


def _names(message: memoryview, field: int) -> set[bytes]:
    return {bytes(name) for number, _, name in _fields(message) if number == field}


def for_following(model: bytes) -> bytes:
    """With the features as a last output, and without the outputs for large faces, at strides of
    16 and 32, or the nodes that only they need. That saves a quarter of its time."""
    trimmed = bytearray(model)
    graph = next(part for number, _, part in _fields(memoryview(trimmed)) if number == _GRAPH)
    needed = {b"cls_8", b"obj_8", b"bbox_8", b"kps_8"}
    for number, key, part in reversed(list(_fields(graph))):
        if number == _NODE and _names(part, 2) & needed:  # a node's outputs, then its inputs
            needed |= _names(part, 1)
        elif number == _NODE or (number == _OUTPUT and not _names(part, 1) & needed):
            key[0] = _UNUSED_KEY
    return bytes(trimmed) + _FEATURES_OUTPUT
