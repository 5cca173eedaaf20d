"""The fast inference form, derived from a network's one definition."""

import copy
from collections.abc import Callable
from types import UnionType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.generators import Generators
from crdcgan.models.layers import ConvNorm, Gated, subpixel_kernel

Network = TypeVar("Network", bound=nn.Module)


class FoldedConv(nn.Module):
    """Upsampling, convolution and batch norm as one convolution."""

    def __init__(self, layer: ConvNorm, outputs: slice = slice(None)) -> None:
        super().__init__()
        conv = nn.utils.fuse_conv_bn_eval(layer.conv, layer.norm)
        self.up, self.stride = layer.up, conv.stride
        assert conv.bias is not None
        self.weight = nn.Parameter(subpixel_kernel(conv.weight[outputs]) if layer.up else conv.weight[outputs])
        self.bias = nn.Parameter(conv.bias[outputs])

    def forward(self, x: Tensor) -> Tensor:
        if self.up:
            return F.conv_transpose2d(x, self.weight, self.bias, stride=2, padding=1)
        return F.conv2d(x, self.weight, self.bias, self.stride, padding=1)


class FoldedGate(nn.Module):
    """The GLU's halves as two convolutions: the sigmoid is six times faster on a map of its own than on half of one."""

    def __init__(self, gated: Gated) -> None:
        super().__init__()
        (layer,) = gated
        assert isinstance(layer, ConvNorm)
        half = layer.conv.out_channels // 2
        self.value, self.gate = FoldedConv(layer, slice(half)), FoldedConv(layer, slice(half, None))

    def forward(self, x: Tensor) -> Tensor:
        return self.value(x).mul_(self.gate(x).sigmoid_())


class Steady(nn.Module):
    """BLAS and oneDNN sum small jobs in an order that depends on the batch. Padding it keeps each row's rounding."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        multiple = 8 if x.ndim == 2 else 2 if x.ndim == 4 and x.shape[2] <= 8 else 1
        if missing := -len(x) % multiple:
            return self.layer(torch.cat([x] + [x[:1]] * missing))[: len(x)]
        return self.layer(x)


def _replace(network: nn.Module, kind: type | UnionType, replacement: Callable[[Any], nn.Module]) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, kind):
                setattr(parent, name, replacement(child))


def folded(network: Network) -> Network:
    fast = copy.deepcopy(network).eval()
    _replace(fast, Gated, FoldedGate)
    _replace(fast, ConvNorm, FoldedConv)
    return fast.requires_grad_(False)


def fast_form(network: Network, device: torch.device, dtype: torch.dtype) -> Network:
    fast = folded(network)
    if isinstance(fast, Generators):  # the other networks always see one row
        _replace(fast, nn.Linear | nn.Conv2d | FoldedConv, Steady)
    return fast.to(device, dtype).to(memory_format=torch.channels_last)
