"""Which way a photo faces, and the latent vector that stands for its pose and setting."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.backbones import ProjectedBackbone

GRID, TOKEN_DIM = ProjectedBackbone.GRID, ProjectedBackbone.TOKEN_DIM
PARTS = 13  # principal components of a token: subject or background, head or tail, water or leaves
COLOUR_WEIGHT = 3.0


class LayoutCoder(nn.Module):
    """Linear maps, fitted once by PCA. They are stored so that further training meets the same latent space."""

    token_mean: Tensor
    parts: Tensor
    facing: Tensor
    from_sentence: Tensor
    whitening: Tensor

    def __init__(self, noise_dim: int, text_dim: int) -> None:
        super().__init__()
        sketch_dim = GRID * GRID * (PARTS + 3)
        self.register_buffer("token_mean", torch.zeros(GRID * GRID, TOKEN_DIM))
        self.register_buffer("parts", torch.zeros(TOKEN_DIM, PARTS))
        self.register_buffer("facing", torch.zeros(sketch_dim))
        self.register_buffer("whitening", torch.zeros(sketch_dim, noise_dim))
        self.register_buffer("from_sentence", torch.zeros(text_dim + 1, noise_dim))

    def sketch(self, regions: Tensor) -> Tensor:
        """(photos, GRID, GRID, PARTS + 3): what lies where, and in which colour."""
        tokens, colours = regions.float().split([TOKEN_DIM, ProjectedBackbone.COLOUR_DIM], -1)
        colours = COLOUR_WEIGHT * colours.unflatten(-1, (3, -1)).mean(-1)
        return torch.cat([(tokens - self.token_mean) @ self.parts, colours], -1).unflatten(1, (GRID, GRID))

    def faces_away(self, sketches: Tensor) -> Tensor:
        return asymmetry(sketches) @ self.facing < 0

    def forward(self, sketches: Tensor, sentences: Tensor) -> Tensor:
        """Roughly standard normal latents, less what the captions already say."""
        return sketches.flatten(1) @ self.whitening - F.pad(sentences, (0, 1), value=1.0) @ self.from_sentence


def asymmetry(sketches: Tensor) -> Tensor:
    return (sketches - sketches.flip(2)).flatten(1)
