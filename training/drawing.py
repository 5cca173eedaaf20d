"""One training step of every text-to-image variant: which terms it has is up to the settings."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import torch
from crdcgan.training.data.batches import Batch, tokenise, usable
from crdcgan.training.evaluation.distances import frechet_distance
from crdcgan.training.evaluation.networks import FeatureNetwork
from crdcgan.training.losses.adversarial import conditional_loss, realness_loss, relativistic_loss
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
from crdcgan.training.objective import Objective, Terms
from crdcgan.training.passes import chunks
from PIL import Image
from torch import Tensor, nn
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
ANSWERS_SHARE = 0.3  # the discriminator's weight on the teacher's few pictures
MEAN_NOISE_DISTANCE = 2 / math.sqrt(math.pi)  # E|a - b| for two standard normal values


class DrawingObjective(Objective):
    """Pictures are ordered by caption: row `caption * pictures + slot`. Slot 0 is the anchored one."""

    def generate(self, generators: nn.Module, batch: Batch, extras: Sequence[str] = ()) -> tuple[Drawing, Text, Tensor]:
        """The captions' pictures, then the extra prompts'; the text of all captions, then theirs; and the latents."""
        sizes, config, device = self.settings.batch, self.model.config.generator, self.precision.device
        rows = [
            *batch.tokens,
            *(tokenise(self.model.tokenizer, self.model.config.text, extras).to(device) if extras else ()),
        ]
        with torch.no_grad():
            text = self.model.text_encoder(pad_sequence(rows, batch_first=True))
        assert isinstance(generators, Generators)
        noise = generators.poses(torch.randn(sizes.captions * sizes.pictures, generators.noise_size))
        latents = noise[:, : config.noise_dim].unflatten(0, (sizes.captions, -1))
        if self.settings.losses.anchor:
            latents[:, 0] = self.anchored(batch.indices[: sizes.captions])
        drawn = text.rows(self._owners())
        if share := self.settings.losses.interpolated_sentences:
            blend = (torch.rand(sizes.captions, 1) < share).to(device)[self._owners()] / 2
            drawn = drawn._replace(sentence=drawn.sentence.lerp(drawn.sentence.roll(sizes.pictures, 0), blend))
        noise, members = (torch.cat([own, own[self._twins(len(extras))]]) for own in (noise, self._members()))
        drawn = Text(*map(torch.cat, zip(drawn, text.rows(slice(sizes.photos, None)), strict=True)))
        with self.precision.autocast():
            drawing = generators(noise.to(device), members.to(device), drawn, config.stages)
        return drawing, text, latents.to(device)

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
        return torch.arange(sizes.captions, device=self.precision.device).repeat_interleave(sizes.pictures)

    def _twins(self, extras: int) -> Tensor:
        """For each extra prompt, the row of the caption's picture whose noise and generator it shares."""
        sizes = self.settings.batch
        return torch.arange(extras) % sizes.captions * sizes.pictures + sizes.pictures - 1

    def _members(self) -> Tensor:
        sizes, config = self.settings.batch, self.model.config.generator
        # Independent generators normalise over their own rows, so a batch gives each of them a whole slot.
        rows = sizes.captions if config.architecture == "compact" else 1
        first = torch.randint(config.count, (rows, 1))
        spread = torch.rand(rows, 1) >= sizes.same_generator
        return ((first + spread * torch.arange(sizes.pictures)) % config.count).expand(sizes.captions, -1).flatten()

    def losses(self, batch: Batch) -> tuple[Terms, Terms]:
        config, owners, device = self.model.config.generator, self._owners(), self.precision.device
        exercises = self.teacher.exercises() if self.teacher else []
        drawing, text, latents = self.generate(self.model.generators, batch, [own.prompt for own in exercises])
        photos = self.photos(batch)
        # The exercises' rows follow the photos' in `text` and `jitter`, and the captions' pictures in `drawing`.
        sources = torch.cat([owners, len(photos) + torch.arange(len(exercises), device=device)])
        jitter, photographed = Jitter.random(len(text.mask), config.size, device), slice(len(photos))
        real = self.backbone(self.backbone.stages_of(photos, config.stages), jitter.rows(photographed))
        fake = self.backbone(drawing.pictures, jitter.rows(sources))
        with self.precision.autocast():
            generator_terms, discriminator_terms = self._adversarial(
                real, fake, text.sentence[photographed], batch.groups
            )
        if self.teacher:
            answers, twins = drawing.rows(slice(len(owners), None)), drawing.pictures[-1][self._twins(len(exercises))]
            generator_terms |= self.teacher.losses(answers, twins.detach(), exercises, self.model.tokenizer)
            drawing, fake = drawing.rows(slice(len(owners))), fake.rows(slice(len(owners)))
        with self.precision.autocast():
            generator_terms |= self._guidance(batch, drawing, text, latents, photos, real, fake)
        if self.moments:
            pairs = zip(self.moments, *map(ProjectedBackbone.summaries, (real, fake)), strict=True)
            generator_terms["moments"] = torch.stack([matcher(*pair) for matcher, *pair in pairs]).mean()
        return generator_terms, discriminator_terms

    def _adversarial(self, real: Sight, fake: Sight, sentences: Tensor, groups: Tensor) -> tuple[Terms, Terms]:
        """Eqs. 3-7, from one pass of the discriminator for both players."""
        weights, discriminator, count = self.settings.losses, self.critic.discriminator, len(self._owners())
        real_hidden, drawn_hidden = discriminator(real.maps), discriminator(fake.maps)
        fake_hidden = [hidden[:count] for hidden in drawn_hidden]
        on_real = discriminator.conditional_logits(real_hidden, sentences)
        on_fake = discriminator.conditional_logits(fake_hidden, sentences[self._owners()])
        on_other = discriminator.conditional_logits(real_hidden, sentences.roll(1, 0))
        # A caption of the same class may well be true of the photo, so it is no negative.
        differs = groups != groups.roll(1, 0)
        mismatched = [logits[differs] if differs.any() else None for logits in on_other]
        plain_real, plain_fake = discriminator.plain_logits(real_hidden), discriminator.plain_logits(fake_hidden)

        def over_heads(loss: Callable[..., Tensor], *logits: list) -> Tensor:
            terms = torch.stack([loss(*head) for head in zip(*logits, strict=True)])
            return terms.mean() if self.critic.projected else terms.sum()  # the paper sums over its stages

        generator = {"conditional": over_heads(realness_loss, on_fake + plain_fake)}
        judge = {
            "conditional": over_heads(
                lambda *head: conditional_loss(*head, weights.mismatched_share),  # type: ignore[call-arg]
                on_real + plain_real,
                on_fake + plain_fake,
                mismatched + [None] * len(plain_real),
            )
        }
        if self.teacher:  # judged under no sentence, since a made-up one would give the picture away
            on_photos, on_answers = (
                discriminator.conditional_logits(hidden, sentences.new_zeros(len(hidden[0]), sentences.shape[1]))
                for hidden in (real_hidden, [hidden[count:] for hidden in drawn_hidden])
            )
            generator["taught_realism"] = over_heads(realness_loss, on_answers)
            judge["taught_realism"] = ANSWERS_SHARE * over_heads(conditional_loss, on_photos, on_answers)
        if weights.relativistic:
            generator["relativistic"] = over_heads(relativistic_loss, on_fake, on_real)
            judge["relativistic"] = over_heads(relativistic_loss, on_real, on_fake)
        return generator, judge

    def _guidance(
        self, batch: Batch, drawing: Drawing, text: Text, latents: Tensor, photos: Tensor, real: Sight, fake: Sight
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
