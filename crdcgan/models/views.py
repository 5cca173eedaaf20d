"""Differentiable, randomly framed views of a picture: the discriminator's input and its augmentation."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.layers import halved


class Jitter(NamedTuple):
    """One row per picture. Pictures that are compared with each other get the same row."""

    whole: Tensor  # (batch, 3): window side, centre x and centre y, as shares of the picture's
    detail: Tensor  # (batch, 3): the same for the close-up
    tone: Tensor  # (batch, 2): contrast and brightness

    @classmethod
    def random(cls, count: int, size: int, device: torch.device) -> "Jitter":
        def spread(columns: int, amount: float) -> Tensor:
            return amount * (2 * torch.rand(count, columns) - 1)

        # A close-up of half the side on whole pixels is not resampled, so it shows grid textures unblurred.
        side = (0.75 + spread(1, 0.45)).clamp(0.5, 1)
        centre = (spread(2, 1) * (1 - side) * size / 2).round() * 2 / size
        whole = torch.cat([0.97 + spread(1, 0.07), spread(2, 0.1)], 1)
        tone = torch.cat([1 + spread(1, 0.15), spread(1, 0.12)], 1)
        return cls(whole.to(device), torch.cat([side, centre], 1).to(device), tone.to(device))

    @classmethod
    def none(cls, count: int, device: torch.device) -> "Jitter":
        frame = F.pad(torch.ones(count, 1, device=device), (0, 2))
        return cls(frame, frame, frame[:, :2])

    def rows(self, index: Tensor | slice) -> "Jitter":
        return Jitter(self.whole[index], self.detail[index], self.tone[index])


def view(pictures: Tensor, window: Tensor, tone: Tensor, size: int) -> Tensor:
    """Each picture's `window`, resampled to `size` px and toned."""
    if pictures.shape[-1] > 2 * size:
        pictures = halved(pictures)
    steps = (2 * torch.arange(size, device=pictures.device) + 1) / size - 1
    grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    grid = grid * window[:, None, None, :1] + window[:, None, None, 1:]
    # Repeating the edge instead would magnify it, and a thin bar of colour there would pass for a whole region.
    seen = F.grid_sample(pictures, grid, padding_mode="reflection", align_corners=False)
    return seen * tone[:, :1, None, None] + tone[:, 1:, None, None]
