"""Fitting the layout coder, and finding each photo's facing and latent with it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from crdcgan.training.data.batches import Corpus, tokenise
from crdcgan.training.descriptions import Descriptions
from crdcgan.training.passes import chunks
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.layout import PARTS, TOKEN_DIM, LayoutCoder, asymmetry
from crdcgan.models.model import Model

PCA_PHOTOS = 10_000


class Layouts(NamedTuple):
    """One row per photo of the corpus."""

    faces_away: Tensor
    latents: Tensor


def principal_axes(rows: Tensor, count: int) -> Tensor:
    return torch.linalg.eigh((rows.T @ rows).cpu().double()).eigenvectors.flip(1)[:, :count].to(rows)


def _mean_sentences(model: Model, corpus: Corpus, indices: Sequence[int], device: torch.device) -> Tensor:
    captions = [corpus.records[index].captions[:4] for index in indices]
    tokens = tokenise(model.tokenizer, model.config.text, [text for own in captions for text in own])
    sentences = model.text_encoder(tokens.to(device)).sentence
    return torch.stack([own.mean(0) for own in sentences.split([len(own) for own in captions])])


def _turned(sketches: Tensor, faces_away: Tensor) -> Tensor:
    return torch.where(faces_away[:, None, None, None], sketches.flip(2), sketches)


@torch.no_grad()
def fit_layout_coder(coder: LayoutCoder, model: Model, corpus: Corpus, descriptions: Descriptions) -> None:
    sample = corpus.training[:: math.ceil(len(corpus.training) / PCA_PHOTOS)]
    tokens = descriptions[sample[:: math.ceil(len(sample) / 1000)]].regions[..., :TOKEN_DIM].float()
    coder.token_mean.copy_(tokens.mean(0))
    # Variation within a photo tells parts from background; variation between photos would mostly tell species.
    within = tokens - tokens.mean(1, keepdim=True)
    coder.parts.copy_(principal_axes(within.flatten(0, 1), PARTS))
    # Centring each place separately would hide what all photos share; only its left-right bias has to go.
    grid = coder.token_mean.unflatten(0, (math.isqrt(len(coder.token_mean)), -1))
    coder.token_mean.copy_(((grid - grid.flip(1)) / 2 + grid.mean((0, 1))).flatten(0, 1))
    sketches = torch.cat([coder.sketch(descriptions[c].regions) for c in chunks(sample, "Fitting layouts")])
    if model.config.generator.mirror:
        coder.facing.copy_(principal_axes(asymmetry(sketches), 1)[:, 0])
    flat = _turned(sketches, coder.faces_away(sketches)).flatten(1)
    sentences = torch.cat([_mean_sentences(model, corpus, c, flat.device) for c in chunks(sample, "Reading")])
    centred = sentences - sentences.mean(0)
    gram = centred.T @ centred
    ridge = (gram.trace() + 1e-6) * 30 / len(sample) * torch.eye(len(gram), device=gram.device)
    slopes = torch.linalg.solve(gram + ridge, centred.T @ flat)
    explained = torch.cat([slopes, (flat.mean(0) - sentences.mean(0) @ slopes)[None]])
    residuals = flat - F.pad(sentences, (0, 1), value=1.0) @ explained
    axes = principal_axes(residuals, coder.whitening.shape[1])
    coder.whitening.copy_(axes / (residuals @ axes).square().mean(0).sqrt().clamp(min=0.5))
    coder.from_sentence.copy_(explained @ coder.whitening)


@torch.no_grad()
def find_layouts(coder: LayoutCoder, model: Model, corpus: Corpus, descriptions: Descriptions) -> Layouts:
    faces_away, latents = [], []
    for indices in chunks(range(len(corpus.records)), "Finding layouts"):
        sketches = coder.sketch(descriptions[indices].regions)
        faces_away.append(coder.faces_away(sketches))
        latents.append(
            coder(_turned(sketches, faces_away[-1]), _mean_sentences(model, corpus, indices, sketches.device))
        )
    return Layouts(torch.cat(faces_away).cpu(), torch.cat(latents).cpu())
