"""Networks with random or hand-set weights, and a plain convolution to check them against."""

import numpy as np

from scenegaze.coarse.head_network import HARMONICS, HeadNetwork
from scenegaze.vision.convnet import ConvNet, Layer
from scenegaze.vision.finder import MAPS, Finder
from scenegaze.vision.onnx_graph import STANDARDISING_VARIANCE

# Each layer's channels, kernel, stride, dilation and merge.
FINDER_PLAN = (
    *((6, 4, 4, 1, None), (5, 3, 2, 1, None), (7, 3, 2, 1, None)),
    *((7, 3, 1, 2, None), (5, 1, 1, 1, 1), (MAPS, 1, 1, 1, None)),
)
HEAD_PLAN = (5, 3, 2, 1, None), (6, 3, 4, 1, None), (len(HARMONICS), 4, 1, 1, None)


def random_net(plan, standardised, seed=0):
    rng, layers, inputs = np.random.default_rng(seed), [], 3
    for channels, kernel, *rest in plan:
        deviation = (1.5 if layers or standardised else 0.01) / (kernel * inputs**0.5)
        weight = rng.normal(0, deviation, (channels, inputs, kernel, kernel)).astype(np.float32)
        layers.append(Layer(weight, rng.normal(0, 0.2, channels).astype(np.float32), *rest))
        inputs = channels
    return ConvNet(tuple(layers), standardised)


def random_finder(seed=0):
    return Finder(random_net(FINDER_PLAN, False, seed), (96, 64), 120.0, 0.5)


def random_head_network(seed=0):
    return HeadNetwork(random_net(HEAD_PLAN, True, seed), 0.8)


def red_head_finder(size, brightness):
    """Takes each red square of 4 pixels for a head, and gives it the usual person's box."""
    weight, bias = np.zeros((MAPS, 3, 8, 8), np.float32), np.zeros(MAPS, np.float32)
    for quarter in range(4):
        y, x = 4 * (quarter // 2), 4 * (quarter % 2)
        weight[quarter, 1:, y : y + 4, x : x + 4] = np.array([-1, 1])[:, None, None] / (16 * 20)
        bias[quarter] = -2
    return Finder(ConvNet((Layer(weight, bias, stride=8),), False), size, brightness)


def convolved(net, pictures):
    """(N, channels, rows, columns), one tap at a time."""
    x, outputs = pictures.transpose(0, 3, 1, 2).astype(float), []
    if net.standardised:
        each = {"axis": (1, 2, 3), "keepdims": True}
        x = (x - x.mean(**each)) / np.sqrt(x.var(**each) + STANDARDISING_VARIANCE)
    for number, layer in enumerate(net.layers, 1):
        kernel, reach = layer.weight.shape[2], layer.dilation * (layer.weight.shape[2] - 1)
        x = np.pad(x, [(0, 0)] * 2 + [(reach // 2 if kernel % 2 else 0,) * 2] * 2)
        rows, columns = x.shape[2] - reach, x.shape[3] - reach
        total = layer.bias[:, None, None]
        for down, across in np.ndindex(kernel, kernel):
            shifted = x[:, :, down * layer.dilation :, across * layer.dilation :]
            taps = shifted[:, :, : rows : layer.stride, : columns : layer.stride]
            total = total + np.einsum("oi,niyx->noyx", layer.weight[:, :, down, across], taps)
        if layer.merge is not None:
            total = total.repeat(2, 2).repeat(2, 3) + outputs[layer.merge]
        outputs.append(x := total if number == len(net.layers) else total.clip(0))
    return x
