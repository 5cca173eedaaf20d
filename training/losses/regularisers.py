"""Terms from outside the CRD-CGAN paper: the baselines' own, and the compact model's."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.layers import halved

COLOUR_TOLERANCE, SHADING_TOLERANCE = 0.08, 0.25  # distances in RGB, for a region's mean and for one place in it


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
        target = halved(target)
        loss = loss + (pictures - target).abs().mean()
    return loss


def anchor_loss(drawn: list[Tensor], photographed: list[Tensor]) -> Tensor:
    """A picture drawn from a photo's own latent should have the photo's features, place by place."""
    return torch.stack([F.mse_loss(a.float(), b.float()) for a, b in zip(drawn, photographed, strict=True)]).mean()


def anchor_colour_loss(drawn: Tensor, photographed: Tensor) -> Tensor:
    """It should also have the photo's colours. Compared at 28 px, because finer detail is the picture's own."""
    return F.adaptive_avg_pool2d(drawn - photographed, 28).abs().mean()


def shares(regions: Tensor) -> Tensor:
    """Each map as weights that sum to about 1, or to 0 if it is empty."""
    return regions / (regions.sum((2, 3), keepdim=True) + 1)


def region_colour_loss(cells: Tensor, regions: Tensor, colours: Tensor) -> Tensor:
    """Each picture's region should have its RGB colour: closely on average, and loosely at each place."""
    weights, errors = shares(regions), cells - colours[..., None, None]
    on_average = ((weights * errors).sum((2, 3)).square().sum(1) + 1e-8).sqrt()
    at_places = F.relu((errors.square().sum(1, keepdim=True) + 1e-8).sqrt() - SHADING_TOLERANCE)
    return (F.relu(on_average - COLOUR_TOLERANCE) + (weights * at_places).sum((1, 2, 3))).mean()
