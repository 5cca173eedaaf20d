"""A supervised start for the compact generators: one blurred subject, in the right place, from each photo's latent.

Adversarial training from random weights spends most of a CPU's budget on learning that a picture holds one subject.
"""

import math

import torch
from crdcgan.training.descriptions import Descriptions
from crdcgan.training.drawing import DrawingObjective
from crdcgan.training.passes import fitting_steps
from torch import nn
from torch.nn import functional as F

from crdcgan.models.compact import WIDTHS, CompactGenerators
from crdcgan.models.layout import GRID, TOKEN_DIM
from crdcgan.seeds import derive_seed

PROBED_SIDE = 16
SMALLEST_ONLY_SHARE = 0.77  # of the steps: the larger stages cost the most, and at first only have to enlarge
PIXEL_WEIGHT = 2.0


def sketch(objective: DrawingObjective, descriptions: Descriptions) -> None:
    """Fits the smallest stage to the photos, and features midway through the network to DINOv2's."""
    model, settings, precision = objective.model, objective.settings, objective.precision
    generators, coder, layouts, config = (
        model.generators,
        objective.critic.layout,
        objective.layouts,
        model.config.generator,
    )
    assert isinstance(generators, CompactGenerators) and coder and layouts
    fit, count = settings.sketch, len(objective.corpus.training)
    steps = min(fit.steps, math.ceil(fit.max_epochs * count / fit.batch))
    probe = nn.Conv2d(WIDTHS[PROBED_SIDE] * config.width, TOKEN_DIM, PROBED_SIDE // GRID, PROBED_SIDE // GRID)
    trained = nn.ModuleList([generators, probe]).train()
    trained.to(precision.device).to(memory_format=torch.channels_last)
    probed = []
    with generators.blocks[str(PROBED_SIDE)].register_forward_hook(lambda *call: probed.append(probe(call[2]))):
        for step in fitting_steps(trained, fit.learning_rate, steps, "Sketching", steady=0.65):
            sizes, rows = (
                (config.stages[:1], fit.batch)
                if step < SMALLEST_ONLY_SHARE * steps
                else (config.stages, fit.batch // 2)
            )
            batch = objective.corpus.batch(model, step, rows, derive_seed(settings.seed, "sketch"), precision.device)
            with torch.no_grad():
                text = model.text_encoder(batch.tokens)
            noise = torch.randn(rows, generators.noise_size)
            noise[:, : config.noise_dim] = objective.anchored(batch.indices)
            members = torch.randint(config.count, (rows,))
            with precision.autocast():
                smallest, *larger = generators(
                    noise.to(precision.device), members.to(precision.device), text, sizes
                ).pictures
            tokens = (descriptions[batch.indices].regions[..., :TOKEN_DIM] - coder.token_mean).unflatten(
                1, (GRID, GRID)
            )
            turned = layouts.faces_away[batch.indices]
            tokens[turned] = tokens[turned].flip(2)
            loss = 1 - F.cosine_similarity(probed.pop().permute(0, 2, 3, 1).float(), tokens, dim=3).mean()
            loss += PIXEL_WEIGHT * F.l1_loss(
                smallest.float(), F.interpolate(objective.photos(batch), sizes[0], mode="bilinear")
            )
            for pictures in larger:
                loss += F.l1_loss(
                    pictures.float(), F.interpolate(smallest.detach().float(), pictures.shape[-1], mode="bilinear")
                )
            loss.backward()
