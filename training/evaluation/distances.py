"""Distances between sets of features, with torchmetrics doing the arithmetic."""

import warnings

import torch
from torch import Tensor, nn
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.inception import InceptionScore
from torchmetrics.image.kid import KernelInceptionDistance

KID_SUBSET, KID_SUBSETS, IS_SPLITS = 1000, 30, 10


class _Given(nn.Identity):
    """Stands where torchmetrics expects a network, since the features are already computed."""

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        self.num_features = features.shape[1]


def frechet_distance(real: Tensor, fake: Tensor) -> float:
    if len(real) + len(fake) < real.shape[1]:
        # Few samples span few directions; the distance is the same within that span, and far quicker.
        basis = torch.linalg.qr(torch.cat([real, fake]).double().T).Q
        real, fake = real.double() @ basis, fake.double() @ basis
    metric = FrechetInceptionDistance(_Given(real))
    metric.update(real, real=True)
    metric.update(fake, real=False)
    return max(float(metric.compute()), 0.0)


def kernel_distance(real: Tensor, fake: Tensor) -> float:
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):  # it warns that it keeps features
        torch.manual_seed(0)
        metric = KernelInceptionDistance(_Given(real), KID_SUBSETS, min(KID_SUBSET, len(real), len(fake)))
        metric.update(real, real=True)
        metric.update(fake, real=False)
        return float(metric.compute()[0])


def inception_score(logits: Tensor) -> float:
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        metric = InceptionScore(_Given(logits), splits=IS_SPLITS)
        metric.update(logits)
        return float(metric.compute()[0])
