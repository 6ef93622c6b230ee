from dataclasses import replace

import numpy as np
import pytest

from networks import FINDER_PLAN, HEAD_PLAN, convolved, random_head_network, random_net
from scenegaze import ScenegazeError
from scenegaze.coarse.head_network import HARMONICS, HeadNetwork, HeadNetworkRunner
from scenegaze.vision import _vision
from scenegaze.vision.convnet import ConvNet, Layer
from scenegaze.vision.finder import Finder
from scenegaze.vision.runtime import ConvNetRunner


def noise(*shape):
    return np.random.default_rng(1).integers(0, 256, (*shape, 3), np.uint8)


@pytest.mark.parametrize("standardised", [False, True])
@pytest.mark.parametrize(
    ("plan", "shape"),
    [
        (FINDER_PLAN, (48, 80)),
        (HEAD_PLAN, (32, 32)),
        (((4, 5, 3, 1, None), (3, 2, 1, 3, None), (2, 3, 2, 2, None)), (37, 29)),
    ],
)
def test_the_written_graph_is_a_plain_convolution(plan, shape, standardised):
    net, pictures = random_net(plan, standardised), noise(3, *shape)
    pictures[1] //= 8
    wanted = convolved(net, pictures)
    assert wanted.std() > 0.05
    np.testing.assert_allclose(ConvNetRunner(net, *shape)(pictures), wanted, atol=2e-4)


def test_the_head_network_gives_each_crop_its_own_answer_in_any_batch():
    network, heads = random_head_network(), noise(70, 32, 32)
    wanted = network.gain * convolved(network.net, heads)[:, :, 0, 0] @ HARMONICS
    np.testing.assert_allclose(HeadNetworkRunner(network).log_like(heads), wanted, atol=1e-3)
    assert HeadNetworkRunner(network).log_like(heads[:0]).shape == (0, 32)


def test_the_head_networks_evidence_grows_with_the_footage_and_not_the_frame_rate():
    heads, visible, totals = noise(2, 32, 32), np.array([True, False]), []
    for fps in (3, 10, 30):
        runner = HeadNetworkRunner(random_head_network())
        given = (runner.evidence(k / fps, heads, visible, 1.0) for k in range(20 * fps))
        totals.append(sum(evidence for evidence in given if evidence is not None))
    wanted = 20.5 * runner.log_like(heads) * visible[:, None]
    np.testing.assert_allclose(totals, [wanted] * 3, rtol=0.03, atol=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"weight": np.zeros((4, 3, 3, 3))},
        {"weight": np.zeros((4, 3, 3, 2), np.float32)},
        {"weight": np.zeros((4, 3, 9, 9), np.float32)},
        {"weight": np.full((4, 3, 3, 3), 1e4, np.float32)},
        {"bias": np.zeros(5, np.float32)},
        {"bias": np.full(4, np.nan, np.float32)},
        {"stride": 0},
        {"dilation": 9},
    ],
)
def test_a_layer_out_of_range_is_refused(change):
    layer = Layer(np.zeros((4, 3, 3, 3), np.float32), np.zeros(4, np.float32))
    with pytest.raises(ScenegazeError):
        replace(layer, **change)


@pytest.mark.parametrize(
    ("number", "change", "cause"),
    [
        (0, {"dilation": 2}, "dilated"),
        (1, {"weight": np.zeros((5, 2, 3, 3), np.float32)}, "do not fit"),
        (4, {"merge": 0}, "do not fit"),
        (4, {"merge": 5}, "do not fit"),
        (4, {"merge": -3}, "merges with none"),
        (4, {"merge": None}, "wrong shape"),
    ],
)
def test_layers_that_do_not_fit_together_are_refused(number, change, cause):
    layers = list(random_net(FINDER_PLAN, False).layers)
    layers[number] = replace(layers[number], **change)
    with pytest.raises(ScenegazeError, match=cause):
        Finder(ConvNet(tuple(layers), False), (96, 64), 100)


def test_networks_that_are_empty_or_too_costly_are_refused():
    with pytest.raises(ScenegazeError, match="or none"):
        HeadNetwork(ConvNet((), True))
    with pytest.raises(ScenegazeError, match="too large"):
        HeadNetwork(random_net(((64, 3, 1, 1, None), (64, 3, 1, 1, None), *HEAD_PLAN), True))
    for size in (100, 64), (0, 64), (4096, 4096):
        with pytest.raises(ScenegazeError, match="out of range"):
            Finder(random_net(FINDER_PLAN, False), size, 100)


def plain_peaks(maps, least):
    _, rows, columns = maps.shape
    picture = maps[:4].reshape(2, 2, rows, columns).transpose(2, 0, 3, 1).reshape(2 * rows, -1)
    padded, found = np.pad(picture.astype(float), 1, "edge"), []
    for y, x in np.argwhere(picture > least):
        near = padded[y : y + 3, x : x + 3]
        if near[1, 1] == near.max():
            curves = (np.polyfit([-1, 0, 1], line, 2) for line in (near[1], near[:, 1]))
            across, down = (-b / (2 * a) for a, b, _ in curves)
            found.append([x + across, y + down, near[1, 1], *maps[4:9, y // 2, x // 2]])
    return sorted(found, key=lambda row: row[2])


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (9, 12)])
def test_peaks_are_those_of_a_plain_search(shape):
    maps, out = (
        np.random.default_rng(0).normal(0, 1, (16, *shape)).astype(np.float32),
        np.zeros((99, 8)),
    )
    found = out[: _vision.peaks(maps, 0.1, out)]
    assert len(found)
    np.testing.assert_allclose(found[np.argsort(found[:, 2])], plain_peaks(maps, 0.1), atol=1e-4)


def test_peaks_keep_within_their_rows_and_pass_over_nan():
    out = np.full((6, 8), 7.0)
    assert _vision.peaks(np.ones((16, 4, 4), np.float32), 0, out[:5]) == 5 and (out[5] == 7).all()
    assert _vision.peaks(np.full((16, 4, 4), np.nan, np.float32), 0, out) == 0
