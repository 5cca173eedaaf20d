"""Latents that stand for the layouts of real photos. Normal noise would also ask for blends that no photo has."""

import math

import torch
from torch import Tensor, nn

FIDELITY = 0.95  # the rest of a latent is fresh noise, so no photo owns a point


def near(poses: Tensor, noise: Tensor) -> Tensor:
    return FIDELITY * poses + math.sqrt(1 - FIDELITY**2) * noise


class Poses(nn.Module):
    """Replaces the latent vector at the start of each row of standard normal noise. Without a table it does nothing."""

    table: Tensor | None

    def __init__(self, table: Tensor | None) -> None:
        super().__init__()
        self.register_buffer("table", table)

    def forward(self, noise: Tensor) -> Tensor:
        if self.table is None:
            return noise
        count, size = self.table.shape
        uniform = (1 + torch.erf(noise[:, 0] / math.sqrt(2))) / 2
        chosen = self.table[(uniform * count).long().clamp(max=count - 1).to(self.table.device)]
        return torch.cat([near(chosen.to(noise), noise[:, :size]), noise[:, size:]], 1)
