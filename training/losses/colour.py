"""A bare colour prompt should colour the subject. From photos alone, "a white bird" is a grey gull on white sand."""

import torch
from torch import Tensor
from torch.nn import functional as F

# Each colour's RGB in [0, 1], and how far from it a pixel may be and still count.
PLAIN_COLOURS = {
    "white": (0.92, 0.92, 0.92, 0.3),
    "black": (0.08, 0.08, 0.08, 0.24),
    "red": (0.75, 0.13, 0.1, 0.33),
    "yellow": (0.85, 0.75, 0.15, 0.33),
    "blue": (0.15, 0.35, 0.7, 0.28),
}
MARGIN, SOFTNESS = 0.18, 0.06


def plain_colour_loss(pictures: Tensor, colours: list[str]) -> Tensor:
    """A hinge on the share of the middle that has the colour, less the share of everything around it."""
    table = torch.tensor([PLAIN_COLOURS[colour] for colour in colours], device=pictures.device)[..., None, None]
    pixels = F.avg_pool2d(pictures.float(), pictures.shape[-1] // 32) / 2 + 0.5
    distances = ((pixels - table[:, :3]).square().sum(1) + 1e-6).sqrt()
    coloured = ((table[:, 3] - distances) / SOFTNESS).sigmoid()
    around = (coloured.sum((1, 2)) - coloured[:, 4:-4, 4:-4].sum((1, 2))) / (32**2 - 24**2)
    return F.relu(MARGIN - coloured[:, 8:-8, 8:-8].mean((1, 2)) + around).mean()
