"""What every set of K generators offers to the trainer and the pipeline."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from crdcgan.models.config import GeneratorConfig
from crdcgan.models.poses import Poses
from crdcgan.models.text import Text


class Drawing(NamedTuple):
    pictures: list[Tensor]  # one (batch, 3, size, size) per size asked for, about [-1, 1]
    attention: Tensor | None = None  # (batch, tokens, height, width), from the last word attention
    condition: tuple[Tensor, Tensor] | None = None  # conditioning augmentation's mean and log-variance

    def rows(self, index: slice) -> "Drawing":
        return Drawing(
            [stage[index] for stage in self.pictures],
            None if self.attention is None else self.attention[index],
            self.condition and (self.condition[0][index], self.condition[1][index]),
        )


class Generators(nn.Module):
    """All randomness arrives in `noise`: (batch, noise_size), the latent vector first, as `poses` gives it."""

    noise_size: int
    largest_map: int  # values in one picture's, in the fast form

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.config = config
        self.poses = Poses(torch.zeros(config.poses, config.noise_dim) if config.poses else None)

    def forward(self, noise: Tensor, generator: Tensor, text: Text, sizes: Sequence[int]) -> Drawing:
        """Draw row b with generator `generator[b]`, at each of the ascending `sizes`."""
        raise NotImplementedError
