"""Terms from outside the CRD-CGAN paper: the baselines' own, and the compact model's."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F


def kl_loss(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Conditioning augmentation's divergence from a standard normal, per dimension."""
    mean, log_variance = mean.float(), log_variance.float()
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).mean()


def colour_consistency_loss(stages: list[Tensor]) -> Tensor:
    """StackGAN++: a picture's RGB mean and covariance should agree from stage to stage."""
    moments = []
    for pictures in stages:
        pixels = pictures.flatten(2).float()
        centred = pixels - (mean := pixels.mean(2, keepdim=True))
        moments.append((mean, (centred @ centred.mT).float() / pixels.shape[2]))
    terms = (F.mse_loss(a[0], b[0]) + 5 * F.mse_loss(a[1], b[1]) for a, b in pairwise(moments))
    return sum(terms, torch.zeros((), device=stages[0].device))


def stage_agreement_loss(stages: list[Tensor]) -> Tensor:
    """Smaller stages copy the largest, the only one that the projected discriminator sees."""
    target, loss = stages[-1].detach(), torch.zeros((), device=stages[0].device)
    for pictures in reversed(stages[:-1]):
        target = F.avg_pool2d(target, 2)
        loss = loss + (pictures - target).abs().mean()
    return loss


def anchor_loss(drawn: list[Tensor], photographed: list[Tensor]) -> Tensor:
    """A picture drawn from a photo's own latent should have the photo's features, place by place."""
    return torch.stack([F.mse_loss(a.float(), b.float()) for a, b in zip(drawn, photographed, strict=True)]).mean()


def anchor_colour_loss(drawn: Tensor, photographed: Tensor) -> Tensor:
    """It should also have the photo's colours. Compared at 32 px, because finer detail is the picture's own."""
    return F.avg_pool2d(drawn - photographed, drawn.shape[-1] // 32).abs().mean()
