"""Trains a `ConvNet` with PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from scenegaze.vision.convnet import ConvNet, Layer
from scenegaze.vision.onnx_graph import STANDARDISING_VARIANCE

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_BYTE_SCALE = 1 / 64  # brings pictures that are not standardised near to unit size
# The networks are too small to share out, and this way no result depends on the number of cores.
torch.set_num_threads(1)


class Conv(NamedTuple):
    """The plan of a `Layer`."""

    channels: int
    kernel: int = 3
    stride: int = 1
    dilation: int = 1
    merge: int | None = None


class Pupil(nn.Module):
    """A `ConvNet` with batch normalisation, which is folded into the weights on export.
    One that carries on from `start` has that network's plan and weights, and no normalisation."""

    def __init__(
        self, plan: Sequence[Conv], standardised: bool, seed: int, start: ConvNet | None = None
    ) -> None:
        super().__init__()
        if start:
            plan = [
                Conv(len(k.bias), k.kernel, k.stride, k.dilation, k.merge) for k in start.layers
            ]
        colours = 3
        self._plan, self._standardised = plan, standardised
        self.convs, self.norms = nn.ModuleList(), nn.ModuleList()
        generator = torch.Generator().manual_seed(seed)
        for number, (channels, kernel, stride, dilation, _) in enumerate(plan, 1):
            padding, plain = (
                dilation * (kernel // 2) * (kernel % 2),
                number == len(plan) or bool(start),
            )
            conv = nn.Conv2d(colours, channels, kernel, stride, padding, dilation, bias=plain)
            nn.init.kaiming_uniform_(conv.weight, 5**0.5, generator=generator)
            if conv.bias is not None:
                nn.init.zeros_(conv.bias)
            if start:
                layer, scale = (
                    start.layers[number - 1],
                    1 if self.convs or standardised else _BYTE_SCALE,
                )
                conv.load_state_dict(
                    {"weight": torch.tensor(layer.weight / scale), "bias": torch.tensor(layer.bias)}
                )
            self.convs.append(conv)
            self.norms.append(nn.Identity() if plain else nn.BatchNorm2d(channels))
            colours = channels
        self.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: np.ndarray) -> torch.Tensor:
        x = torch.from_numpy(pictures).to(DEVICE).permute(0, 3, 1, 2).float()
        if self._standardised:
            variance, mean = torch.var_mean(x, (1, 2, 3), correction=0, keepdim=True)
            x = (x - mean) * (variance + STANDARDISING_VARIANCE).rsqrt()
        else:
            x *= _BYTE_SCALE
        outputs: list[torch.Tensor] = []
        for step, conv, norm in zip(self._plan, self.convs, self.norms, strict=True):
            x = norm(conv(x))
            if step.merge is not None:
                x = nn.functional.interpolate(x, scale_factor=2) + outputs[step.merge]
            outputs.append(x := x if conv is self.convs[-1] else x.relu_())
        return x

    def export(self) -> ConvNet:
        layers: list[Layer] = []
        for step, conv, norm in zip(self._plan, self.convs, self.norms, strict=True):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                conv = nn.utils.fuse_conv_bn_eval(conv.eval(), norm.eval())
            weight, bias = (p.detach().cpu().contiguous().numpy().copy() for p in conv.parameters())
            weight *= 1 if layers or self._standardised else _BYTE_SCALE
            layers.append(Layer(weight, bias, step.stride, step.dilation, step.merge))
        return ConvNet(tuple(layers), self._standardised)

    def fit(
        self, loss: Callable[[], torch.Tensor], steps: int, rate: float, decay: float, title: str
    ) -> None:
        """`loss` draws a batch and judges it."""
        optimiser = torch.optim.AdamW(self.parameters(), weight_decay=decay, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.15)
        self.train()
        for _ in tqdm(range(steps), title, unit="step", leave=False, disable=None):
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()
            schedule.step()
        self.eval()


def blend(old: ConvNet, new: ConvNet, share: float) -> ConvNet:
    """Part of the way from a network to one that carried on from it, which keeps what both know."""
    layers = (
        replace(
            a,
            weight=a.weight + share * (b.weight - a.weight),
            bias=a.bias + share * (b.bias - a.bias),
        )
        for a, b in zip(old.layers, new.layers, strict=True)
    )
    return replace(old, layers=tuple(layers))
