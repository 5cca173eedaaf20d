"""A second discriminator, for GPUs. At 112 px a bird's head is one or two of DINOv2's patches; here it is several.

Its heads learn within a few hundred steps, so they are kept in checkpoints but not in model folders.
"""

import torch
from torch import Tensor, nn

from crdcgan.models.backbones import ProjectedBackbone, dinov2, tapped
from crdcgan.models.discriminators import ProjectingDiscriminator, Verdict, normed_conv
from crdcgan.models.layers import to_maps, to_rows
from crdcgan.models.views import Jitter, view

VIEW, GRID, TAPS, WIDTH = 224, 16, (2, 5, 8, 11), 192


class Lens(nn.Module):
    """All of DINOv2, frozen."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.vit = dinov2(VIEW, TAPS[-1] + 1, dtype)

    def forward(self, pictures: Tensor, jitter: Jitter) -> list[Tensor]:
        seen = view(pictures.to(torch.float32, memory_format=torch.contiguous_format), jitter.whole, jitter.tone, VIEW)
        # With the class token added, each place is judged knowing what the whole picture shows.
        return [to_maps(tap[:, 1:] + tap[:, :1], GRID) for tap in tapped(self.vit, seen, TAPS)]


class Inspector(ProjectingDiscriminator):
    def __init__(self, text_dim: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(normed_conv(ProjectedBackbone.TOKEN_DIM, WIDTH, 1), normed_conv(WIDTH, WIDTH, 3))
            for _ in TAPS
        )
        self.verdicts = nn.ModuleList(Verdict(WIDTH, text_dim) for _ in TAPS)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [to_rows(head(x)) for head, x in zip(self.heads, maps, strict=True)]
