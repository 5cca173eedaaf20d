"""Where on a subject each part word points, and what each colour word looks like. It sets the editor's exercises."""

import torch
from torch import Tensor, nn

from crdcgan.models.layers import to_rows
from crdcgan.models.painter import PART_DIM

FEATURES = 16


class Places(nn.Module):
    palette: Tensor
    colour_uses: Tensor
    part_uses: Tensor

    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary_size, FEATURES)
        nn.init.zeros_(self.words.weight)
        self.describe = nn.Sequential(nn.Linear(PART_DIM, 2 * FEATURES), nn.GELU(), nn.Linear(2 * FEATURES, FEATURES))
        self.register_buffer("palette", torch.zeros(vocabulary_size, 3))
        self.register_buffer("colour_uses", torch.zeros(vocabulary_size))
        self.register_buffer("part_uses", torch.zeros(vocabulary_size))

    def forward(self, parts: Tensor, mask: Tensor, words: Tensor) -> Tensor:
        """(photos, positions) logits: where row i's word points within row i's subject."""
        scores = self.describe(to_rows(parts).float()) @ self.words(words)[..., None]
        return scores[..., 0].float() + 3 * (mask.flatten(1) + 1e-3).log()


def region_of(logits: Tensor) -> Tensor:
    """How much each position belongs to the part that `Places` points to, from 0 to 1."""
    return (1.5 * (logits - logits.amax(1, keepdim=True)) + 3.5).sigmoid()
