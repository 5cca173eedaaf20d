"""Attention from picture regions to words, and between regions."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.layers import to_maps, to_rows
from crdcgan.models.text import Text


def attend_to_words(maps: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    """Each region's softmax over the words, as (batch, tokens, positions). A fractional mask weights the words."""
    return torch.baddbmm(mask.to(maps.dtype).log()[..., None], keys, to_rows(maps).mT).softmax(1)


class WordContext(nn.Module):
    """AttnGAN's attention: returns each region's mix of the words, and the weights."""

    def __init__(self, channels: int, text_dim: int) -> None:
        super().__init__()
        self.project = nn.Linear(text_dim, channels, bias=False)

    def forward(self, maps: Tensor, text: Text) -> tuple[Tensor, Tensor]:
        words = self.project(text.words).to(maps.dtype)
        weights = attend_to_words(maps, words, text.mask)
        return to_maps(weights.mT @ words, maps.shape[2]), weights.unflatten(2, maps.shape[2:])


class WordAttention(nn.Module):
    """Adds words to the regions that ask for them. A blank word lets the background ask for none."""

    def __init__(self, channels: int, text_dim: int) -> None:
        super().__init__()
        self.scale = channels**-0.5
        self.blank = nn.Parameter(torch.zeros(1, 1, 2 * channels))
        self.project = nn.Linear(text_dim, 2 * channels)

    def forward(self, maps: Tensor, text: Text) -> tuple[Tensor, Tensor]:
        words = self.project(text.words)
        keys, values = torch.cat([self.blank.expand(words.shape[0], -1, -1), words], 1).to(maps.dtype).chunk(2, -1)
        weights = attend_to_words(maps, keys * self.scale, F.pad(text.mask, (1, 0), value=1))
        mixed = torch.baddbmm(to_rows(maps), weights.mT, values)
        return to_maps(mixed, maps.shape[2]), weights[:, 1:].unflatten(2, maps.shape[2:])


class SelfAttention(nn.Module):
    """Lets distant regions agree on one subject."""

    def __init__(self, channels: int, side: int, inner: int) -> None:
        super().__init__()
        self.scale = inner**-0.5
        self.position = nn.Parameter(0.5 * torch.randn(1, channels, side, side))
        self.project = nn.Conv2d(channels, 3 * inner, 1)
        self.output = nn.Conv2d(inner, channels, 1)
        nn.init.zeros_(self.output.weight)

    def forward(self, maps: Tensor) -> Tensor:
        queries, keys, values = to_rows(self.project(maps + self.position.to(maps.dtype))).chunk(3, -1)
        mixed = (queries @ keys.mT * self.scale).softmax(-1) @ values
        return maps + self.output(to_maps(mixed, maps.shape[2]))
