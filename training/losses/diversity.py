"""Eq. 2, turned round so that minimising it moves a caption's pictures apart."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

EPSILON = 1e-5


def mean_distances(items: Tensor) -> Tensor:
    """(captions, K, ...) to (captions, K, K) mean absolute differences."""
    flat = items.flatten(2).float()
    return (flat[:, :, None] - flat[:, None]).abs().mean(3)


def region_distances(regions: Tensor) -> Tensor:
    """(captions, K, positions, features) to (captions, K, K) cosine distances, averaged over the positions."""
    flat = F.normalize(regions.float(), dim=3).flatten(2)
    with torch.autocast(regions.device.type, enabled=False):
        return (1 - flat @ flat.mT / regions.shape[2]).clamp(min=0)


def diversity_loss(
    picture_distances: Tensor,
    noise_distances: Tensor,
    partner: Literal["nearest", "farthest"] = "nearest",
    target: Tensor | None = None,
) -> Tensor:
    """The reciprocal of each picture's distance ratio to its partner or, given a `target` ratio, a hinge below it."""
    count = picture_distances.shape[1]
    if count == 1:
        return picture_distances.sum() * 0
    own = torch.eye(count, dtype=torch.bool, device=picture_distances.device)
    ratios = picture_distances / (noise_distances + EPSILON)
    ratio = ratios.masked_fill(own, torch.inf).amin(2) if partner == "nearest" else ratios.masked_fill(own, 0).amax(2)
    return (1 / (ratio + EPSILON) if target is None else F.relu(1 - ratio / (target + EPSILON))).mean()
