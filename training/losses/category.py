"""Eqs. 8, 9 and 13: a caption's pictures should belong to its photo's class."""

import torch
from torch import Tensor
from torch.nn import functional as F


def mixed_features(real: Tensor, fakes: Tensor) -> Tensor:
    """Eq. 9's input from real (captions, features) and fakes (captions, K, features), with lambda = 1 / K."""
    real, fakes = F.normalize(real.float(), dim=1), F.normalize(fakes.float(), dim=2)
    similarity = (real[:, None] * fakes).sum(2, keepdim=True)
    return torch.cat([real, (similarity * fakes).mean(1)], 1)


def category_loss(logits: Tensor, labels: Tensor, multi_label: bool) -> Tensor:
    """Eq. 8, or Eq. 13 where photos have several labels. `labels` is boolean; unlabelled photos are skipped."""
    logits = logits.float()
    if multi_label:
        margins = F.relu(1 - logits[:, :, None] + logits[:, None, :])  # true class i against false class j
        losses = (margins * (labels[:, :, None] & ~labels[:, None, :])).sum((1, 2)) / labels.sum(1).clamp(min=1)
    else:
        losses = -logits.log_softmax(1) * labels
    return losses.sum() / labels.any(1).sum().clamp(min=1)
