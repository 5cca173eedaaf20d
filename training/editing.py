"""One training step of every editor."""

import warnings

import torch
from crdcgan.training.data.batches import Batch, usable
from crdcgan.training.evaluation.edits import measure_edits
from crdcgan.training.evaluation.sets import PhotoSet
from crdcgan.training.exercises import exercise_loss
from crdcgan.training.losses.adversarial import conditional_loss, realness_loss
from crdcgan.training.losses.editing import paint_loss, text_adaptive_loss
from crdcgan.training.losses.matching import matching_loss
from crdcgan.training.losses.regularisers import kl_loss
from crdcgan.training.objective import Objective, Terms
from crdcgan.training.passes import spaced
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.editing import TAGANPipeline
from crdcgan.models.backbones import ProjectedBackbone, Sight
from crdcgan.models.editors import Edit, Editor, changed
from crdcgan.models.model import Model
from crdcgan.models.painter import PaintingEditor
from crdcgan.models.text import Text
from crdcgan.models.text_adaptive import TextAdaptiveDiscriminator
from crdcgan.models.views import Jitter
from crdcgan.results import tiled
from crdcgan.tokenizer import PromptWarning

SHEET_SIDE, SCORED_PHOTOS = 7, 150


class EditingObjective(Objective[Batch]):
    """Each photo is edited twice: under the previous row's caption, and under its own."""

    def batch(self, number: int) -> Batch:
        return self.captioned(number, self.precision.device)

    def generate(self, generators: nn.Module, batch: Batch) -> tuple[Tensor, Text, list[Tensor], Edit, Edit]:
        assert isinstance(generators, Editor)
        photos = self.photos(batch) / 2 + 0.5
        with torch.no_grad():
            text = self.model.text_encoder(batch.tokens)
        noise = torch.randn(2, len(photos), generators.noise_size).to(photos.device)
        with self.precision.autocast():
            seen = generators.see(photos)
            return photos, text, seen, generators(seen, noise[0], _previous(text)), generators(seen, noise[1], text)

    def _look(self, pictures: Tensor, jitter: Jitter) -> Sight:
        if isinstance(self.backbone, ProjectedBackbone):  # an edit keeps the photo's texture, so no close-up is needed
            return Sight(*self.backbone.see_whole(2 * pictures - 1, jitter))
        return self.backbone([2 * pictures - 1], jitter)

    def losses(self, batch: Batch) -> tuple[Terms, Terms]:
        weights, editor, discriminator = self.settings.losses, self.model.generators, self.critic.discriminator
        photos, text, seen, edit, kept = self.generate(editor, batch)
        edited, target = changed(photos, edit.change), _previous(text)
        jitter = Jitter.random(len(photos), photos.shape[-1], photos.device)
        real, fake = self._look(photos, jitter), self._look(edited.clamp(0, 1), jitter)
        differs = batch.groups != batch.groups.roll(1, 0)
        terms, judged = {}, {}
        with self.precision.autocast():
            real_hidden, fake_hidden = discriminator(real.maps), discriminator(fake.maps)
            if isinstance(discriminator, TextAdaptiveDiscriminator):
                (on_real,), (on_fake,) = (
                    discriminator.plain_logits(real_hidden),
                    discriminator.plain_logits(fake_hidden),
                )
                judged["conditional"] = conditional_loss(on_real, on_fake)
                words, pooled = discriminator.read(batch.tokens, text), discriminator.pooled(real_hidden)
                own, other = discriminator.log_score(pooled, words), discriminator.log_score(pooled, _previous(words))
                judged["text_adaptive"] = text_adaptive_loss(own, other[differs])
                terms["text_adaptive"] = -discriminator.log_score(
                    discriminator.pooled(fake_hidden), _previous(words)
                ).mean()
            else:  # SISGAN
                (on_real,), (on_fake,), (on_other,) = (
                    discriminator.conditional_logits(hidden, own_text.sentence)
                    for hidden, own_text in ((real_hidden, text), (fake_hidden, target), (real_hidden, target))
                )
                judged["conditional"] = conditional_loss(on_real, on_fake, on_other, weights.mismatched_share, differs)
            terms["conditional"] = realness_loss(on_fake)
            if weights.matching:
                embedded = self.critic.matcher(fake.description or self.backbone.describe(2 * edited - 1))
                terms["matching"] = matching_loss(embedded, target, batch.groups.roll(1, 0))
            if isinstance(editor, PaintingEditor):
                mask, parts, colours, _ = seen
                terms |= self.painting_terms(F.avg_pool2d(mask, 8), colours, parts, text)
        if weights.reconstruction:  # doubled: the paper's pixels span -1 to 1
            terms["reconstruction"] = 2 * F.l1_loss(changed(photos, kept.change), photos)
        if weights.restraint:
            terms["restraint"] = edit.change[:, 0].mean()
        if weights.kl and edit.condition and kept.condition:
            terms["kl"] = kl_loss(*edit.condition) + kl_loss(*kept.condition)
        return terms, judged

    def painting_terms(self, mask: Tensor, colours: Tensor, parts: Tensor, text: Text) -> Terms:
        """The compact editor's supervised terms, from maps at an eighth of the photo's side."""
        editor, places = self.model.generators, self.critic.places
        assert isinstance(editor, PaintingEditor) and places is not None
        return {
            "paint": paint_loss(editor.paint(parts, text)[0].sigmoid(), colours, mask),
            "exercise": exercise_loss(places, self.model, self.corpus, mask, colours, parts),
        }

    def _judging_set(self, most: int) -> PhotoSet:
        photos = self.corpus.judging_photos()
        return PhotoSet(self.corpus.photos, [photos[i] for i in spaced(len(photos), most)])

    def sample_sheet(self, model: Model) -> Image.Image:
        """The top row is the photos; row r has photo r's caption."""
        editor, photos = TAGANPipeline(model, self.precision.device), self._judging_set(SHEET_SIDE)
        images = [photos.image(position) for position in range(len(photos))]
        with warnings.catch_warnings(action="ignore", category=PromptWarning):
            edits = [
                editor(x, usable(model, record.captions[0]), seed=0)[0] for record in photos.records for x in images
            ]
        return tiled(images + edits, len(images))

    def score(self, model: Model) -> tuple[str, float]:
        results = measure_edits(TAGANPipeline(model, self.precision.device), self._judging_set(SCORED_PHOTOS), 0)
        missed = [100 - result.value for result in results if result.metric.endswith("%")]
        moved = [result.value for result in results if not result.metric.endswith("%")]
        return "missed_colours_plus_drift", sum(missed) / max(len(missed), 1) + sum(moved)


def _previous(text: Text) -> Text:
    return Text(*(tensor.roll(1, 0) for tensor in text))
