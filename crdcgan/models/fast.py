"""The fast inference form, derived from a network's one definition."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.layers import ConvNorm, subpixel_kernel

Network = TypeVar("Network", bound=nn.Module)


class FoldedConv(nn.Module):
    """Upsampling, convolution and batch norm as one convolution."""

    def __init__(self, layer: ConvNorm) -> None:
        super().__init__()
        conv = nn.utils.fuse_conv_bn_eval(layer.conv, layer.norm)
        self.up, self.stride = layer.up, conv.stride
        self.weight = nn.Parameter(subpixel_kernel(conv.weight) if layer.up else conv.weight)
        self.bias = conv.bias

    def forward(self, x: Tensor) -> Tensor:
        if self.up:
            return F.conv_transpose2d(x, self.weight, self.bias, stride=2, padding=1)
        return F.conv2d(x, self.weight, self.bias, self.stride, padding=1)


def folded(network: Network) -> Network:
    fast = copy.deepcopy(network).eval()
    for parent in list(fast.modules()):
        for name, child in parent.named_children():
            if isinstance(child, ConvNorm):
                setattr(parent, name, FoldedConv(child))
    return fast.requires_grad_(False)


def fast_form(network: Network, device: torch.device, dtype: torch.dtype) -> Network:
    return folded(network).to(device=device, dtype=dtype, memory_format=torch.channels_last)
