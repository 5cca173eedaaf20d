"""One training step of every text-to-image variant: which terms it has is up to the settings."""

import math
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import torch
from crdcgan.training.contest import contest
from crdcgan.training.data.batches import tokenise, usable
from crdcgan.training.evaluation.distances import frechet_distance
from crdcgan.training.evaluation.networks import FeatureNetwork
from crdcgan.training.losses.category import category_loss, mixed_features
from crdcgan.training.losses.diversity import diversity_loss, mean_distances, region_distances
from crdcgan.training.losses.matching import matching_loss
from crdcgan.training.losses.regularisers import (
    anchor_colour_loss,
    anchor_loss,
    colour_consistency_loss,
    kl_loss,
    stage_agreement_loss,
)
from crdcgan.training.objective import Objective, Terms, as_pictures, weighted_sum
from crdcgan.training.passes import chunks
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from crdcgan.models.backbones import INCEPTION, ProjectedBackbone, Sight
from crdcgan.models.generators import Drawing, Generators
from crdcgan.models.model import Model
from crdcgan.models.poses import near
from crdcgan.models.text import Text
from crdcgan.models.views import Jitter
from crdcgan.pipeline import CRDCGANPipeline
from crdcgan.results import Pictures
from crdcgan.tokenizer import PromptWarning

SHEET_ROWS, SHEET_COLUMNS, SCORED_PER_PHOTO = 6, 5, 3
MEAN_NOISE_DISTANCE = 2 / math.sqrt(math.pi)  # E|a - b| for two standard normal values


class Plan(NamedTuple):
    """All that is read or left to chance in one step. Pictures are ordered by caption, then come the exercises'."""

    pixels: Tensor  # of the photos
    flipped: Tensor
    labels: Tensor
    groups: Tensor
    tokens: Tensor  # of the photos' captions, then of the exercises, like the next three
    whole: Tensor
    detail: Tensor
    tone: Tensor
    noise: Tensor  # of the captions' pictures, like the next
    members: Tensor
    anchors: Tensor  # of the captions, like the next
    blended: Tensor
    key: Tensor  # of the exercises

    def to(self, device: torch.device) -> "Plan":
        return Plan(*(part.to(device) for part in self))


class DrawingObjective(Objective[Plan]):
    """A caption's pictures are rows `caption * pictures + slot`. Slot 0 is the anchored one."""

    @property
    def replays(self) -> bool:
        compact = self.critic.projected and self.model.config.generator.architecture == "compact"
        return compact and self.precision.device.type == "cuda" and self.settings.optimiser.cuda_graph

    def batch(self, number: int) -> Plan:
        sizes, config, weights, cpu = self.settings.batch, self.model.config, self.settings.losses, torch.device("cpu")
        batch, key = self.captioned(number, cpu), torch.empty(0)
        rows = list(batch.tokens)
        if self.teacher:
            exercises = self.teacher.exercises()
            rows += tokenise(self.model.tokenizer, config.text, [own.prompt for own in exercises])
            key = self.teacher.key(exercises, self.model.tokenizer)
        tokens = pad_sequence(rows, batch_first=True)
        if self.replays:
            tokens = F.pad(tokens, (0, config.text.max_tokens - tokens.shape[1]))
        return Plan(
            *self.crops(batch),
            batch.labels,
            batch.groups,
            tokens,
            *Jitter.random(len(tokens), config.generator.size, cpu),
            torch.randn(sizes.captions * sizes.pictures, self.model.generators.noise_size),
            self._members(),
            self.anchored(batch.indices[: sizes.captions]) if weights.anchor else torch.empty(0),
            torch.rand(sizes.captions, 1) < weights.interpolated_sentences,
            key,
        )

    def generate(self, generators: nn.Module, batch: Plan) -> tuple[Drawing, Text, Tensor]:
        """The pictures; the text of the photos, then of the exercises; and the captions' latents."""
        sizes, config, batch = self.settings.batch, self.model.config.generator, batch.to(self.precision.device)
        with torch.no_grad():
            text = self.model.text_encoder(batch.tokens)
        assert isinstance(generators, Generators)
        noise, owners = generators.poses(batch.noise).clone(), self._owners()
        latents = noise[:, : config.noise_dim].unflatten(0, (sizes.captions, -1))
        if self.settings.losses.anchor:
            latents[:, 0] = batch.anchors
        drawn = text.rows(owners)
        if self.settings.losses.interpolated_sentences:
            blend = batch.blended[owners] / 2
            drawn = drawn._replace(sentence=drawn.sentence.lerp(drawn.sentence.roll(sizes.pictures, 0), blend))
        noise, members = (torch.cat([own, own[self._twins(len(batch.key))]]) for own in (noise, batch.members))
        drawn = Text(*map(torch.cat, zip(drawn, text.rows(slice(sizes.photos, None)), strict=True)))
        with self.precision.autocast():
            drawing = generators(noise, members, drawn, config.stages)
        return drawing, text, latents

    def anchored(self, photos: list[int]) -> Tensor:
        assert self.layouts
        return near(poses := self.layouts.latents[photos], torch.randn_like(poses))

    def _draw(self, model: Model, photos: Sequence[int], k: int, output_type: Literal["pil", "pt"]) -> Pictures:
        prompts = [self.corpus.records[index].captions[0] for index in photos]
        pipe = CRDCGANPipeline(model, self.precision.device)
        with warnings.catch_warnings(action="ignore", category=PromptWarning):
            return pipe([usable(model, prompt) for prompt in prompts], k, seed=photos, output_type=output_type)

    def sample_sheet(self, model: Model) -> Image.Image:
        photos = self.corpus.judging_photos()
        return self._draw(model, photos[:: math.ceil(len(photos) / SHEET_ROWS)], SHEET_COLUMNS, "pil").grid()

    def score(self, model: Model) -> tuple[str, float]:
        inception, real, fake = FeatureNetwork(INCEPTION, self.precision), [], list[Tensor]()
        for photos in chunks(self.corpus.judging_photos(), "Scoring"):
            real.append(inception(self.corpus.photos.pictures(photos, self.precision.device) / 2 + 0.5))
            fake += map(inception, self._draw(model, photos, SCORED_PER_PHOTO, "pt").images.split(len(photos)))
        return "quick_fid", frechet_distance(torch.cat(real), torch.cat(fake))

    def _owners(self) -> Tensor:
        sizes = self.settings.batch
        return torch.arange(sizes.captions * sizes.pictures, device=self.precision.device) // sizes.pictures

    def _twins(self, exercises: int) -> Tensor:
        """For each exercise, the row of the caption's picture whose noise and generator it shares."""
        sizes = self.settings.batch
        return (torch.arange(exercises, device=self.precision.device) % sizes.captions + 1) * sizes.pictures - 1

    def _members(self) -> Tensor:
        sizes, config = self.settings.batch, self.model.config.generator
        # Independent generators normalise over their own rows, so a batch gives each of them a whole slot.
        rows = sizes.captions if config.architecture == "compact" else 1
        first = torch.randint(config.count, (rows, 1))
        spread = torch.rand(rows, 1) >= sizes.same_generator
        return ((first + spread * torch.arange(sizes.pictures)) % config.count).expand(sizes.captions, -1).flatten()

    def losses(self, batch: Plan) -> tuple[Terms, Terms]:
        config, weights, device = self.model.config.generator, self.settings.losses, self.precision.device
        batch, owners = batch.to(device), self._owners()
        drawing, text, latents = self.generate(self.model.generators, batch)
        photos, jitter = as_pictures(batch.pixels, batch.flipped), Jitter(batch.whole, batch.detail, batch.tone)
        sentences, on_photos = text.sentence[: len(photos)], jitter.rows(slice(len(photos)))
        on_drawn = jitter.rows(torch.cat([owners, len(photos) + torch.arange(len(batch.key), device=device)]))
        real = self.backbone(self.backbone.stages_of(photos, config.stages), on_photos)
        fake = self.backbone(drawing.pictures, on_drawn)
        with self.precision.autocast():
            generator_terms, discriminator_terms = contest(
                self.critic.discriminator, real.maps, fake.maps, sentences, batch.groups, owners, weights
            )
        if self.inspection:
            lens, inspector = self.inspection
            maps = lens(photos, on_photos), lens(drawing.pictures[-1], on_drawn)
            with self.precision.autocast():
                inspected = contest(inspector, *maps, sentences, batch.groups, owners, weights)
            for terms, own in zip((generator_terms, discriminator_terms), inspected, strict=True):
                terms["inspection"] = weighted_sum(own, weights)
        if self.teacher:
            answers, twins = drawing.rows(slice(len(owners), None)), drawing.pictures[-1].detach()
            generator_terms |= self.teacher.losses(answers, twins[self._twins(len(batch.key))], batch.key)
            drawing, fake = drawing.rows(slice(len(owners))), fake.rows(slice(len(owners)))
        with self.precision.autocast():
            generator_terms |= self._guidance(batch, drawing, text, latents, photos, real, fake)
        if self.moments:
            pairs = zip(self.moments, *map(ProjectedBackbone.summaries, (real, fake)), strict=True)
            generator_terms["moments"] = torch.stack([matcher(*pair) for matcher, *pair in pairs]).mean()
        return generator_terms, discriminator_terms

    def _guidance(
        self, batch: Plan, drawing: Drawing, text: Text, latents: Tensor, photos: Tensor, real: Sight, fake: Sight
    ) -> Terms:
        """The generators' terms that do not come from the discriminator."""
        weights, sizes, critic = self.settings.losses, self.settings.batch, self.critic
        own, by_caption = slice(sizes.captions), (sizes.captions, sizes.pictures)
        # Computed only if a term asks: with Inception, describing costs more than drawing.
        seen_fake = cache(lambda: fake.description or self.backbone.describe(drawing.pictures[-1]))
        seen_real = cache(lambda: real.description or self.backbone.describe(photos))
        embedded = cache(lambda: critic.matcher(seen_fake()))

        terms = {}
        if weights.matching:
            smaller = drawing.pictures[:-1] if weights.match_every_stage else []
            embeddings = [embedded(), *(critic.matcher(self.backbone.describe(pictures)) for pictures in smaller)]
            slots = [e.rows(slice(slot, None, sizes.pictures)) for e in embeddings for slot in range(sizes.pictures)]
            matched = [matching_loss(slot, text.rows(own), batch.groups[own]) for slot in slots]
            terms["matching"] = torch.stack(matched).sum() / sizes.pictures
        if weights.category and critic.classifier:
            mixed = mixed_features(
                critic.matcher(seen_real()).picture[own], embedded().picture.unflatten(0, by_caption)
            )
            terms["category"] = category_loss(critic.classifier(mixed), batch.labels[own], self.corpus.multi_label)
        if weights.diversity:
            by_features, target = weights.diversity_between == "features", None
            distances = region_distances if by_features else mean_distances
            if weights.diversity_target:
                pairs = (seen_real().regions if by_features else photos)[: sizes.photos // 2 * 2].unflatten(0, (-1, 2))
                target = weights.diversity_target * distances(pairs)[:, 0, 1].mean() / MEAN_NOISE_DISTANCE
            apart = distances((seen_fake().regions if by_features else drawing.pictures[-1]).unflatten(0, by_caption))
            terms["diversity"] = diversity_loss(apart, mean_distances(latents), weights.diversity_partner, target)
        if weights.anchor:
            whole = slice(len(ProjectedBackbone.WHOLE_CHANNELS))
            anchored = [maps[:: sizes.pictures] for maps in fake.maps[whole]]
            terms["anchor"] = anchor_loss(anchored, [maps[own] for maps in real.maps[whole]])
            drawn, photographed = map(ProjectedBackbone.pixels, (fake, real))
            terms["anchor_colour"] = anchor_colour_loss(drawn[:: sizes.pictures], photographed[own])
        if weights.kl and drawing.condition:
            terms["kl"] = kl_loss(*drawing.condition)
        if weights.colour_consistency:
            terms["colour_consistency"] = colour_consistency_loss(drawing.pictures)
        if weights.stage_agreement:
            terms["stage_agreement"] = stage_agreement_loss(drawing.pictures)
        return terms
