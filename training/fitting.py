"""What is fitted to the photos before the adversarial training and then frozen: matcher, classifier and layouts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from crdcgan.training.data.batches import Corpus, tokenise
from crdcgan.training.data.cache import MappedRows
from crdcgan.training.losses.category import category_loss, mixed_features
from crdcgan.training.losses.matching import matching_loss
from crdcgan.training.precision import Precision
from crdcgan.training.settings import Settings
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm, trange

from crdcgan.files import written_aside
from crdcgan.models.backbones import Backbone, Description
from crdcgan.models.critic import Critic
from crdcgan.models.layout import PARTS, TOKEN_DIM, LayoutCoder, asymmetry
from crdcgan.models.model import Model
from crdcgan.seeds import derive_seed

CHUNK = 32
MAX_CACHED_BYTES = 8 << 30
PCA_PHOTOS = 10_000
CLASSIFIER_STEPS, CLASSIFIER_BATCH = 400, 256


def chunks(indices: Sequence[int], task: str) -> Iterator[Sequence[int]]:
    for start in tqdm(range(0, len(indices), CHUNK), desc=task, leave=False, disable=None):
        yield indices[start : start + CHUNK]


class Descriptions:
    """The backbone's features of each photo: kept beside the photo cache, or computed anew when too large for it."""

    def __init__(self, corpus: Corpus, backbone: Backbone, precision: Precision) -> None:
        self.photos, self.backbone, self.precision = corpus.photos, backbone, precision
        self.cached = None
        regions, pooled = self[[0]]
        self.widths = [regions.numel(), pooled.numel()]
        if 2 * sum(self.widths) * len(self.photos) > MAX_CACHED_BYTES:
            return
        path = self.photos.path.with_suffix(f".{type(backbone).__name__}")
        if not path.exists():
            with written_aside(path, durable=True) as aside, aside.open("wb") as file:
                for indices in chunks(range(len(self.photos)), "Describing photos"):
                    regions, pooled = self[indices]
                    file.write(torch.cat([regions.flatten(1), pooled], 1).half().cpu().numpy().data)
        self.cached = MappedRows(path, (sum(self.widths),), np.float16)

    def __getitem__(self, indices: Sequence[int]) -> Description:
        device = self.precision.device
        if self.cached is None:
            with torch.no_grad():
                return self.backbone.describe(self.photos.pictures(indices, device))
        regions, pooled = self.cached[indices].to(device, self.precision.dtype).split(self.widths, 1)
        return Description(regions.unflatten(1, (-1, self.backbone.region_dim)), pooled)


def fit_matcher(model: Model, critic: Critic, corpus: Corpus, descriptions: Descriptions, settings: Settings) -> None:
    """Trains the text encoder and the matcher's picture side on real photos, by Eq. 1."""
    fit, precision = settings.matcher, descriptions.precision
    size = min(fit.batch, len(corpus.training))
    steps = min(fit.steps, math.ceil(fit.max_epochs * len(corpus.training) / size))
    trained = nn.ModuleList([model.text_encoder, critic.matcher]).train()
    optimiser = torch.optim.AdamW(trained.parameters(), fit.learning_rate, weight_decay=0.05, fused=True)
    for step in (bar := trange(steps, desc="Fitting the matcher", leave=False, disable=None)):
        optimiser.param_groups[0]["lr"] = fit.learning_rate * min((step + 1) / 20, 1 - step / steps)
        batch = corpus.batch(model, step, size, derive_seed(settings.seed, "matcher"), precision.device)
        text = model.text_encoder(batch.tokens)
        with precision.autocast():
            loss = matching_loss(critic.matcher(descriptions[batch.indices]), text, batch.groups)
        loss.backward()
        nn.utils.clip_grad_norm_(trained.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        bar.set_postfix(loss=f"{loss.item():.2f}", refresh=False)
    trained.eval()


def fit_classifier(critic: Critic, corpus: Corpus, descriptions: Descriptions, seed: int) -> None:
    """Fits Eq. 9 on pairs of photos of one class. The real half is dropped at random, so the other half is needed."""
    assert critic.classifier is not None
    device, random = descriptions.precision.device, Random(seed)
    with torch.no_grad(), descriptions.precision.autocast():
        embedded = torch.cat([critic.matcher(descriptions[c]).picture for c in chunks(corpus.training, "Embedding")])
    members = defaultdict(list)
    for position, index in enumerate(corpus.training):
        for label in corpus.records[index].labels:
            members[label].append(position)
    classes = list(members.values())
    optimiser = torch.optim.Adam(critic.classifier.parameters(), 0.05)
    for _ in range(min(CLASSIFIER_STEPS, 10 * len(corpus.training))):
        pairs = torch.tensor([random.choices(group, k=2) for group in random.choices(classes, k=CLASSIFIER_BATCH)])
        real, partner = mixed_features(embedded[pairs[:, 0]], embedded[pairs[:, 1:]]).chunk(2, 1)
        kept = torch.rand(len(real), 1).to(device) < 0.25
        labels = corpus.labels([corpus.training[position] for position in pairs[:, 0]]).to(device)
        category_loss(critic.classifier(torch.cat([real * kept, partner], 1)), labels, corpus.multi_label).backward()
        optimiser.step()
        optimiser.zero_grad()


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
