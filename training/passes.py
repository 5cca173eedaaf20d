"""Passes over photos and over optimiser steps, with progress bars."""

from collections.abc import Iterator, Sequence

import torch
from torch import nn
from tqdm import tqdm, trange

CHUNK, WARMUP_STEPS = 32, 30


def chunks(indices: Sequence[int], task: str) -> Iterator[Sequence[int]]:
    for start in tqdm(range(0, len(indices), CHUNK), desc=task, leave=False, disable=None):
        yield indices[start : start + CHUNK]


def spaced(count: int, most: int | None) -> list[int]:
    """At most `most` evenly spaced positions below `count`."""
    kept = min(count, most or count)
    return [position * count // kept for position in range(kept)]


def fitting_steps(
    network: nn.Module, rate: float, steps: int, task: str, *, decay: float = 0, steady: float = 0.5
) -> Iterator[int]:
    """Yields step numbers, and applies the gradients that each step leaves.

    The rate warms up, holds until the `steady` share of the steps, then falls linearly. `decay` is AdamW's.
    """
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, betas=(0.9, 0.99), weight_decay=decay, fused=True)
    for step in trange(steps, desc=task, leave=False, disable=None):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / WARMUP_STEPS, 1, (1 - step / steps) / (1 - steady))
        yield step
        optimiser.step()
        optimiser.zero_grad()
