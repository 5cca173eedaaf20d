"""Rating pictures with the discriminator, and choosing the best that also differ."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.critic import load_backbone
from crdcgan.models.model import Model
from crdcgan.models.views import Jitter

BATCH = 16
MATCH_WEIGHT = 4.0  # brings the spread of the matcher's cosine near that of the logits
VARIETY_WEIGHT = 0.15  # standard deviations of score that one of distance is worth


def as_batch(images: Sequence[Image.Image], size: int) -> Tensor:
    """RGB images as (N, 3, size, size) centre crops in [0, 1]."""
    squares = [np.asarray(ImageOps.fit(image, (size, size), Image.Resampling.LANCZOS)) for image in images]
    return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2) / 255


class Scorer:
    def __init__(self, model: Model, device: torch.device, dtype: torch.dtype) -> None:
        assert model.critic is not None
        self.config, self.device, self.dtype = model.config.generator, device, dtype
        self.critic = copy.deepcopy(model.critic).to(device).eval()
        with torch.random.fork_rng(devices=[]):
            self.backbone = load_backbone(model.config.discriminator, dtype).to(device)

    def __call__(self, pictures: Tensor, sentence: Tensor) -> tuple[Tensor, Tensor]:
        """For pictures in [0, 1]: scores, and features in which to compare the pictures with each other."""
        rated = (self._rate(part.to(self.device) * 2 - 1, sentence.to(self.device)) for part in pictures.split(BATCH))
        scores, features = zip(*rated, strict=True)
        return torch.cat(scores).cpu(), torch.cat(features).cpu()

    def _rate(self, pictures: Tensor, sentence: Tensor) -> tuple[Tensor, Tensor]:
        discriminator, count = self.critic.discriminator, len(pictures)
        pictures = F.interpolate(pictures, self.config.size, mode="bilinear")
        if self.config.mirror:  # the discriminator only ever saw subjects facing one way
            assert self.critic.layout
            away = self.critic.layout.faces_away(self.critic.layout.sketch(self.backbone.describe(pictures).regions))
            pictures = torch.where(away[:, None, None, None], pictures.flip(3), pictures)
        sight = self.backbone(self.backbone.stages_of(pictures, self.config.stages), Jitter.none(count, self.device))
        description = sight.description or self.backbone.describe(pictures)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            heads = discriminator.conditional_logits(discriminator(sight.maps), sentence.expand(count, -1))
            match = F.cosine_similarity(self.critic.matcher(description).picture.float(), sentence)
        realism = torch.stack([logits.mean(1) for logits in heads]).mean(0)
        return realism + MATCH_WEIGHT * match, F.adaptive_avg_pool1d(description.regions.float(), 64).flatten(1)


def choose(scores: Tensor, features: Tensor, k: int) -> list[int]:
    """Greedily, the best candidate given its distance from the nearest one already chosen."""
    distances = torch.cdist(features, features)
    merit = scores / scores.std(correction=0).clamp(min=1e-6)
    chosen = [int(merit.argmax())]
    while len(chosen) < k:
        nearest = distances[chosen].amin(0)
        worth = merit + VARIETY_WEIGHT * nearest / nearest[nearest > 0].std(correction=0).nan_to_num().clamp(min=1e-6)
        worth[chosen] = -torch.inf
        chosen.append(int(worth.argmax()))
    return chosen
