"""Building blocks that the generators share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LEAK = 0.2


def subpixel_kernel(weight: Tensor) -> Tensor:
    """The transposed 4x4 kernel equal to nearest x2 upsampling and the 3x3 `weight`, at 4/9 of the arithmetic."""
    padded = F.pad(weight.flip(2, 3), (1, 1, 1, 1))
    rows = padded[:, :, 1:] + padded[:, :, :-1]
    return (rows[..., 1:] + rows[..., :-1]).transpose(0, 1).contiguous(memory_format=torch.channels_last)


class ConvNorm(nn.Module):
    """Optional nearest x2 upsampling, a convolution and batch norm. The fast form makes them one convolution."""

    def __init__(self, inputs: int, outputs: int, *, up: bool = False, down: bool = False) -> None:
        super().__init__()
        self.up = up
        self.conv = nn.Conv2d(inputs, outputs, 4 if down else 3, stride=2 if down else 1, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        if self.up and self.training:
            return self.norm(F.conv_transpose2d(x, subpixel_kernel(self.conv.weight), stride=2, padding=1))
        return self.norm(self.conv(F.interpolate(x, scale_factor=2) if self.up else x))


class Gated(nn.Sequential):
    """A `ConvNorm` and a GLU, whose gradient stays channels-last: `nn.GLU(1)`'s does not, which slows batch norm."""

    def __init__(self, inputs: int, outputs: int, *, up: bool = False) -> None:
        super().__init__(ConvNorm(inputs, 2 * outputs, up=up))

    def forward(self, x: Tensor) -> Tensor:
        return F.glu(super().forward(x).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).add_(x)


def halved(pictures: Tensor) -> Tensor:
    """Means of 2x2 pixels, several times faster than avg_pool2d on three channels."""
    return F.interpolate(pictures, scale_factor=0.5, mode="bilinear")


def to_rows(maps: Tensor) -> Tensor:
    """(batch, channels, height, width) to (batch, positions, channels); free for channels-last maps."""
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def to_maps(rows: Tensor, height: int) -> Tensor:
    return rows.unflatten(1, (height, -1)).permute(0, 3, 1, 2)
