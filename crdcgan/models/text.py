"""Token ids to word and sentence features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from crdcgan.models.config import TextConfig

PAD = 0


class Text(NamedTuple):
    words: Tensor  # (batch, tokens, features), zero at padding
    sentence: Tensor  # (batch, features)
    mask: Tensor  # (batch, tokens), true at real tokens

    def rows(self, index: Tensor | slice) -> "Text":
        return Text(self.words[index], self.sentence[index], self.mask[index])


class TextEncoder(nn.Module):
    """AttnGAN's BiLSTM (directions joined) or TAGAN's BiGRU (directions averaged)."""

    def __init__(self, config: TextConfig) -> None:
        super().__init__()
        self.joins_directions = config.cell == "lstm"
        cell, hidden = (nn.LSTM, config.feature_dim // 2) if self.joins_directions else (nn.GRU, config.feature_dim)
        self.embedding = nn.Embedding(config.vocabulary_size, config.embedding_dim, padding_idx=PAD)
        self.dropout = nn.Dropout(0.2)
        # Two one-way passes need no packing to skip the padding, so they run fused and export to ONNX.
        self.rightward = cell(config.embedding_dim, hidden, batch_first=True)
        self.leftward = cell(config.embedding_dim, hidden, batch_first=True)

    def forward(self, tokens: Tensor) -> Text:
        mask = tokens != PAD
        lengths = mask.sum(1, keepdim=True)
        reversal = (lengths - 1 - torch.arange(tokens.shape[1], device=tokens.device)).clamp(min=0)
        vectors = self.dropout(self.embedding(tokens))
        rightward = self.rightward(vectors)[0]
        leftward = _take(self.leftward(_take(vectors, reversal))[0], reversal)
        if self.joins_directions:
            words = torch.cat([rightward, leftward], -1) * mask[..., None]
            return Text(words, torch.cat([_take(rightward, lengths - 1)[:, 0], leftward[:, 0]], -1), mask)
        words = (rightward + leftward) / 2 * mask[..., None]
        return Text(words, words.sum(1) / lengths, mask)


def _take(sequences: Tensor, positions: Tensor) -> Tensor:
    return sequences.gather(1, positions[..., None].expand(-1, -1, sequences.shape[-1]))
