"""A second discriminator, for GPUs. The first sees a whole picture at half size at most, where a head is tiny.

It is kept in checkpoints but not in model folders, which it would make much larger.
"""

import torch
from torch import Tensor, nn

from crdcgan.models.backbones import ProjectedBackbone, dinov2, imagenet_input, resnet18, tapped
from crdcgan.models.discriminators import ProjectingDiscriminator, Verdict, normed_conv, resnet_heads, resnet_mixing
from crdcgan.models.layers import to_maps, to_rows
from crdcgan.models.views import Jitter, view

DINO_VIEW, RESNET_VIEW = 224, 256  # both give grids of 16 x 16
GRID, TAPS, WIDTH = 16, (2, 5, 8, 11), 192


class Lens(nn.Module):
    """DINOv2 and ResNet-18, frozen, on the whole picture."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype, self.vit, self.resnet = dtype, dinov2(DINO_VIEW, TAPS[-1] + 1, dtype), resnet18(dtype)

    def forward(self, pictures: Tensor, jitter: Jitter) -> list[Tensor]:
        pictures = pictures.to(torch.float32, memory_format=torch.contiguous_format)
        for_dino, for_resnet = (view(pictures, jitter.whole, jitter.tone, side) for side in (DINO_VIEW, RESNET_VIEW))
        # With the class token added, each place is judged knowing what the whole picture shows.
        tokens = [to_maps(tap[:, 1:] + tap[:, :1], GRID) for tap in tapped(self.vit, for_dino, TAPS)]
        return [*tokens, *self.resnet(imagenet_input(for_resnet, self.dtype))]


class Inspector(ProjectingDiscriminator):
    def __init__(self, text_dim: int) -> None:
        super().__init__()
        self.mixing = resnet_mixing(WIDTH)
        self.heads = nn.ModuleList(
            nn.Sequential(normed_conv(ProjectedBackbone.TOKEN_DIM, WIDTH, 1), normed_conv(WIDTH, WIDTH, 3))
            for _ in TAPS
        ).extend(resnet_heads(WIDTH))
        self.verdicts = nn.ModuleList(Verdict(WIDTH, text_dim) for _ in self.heads)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        maps = maps[: len(TAPS)] + self.mixing(maps[len(TAPS) :])
        return [to_rows(head(x)) for head, x in zip(self.heads, maps, strict=True)]
