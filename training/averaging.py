"""The mean of several models from one line of training, which evens out the swings of adversarial training."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from crdcgan.models.model import Model
from crdcgan.weights.folder import StoredModel
from crdcgan.weights.sources import locate


def _related(first: Model, second: Model) -> bool:
    """The text encoder is frozen once fitted, so it marks a line of training."""
    if len({(own.config.text, replace(own.config.generator, poses=0)) for own in (first, second)}) > 1:
        return False
    return all(map(torch.equal, first.text_encoder.parameters(), second.text_encoder.parameters()))


@torch.no_grad()
def average_into(model: Model, others: Sequence[str]) -> None:
    """Only the generators' weights change. Their batch norm statistics are measured again when a run saves."""
    for count, name in enumerate(others, 2):
        other = StoredModel(locate(name)).load(with_discriminator=False)
        if not _related(model, other):
            raise ValueError(f"Cannot average {name} with the --from model: they are not from one line of training.")
        for mean, weight in zip(model.generators.parameters(), other.generators.parameters(), strict=True):
            mean.lerp_(weight, 1 / count)
