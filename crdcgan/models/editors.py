"""What every editor offers, and how the small change that it predicts is applied to a photo of any size."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from crdcgan.models.config import GeneratorConfig
from crdcgan.models.text import Text


class Edit(NamedTuple):
    # (batch, 7, height, width): the share of the photo to remove, RGB to add per unit of luminance, and RGB to add
    change: Tensor
    attention: Tensor | None = None  # (batch, tokens, height, width)
    condition: tuple[Tensor, Tensor] | None = None


def luminance(photos: Tensor) -> Tensor:
    return torch.add(0.3 * photos[:, :1], photos[:, 1:2], alpha=0.59).add_(photos[:, 2:], alpha=0.11)


def changed(photos: Tensor, change: Tensor) -> Tensor:
    """Photos in [0, 1] under a change of their size. It is linear in the pixels, so their detail carries through."""
    removed, tint, shift = change.split([1, 3, 3], 1)
    return torch.addcmul(shift, photos, 1 - removed).addcmul_(tint, luminance(photos))


class Editor(nn.Module):
    noise_size: int

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.config = config

    def see(self, photos: Tensor) -> list[Tensor]:
        """The work that does not depend on the text, on photos in [0, 1] whose sides are multiples of 16."""
        raise NotImplementedError

    def forward(self, seen: list[Tensor], noise: Tensor, text: Text) -> Edit:
        raise NotImplementedError
