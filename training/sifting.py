"""Dropping the poses that the generators draw worst, such as those in which a bird gets no head.

The discriminator cannot rank them: it judges the parts that are there, and misses none that is absent.
"""

import torch
from crdcgan.training.data.batches import tokenise
from crdcgan.training.descriptions import Descriptions
from crdcgan.training.objective import Objective
from crdcgan.training.passes import chunks, spaced
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.backbones import ProjectedBackbone
from crdcgan.models.fast import fast_form
from crdcgan.models.generators import Generators
from crdcgan.models.model import Model

PHOTOS, CLUSTERS, ROUNDS = 512, 128, 12
PARTS, ABSENT_SHARE = 4, 0.1  # the parts are the clusters that all but this share of the photos show most clearly
DRAWN_SIZE = 128  # the backbone sees no more


class CommonParts:
    """Kinds of DINOv2 token that nearly every photo has somewhere. Tokens are (pictures, places, features)."""

    def __init__(self, photos: Tensor) -> None:
        self.mean = photos.mean((0, 1))
        tokens = F.normalize(photos - self.mean, dim=2).flatten(0, 1)
        self.centres = tokens[torch.randperm(len(tokens))[:CLUSTERS]]
        for _ in range(ROUNDS):
            nearest = (tokens @ self.centres.T).argmax(1)
            self.centres = F.normalize(torch.zeros_like(self.centres).index_add_(0, nearest, tokens), dim=1)
        self.centres = self.centres[self.presence(photos).quantile(ABSENT_SHARE, 0).topk(PARTS).indices]

    def presence(self, tokens: Tensor) -> Tensor:
        """(pictures, parts): each part's cosine with the place most like it."""
        return (F.normalize(tokens - self.mean, dim=2) @ self.centres.T).amax(1)


@torch.no_grad()
def best_poses(model: Model, objective: Objective) -> Tensor | None:
    """The share of the model's poses whose pictures show the common parts most clearly."""
    rules, corpus, precision = objective.settings.sifting, objective.corpus, objective.precision
    assert isinstance(model.generators, Generators)
    config, table = model.config.generator, model.generators.poses.table
    if table is None:
        return None
    photos = [corpus.training[position] for position in spaced(len(corpus.training), PHOTOS)]
    real = Descriptions(corpus, objective.backbone, precision)[photos].regions
    parts = CommonParts(real[..., : ProjectedBackbone.TOKEN_DIM].float())
    # Every pose gets the same captions, so that only the poses differ.
    captions = [corpus.records[photos[position]].captions[0] for position in spaced(len(photos), rules.captions)]
    text = model.text_encoder(tokenise(model.tokenizer, model.config.text, captions).to(precision.device))
    generators, scores = fast_form(model.generators, precision.device, precision.dtype), table.new_zeros(len(table))
    for draws in chunks(range(len(table) * len(captions)), "Sifting poses"):
        rows = torch.tensor(draws, device=precision.device)
        poses, noise = rows // len(captions), torch.randn(len(rows), generators.noise_size).to(table)
        noise[:, : config.noise_dim] = table[poses]
        own = text._make(part.to(precision.dtype) for part in text.rows(rows % len(captions)))
        (pictures,) = generators(
            noise.to(precision.dtype), rows % config.count, own, [min(DRAWN_SIZE, config.size)]
        ).pictures
        drawn = objective.backbone.describe(pictures.clamp(-1, 1)).regions
        scores.index_add_(0, poses, parts.presence(drawn[..., : ProjectedBackbone.TOKEN_DIM].float()).mean(1))
    return table[scores.topk(max(round(rules.kept * len(table)), 1)).indices.sort().values]
