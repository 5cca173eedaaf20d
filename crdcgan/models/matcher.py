"""The picture side of AttnGAN's matching model (DAMSM): backbone features into the text encoder's space."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from crdcgan.models.backbones import Description


class Embedding(NamedTuple):
    regions: Tensor  # (batch, positions, features), compared with words
    picture: Tensor  # (batch, features), compared with sentences

    def rows(self, index: Tensor | slice) -> "Embedding":
        return Embedding(self.regions[index], self.picture[index])


class LinearMatcher(nn.Module):
    """As AttnGAN has it."""

    def __init__(self, region_dim: int, pooled_dim: int, text_dim: int) -> None:
        super().__init__()
        self.regions = nn.Linear(region_dim, text_dim, bias=False)
        self.picture = nn.Linear(pooled_dim, text_dim)

    def forward(self, description: Description) -> Embedding:
        return Embedding(self.regions(description.regions), self.picture(description.pooled))


class GatedMatcher(nn.Module):
    """A hidden layer binds colours to parts, and a learned gate pools the subject rather than the background."""

    def __init__(self, region_dim: int, pooled_dim: int, text_dim: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(region_dim, region_dim), nn.ReLU(inplace=True))
        self.gate = nn.Linear(region_dim, 1)
        self.regions = nn.Linear(region_dim, text_dim)
        self.picture = nn.Sequential(nn.Dropout(0.2), nn.Linear(region_dim + pooled_dim, text_dim))

    def forward(self, description: Description) -> Embedding:
        hidden = self.hidden(description.regions)
        subject = (self.gate(hidden).softmax(1).mT @ hidden)[:, 0]
        return Embedding(self.regions(hidden), self.picture(torch.cat([subject, 0.25 * description.pooled], 1)))
