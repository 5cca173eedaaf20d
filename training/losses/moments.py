"""Matches the mean and covariance of many recent pictures' features to the photos'.

A discriminator sees one small batch at a time, so it is slow to notice kinds of picture that are never drawn.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MEMORY = (0.999, 0.985)  # per step, for the photos and for the pictures, which change as they are learned
REFRESH_STEPS, WARMUP_STEPS = 10, 30
SHRINKAGE = 0.05  # of the mean variance, added to both covariances: few samples understate the small directions


def _power(matrix: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * values.clamp(min=1e-12) ** exponent @ vectors.T


def transport_matrix(source: Tensor, target: Tensor) -> Tensor:
    """The linear map that gives rows of covariance `source` the covariance `target` and moves them least."""
    root = torch.linalg.cholesky(target)
    return root @ _power(root.T @ source @ root, -0.5) @ root.T


class MomentMatcher(nn.Module):
    """Pulls each picture's features to where that map sends them, which descends the sets' Fréchet distance."""

    sums: Tensor
    transport: Tensor
    steps: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        # Fading sums of x x^T, with a 1 appended to each x, so that they hold the means and the count too.
        self.register_buffer("sums", torch.zeros(2, features + 1, features + 1))
        self.register_buffer("transport", torch.eye(features))
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, real: Tensor, fake: Tensor) -> Tensor:
        with torch.no_grad():
            for sums, rows, memory in zip(self.sums, (real, fake), MEMORY, strict=True):
                rows = F.pad(rows.float(), (0, 1), value=1)
                sums.addmm_(rows.T, rows, beta=memory)
            means = self.sums[:, -1:, :-1] / self.sums[:, -1:, -1:]
            self.steps += 1
            wanted = means[0] + (fake - means[1]) @ self.transport
        # A distance, not its square: the pull keeps its strength as the sets come close.
        return ((fake - wanted).square().mean() + 1e-8).sqrt() * (self.steps > WARMUP_STEPS)

    def refresh(self) -> None:
        """Fits the map to the sets as they now are."""
        sums = self.sums.cpu().double()
        moments = sums / sums[:, -1:, -1:]
        covariances = moments[:, :-1, :-1] - moments[:, :-1, -1:] @ moments[:, -1:, :-1]
        floor = (SHRINKAGE * covariances[0].diagonal().mean() + 1e-6) * torch.eye(covariances.shape[1])
        self.transport.copy_(transport_matrix(covariances[1] + floor, covariances[0] + floor))
