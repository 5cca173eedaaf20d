"""A supervised start for the compact editor: first where the subject and its parts are, then their colours."""

import math
from collections.abc import Callable

import torch
from crdcgan.training.editing import EditingObjective
from crdcgan.training.exercises import fit_places
from crdcgan.training.passes import chunks, fitting_steps
from crdcgan.training.subjects import find_subjects
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.backbones import RESNET18, frozen
from crdcgan.models.painter import PART_DIM, PaintingEditor
from crdcgan.seeds import derive_seed

MASKED_PHOTOS = 2500
PAINTING_STEPS_PER_STEP = 3
EXERCISE_WEIGHT = 2.0
TABLE_COLUMNS = [1, 3, PART_DIM]  # mask, colour, parts


def _reframed(photos: Tensor, *labels: Tensor) -> list[Tensor]:
    """One random zoom, shift and flip for a photo and its labels, since users' photos are framed less tightly."""
    count = len(photos)
    zoom, flip = 0.75 + 0.75 * torch.rand(count) ** 2, torch.randn(count).sign()
    shift, zero = 0.5 * torch.rand(2, count) - 0.25, torch.zeros(count)
    frames = torch.stack([zoom * flip, zero, shift[0], zero, zoom, shift[1]], 1).view(-1, 2, 3).to(photos.device)
    grids = (F.affine_grid(frames, list(x.shape), align_corners=False) for x in (photos, *labels))
    return [
        F.grid_sample(x.to(photos).contiguous(), grid, padding_mode="reflection", align_corners=False)
        for x, grid in zip((photos, *labels), grids, strict=True)
    ]


def prime(objective: EditingObjective) -> None:
    editor, corpus, precision, fit = (
        objective.model.generators,
        objective.corpus,
        objective.precision,
        objective.settings.sketch,
    )
    assert isinstance(editor, PaintingEditor)
    editor.to(precision.device).to(memory_format=torch.channels_last)
    editor.finder.resnet.load_state_dict(frozen(RESNET18, torch.float32).state_dict(), strict=False)
    size, steps = editor.config.size, min(fit.steps, math.ceil(fit.max_epochs * len(corpus.training) / fit.batch))

    def photos_of(indices: list[int]) -> Tensor:
        pictures = corpus.photos.pictures(indices, precision.device) / 2 + 0.5
        return (
            pictures if pictures.shape[-1] == size else F.interpolate(pictures, size, mode="bilinear", antialias=True)
        )

    masked = corpus.training[:: math.ceil(len(corpus.training) / MASKED_PHOTOS)]
    subjects = find_subjects(corpus.photos, masked, precision)
    for _ in fitting_steps(editor.finder, fit.learning_rate, steps, "Learning masks"):
        rows = torch.randint(len(masked), (fit.batch,))
        photos, masks, parts = _reframed(
            photos_of([masked[row] for row in rows]), subjects.masks[rows], subjects.parts[rows]
        )
        with precision.autocast():
            logits, found = editor.finder(photos)
        mask_error = F.binary_cross_entropy_with_logits(
            logits.float(), F.interpolate(masks, logits.shape[-1], mode="bilinear")
        )
        inside = F.adaptive_avg_pool2d(masks, found.shape[-1]) + 0.02
        part_errors = (found - F.interpolate(parts, found.shape[-1], mode="bilinear")).square().mean(1, keepdim=True)
        (2 * mask_error + (inside * part_errors).sum() / inside.sum()).backward()

    _teach_colours(objective, editor, photos_of, PAINTING_STEPS_PER_STEP * steps)


def _teach_colours(
    objective: EditingObjective, editor: PaintingEditor, photos_of: Callable[[list[int]], Tensor], steps: int
) -> None:
    model, corpus, precision, places = objective.model, objective.corpus, objective.precision, objective.critic.places
    assert places is not None
    seen = []
    for indices in chunks(range(len(corpus.records)), "Finding parts"):
        with precision.autocast():
            mask, parts, colours, _ = editor.see(photos_of(list(indices)))
        seen.append(torch.cat([F.avg_pool2d(mask, 8), colours, parts], 1).half().cpu())
    table, fit, seed = torch.cat(seen), objective.settings.sketch, derive_seed(objective.settings.seed, "paint")
    fit_places(places, model, corpus, *table.split(TABLE_COLUMNS, 1))
    editor.train()
    for step in fitting_steps(editor, fit.learning_rate, steps, "Learning colours"):
        batch = corpus.batch(model, step, 2 * fit.batch // 3, seed, precision.device)
        rows = table[batch.indices].to(precision.device, torch.float32, memory_format=torch.channels_last)
        mask, colours, parts = rows.split(TABLE_COLUMNS, 1)
        with torch.no_grad():
            text = model.text_encoder(batch.tokens)
        with precision.autocast():
            terms = objective.painting_terms(mask, colours, parts.to(precision.dtype), text)
        (terms["paint"] + EXERCISE_WEIGHT * terms["exercise"]).backward()
