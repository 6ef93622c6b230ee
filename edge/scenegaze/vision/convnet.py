"""The small convolutional networks that bundles hold: checked arrays, and nothing that runs."""

from dataclasses import dataclass

import numpy as np

from scenegaze.base.errors import require, require_array

_MAX_LAYERS, _MAX_CHANNELS, _MAX_KERNEL, _MAX_STEP = 16, 256, 8, 8


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution and then, in all layers but the last, a ReLU.

    weight: (out, in, k, k). An odd kernel is padded with zeros, and an even one is not padded.
    merge: the number of an earlier layer, whose output is twice as large each way. This layer's is
        enlarged and added to it before the ReLU.
    """

    weight: np.ndarray
    bias: np.ndarray
    stride: int = 1
    dilation: int = 1
    merge: int | None = None

    def __post_init__(self) -> None:
        require_array("weight", self.weight, np.float32, (None, None, None, None))
        channels, _, rows, columns = self.weight.shape
        require_array("bias", self.bias, np.float32, (channels,))
        require(
            1 <= channels <= _MAX_CHANNELS
            and 1 <= rows == columns <= _MAX_KERNEL
            and all(1 <= step <= _MAX_STEP for step in (self.stride, self.dilation))
            and max(np.abs(self.weight).max(initial=0), np.abs(self.bias).max()) < 1e3,
            "a network's layer is out of range",
        )

    @property
    def kernel(self) -> int:
        return self.weight.shape[2]

    @property
    def padding(self) -> int:
        return self.dilation * (self.kernel // 2) * (self.kernel % 2)


@dataclass(frozen=True, eq=False)
class ConvNet:
    """Takes (N, height, width, channels) bytes. If `standardised`, each picture is first scaled to
    a mean of 0 and a deviation of about 1."""

    layers: tuple[Layer, ...]
    standardised: bool

    @property
    def weights(self) -> int:
        return sum(layer.weight.size + layer.bias.size for layer in self.layers)

    def require_shapes(
        self, picture: tuple[int, int, int], output: tuple[int, int, int], most_products: float
    ) -> None:
        """That it turns a `picture` into an `output`, both as height, width and channels, with no
        more multiplications than these."""
        require(1 <= len(self.layers) <= _MAX_LAYERS, "a network has too many layers, or none")
        require(self.layers[0].dilation == 1, "a network's first layer is dilated")
        shapes, products = [picture], 0
        for layer in self.layers:
            *sides, channels = shapes[-1]
            reach = layer.dilation * (layer.kernel - 1) - 2 * layer.padding
            height, width = ((side - reach - 1) // layer.stride + 1 for side in sides)
            products += height * width * layer.weight.size
            zoom = 1 if layer.merge is None else 2
            shape = zoom * height, zoom * width, len(layer.bias)
            merges = layer.merge is None or shapes[1:][layer.merge : layer.merge + 1] == [shape]
            require(
                layer.weight.shape[1] == channels and min(shape) >= 1 and merges,
                "a network's layers do not fit together",
            )
            require(layer.merge is None or layer.merge >= 0, "a layer merges with none")
            shapes.append(shape)
        require(shapes[-1] == output, "a network's output has the wrong shape")
        require(products <= most_products, "a network is too large")
