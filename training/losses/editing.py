"""The editors' terms."""

import torch
from torch import Tensor


def text_adaptive_loss(own: Tensor, other: Tensor) -> Tensor:
    """From log-scores of real photos: each should fit its own caption, and not another's."""
    misfit = torch.log(-torch.expm1(other.clamp(max=-1e-6)))
    return -(own.mean() + misfit.sum() / max(len(other), 1)) / 2


def paint_loss(painted: Tensor, colours: Tensor, mask: Tensor) -> Tensor:
    """Colours chosen from a photo's own caption should be its subject's. Vivid places count for more: they are few,
    they are what captions name, and a plain median would dull them."""
    weights = mask * (0.3 + colours.amax(1, keepdim=True) - colours.amin(1, keepdim=True))
    errors = (weights * (painted - colours).abs()).sum((1, 2, 3)) / (3 * weights.sum((1, 2, 3)) + 1)
    return errors.mean()
