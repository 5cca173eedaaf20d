"""Subject masks and part features for photos that have no such labels, from DINOv2 and the photos' own edges."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from crdcgan.training.data.cache import PhotoCache
from crdcgan.training.layouts import principal_axes
from crdcgan.training.passes import chunks
from crdcgan.training.precision import Precision
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.backbones import DINOV2, frozen, imagenet_input
from crdcgan.models.painter import PART_DIM

VIEW, GRID, MASK_SIDE = 224, 16, 64
FITTED_PHOTOS, RELABELLING_ROUNDS = 256, 6
NEIGHBOURS = [(dy * step, dx * step) for step in (1, 2, 4, 7) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
COLOUR_SPREAD, SMOOTHING_ROUNDS = 0.05, 3


class Subjects(NamedTuple):
    masks: Tensor  # (photos, 1, MASK_SIDE, MASK_SIDE) in [0, 1]
    parts: Tensor  # (photos, PART_DIM, GRID, GRID)


def _fit_subject_score(tokens: Tensor) -> Tensor:
    """Linear weights, positive on the subject: what the photos' centres hold and their rims do not."""
    rows = F.pad(tokens, (0, 1), value=1).unflatten(1, (GRID, GRID))
    middle = slice(GRID * 3 // 8, GRID * 5 // 8)
    centre = rows[:, middle, middle].flatten(0, 2)
    rim = torch.cat([rows[:, 0], rows[:, -1], rows[:, :, 0], rows[:, :, -1]], 1).flatten(0, 1)

    def separating(inside: Tensor, outside: Tensor) -> Tensor:
        gram = inside.T @ inside / len(inside) + outside.T @ outside / len(outside)
        return torch.linalg.solve(gram + torch.eye(len(gram), device=gram.device), inside.mean(0) - outside.mean(0))

    weights, every = separating(centre, rim), rows.flatten(0, 2)
    for _ in range(RELABELLING_ROUNDS):  # fitting again on all places brings in heads, tails and outer petals
        inside = every @ weights > 0
        if inside.any() and not inside.all():
            weights = separating(every[inside], every[~inside])
    return weights


def _neighbours(maps: Tensor) -> Tensor:
    reach = max(max(NEIGHBOURS))
    padded = F.pad(maps, (reach,) * 4, mode="replicate")
    return torch.stack([padded[..., reach + y :, reach + x :][..., :MASK_SIDE, :MASK_SIDE] for y, x in NEIGHBOURS])


def _snapped(scores: Tensor, photos: Tensor) -> Tensor:
    """A patch that touches the subject counts as subject, so the coarse mask is too wide. Each pixel near its
    border goes to the side, background or core, whose nearby pixels are more like it in colour."""
    small = F.interpolate(photos, MASK_SIDE, mode="bilinear", antialias=True).contiguous()
    likeness = (-(_neighbours(small) - small).square().sum(2, keepdim=True).sqrt() / COLOUR_SPREAD).exp()
    coarse = F.interpolate(scores, MASK_SIDE, mode="bilinear")
    core, background = (-F.max_pool2d(-coarse, 13, 1, 6) > 0).float(), (coarse < -0.25).float()
    like_core = (likeness * _neighbours(core)).sum(0)
    for _ in range(SMOOTHING_ROUNDS):
        like_background = (likeness * _neighbours(background)).sum(0)
        mask = (like_core + 0.3 * (coarse > 0)) / (like_core + like_background + 0.3) * (8 * coarse + 3).sigmoid()
        background = torch.maximum(background, (1 - 2 * mask).relu())
    return (8 * (mask - 0.5)).sigmoid()


@torch.no_grad()
def find_subjects(photos: PhotoCache, indices: Sequence[int], precision: Precision) -> Subjects:
    vit = frozen(DINOV2, precision.dtype, img_size=VIEW).to(precision.device)

    def tokens_of(pictures: Tensor) -> Tensor:
        enlarged = F.interpolate(pictures, VIEW, mode="bilinear", antialias=True)
        return F.layer_norm(
            vit.forward_features(imagenet_input(enlarged, precision.dtype))[:, 1:].float(), (vit.embed_dim,)
        )

    spread = indices[:: 1 + len(indices) // FITTED_PHOTOS]
    sample = torch.cat(
        [tokens_of(photos.pictures(own, precision.device)) for own in chunks(spread, "Finding the subject")]
    )
    weights = _fit_subject_score(sample)
    inside = (sample @ weights[:-1] + weights[-1]).mul(8).sigmoid()[..., None]

    def within(tokens: Tensor, inside: Tensor) -> Tensor:
        """Each place less its subject's mean: what is left tells head from wing, not one species from another."""
        return tokens - (tokens * inside).sum(1, keepdim=True) / inside.sum(1, keepdim=True).clamp(min=1e-3)

    weighted = (within(sample, inside) * inside).flatten(0, 1)
    axes = principal_axes(weighted, PART_DIM)
    axes /= ((weighted @ axes).square().sum(0) / inside.sum().clamp(min=1e-3)).sqrt().clamp(min=1e-3)
    masks, parts = [], []
    for own in chunks(indices, "Masking subjects"):
        tokens = tokens_of(pictures := photos.pictures(own, precision.device))
        scores = (tokens @ weights[:-1] + weights[-1])[..., None]
        masks.append(_snapped(scores.mT.unflatten(2, (GRID, GRID)), pictures).half().cpu())
        parts.append((within(tokens, scores.mul(8).sigmoid()) @ axes).mT.unflatten(2, (GRID, GRID)).half().cpu())
    return Subjects(torch.cat(masks), torch.cat(parts))
