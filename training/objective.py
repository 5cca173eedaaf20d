"""What the training loop needs from a task, and what tasks share."""

from dataclasses import dataclass, field

import torch
from crdcgan.training.data.batches import Batch, Corpus
from crdcgan.training.layouts import Layouts
from crdcgan.training.precision import Precision
from crdcgan.training.settings import Settings
from crdcgan.training.teacher import Teacher
from PIL import Image
from torch import Tensor, nn

from crdcgan.models.backbones import Backbone
from crdcgan.models.critic import Critic
from crdcgan.models.model import Model
from crdcgan.seeds import derive_seed

Terms = dict[str, Tensor]  # unweighted, each named after its weight in LossSettings


@dataclass
class Objective:
    settings: Settings
    model: Model
    critic: Critic
    backbone: Backbone
    corpus: Corpus
    layouts: Layouts | None
    precision: Precision
    moments: nn.ModuleList = field(default_factory=nn.ModuleList)
    teacher: Teacher | None = None

    def batch(self, number: int) -> Batch:
        # A run that goes on from an earlier one must not repeat its batches.
        seed = derive_seed(self.settings.seed, len(self.model.config.runs))
        return self.corpus.batch(self.model, number, self.settings.batch.photos, seed, self.precision.device)

    def sample_sheet(self, model: Model) -> Image.Image:
        """The same prompts and seeds every time."""
        raise NotImplementedError

    def score(self, model: Model) -> tuple[str, float]:
        """A quick measure's name and value, on held-out photos where there are enough. Lower is better."""
        raise NotImplementedError

    def generate(self, generators: nn.Module, batch: Batch) -> object:
        """Runs `generators` on a batch as training does; averaged weights get their norm statistics from it."""
        raise NotImplementedError

    def losses(self, batch: Batch) -> tuple[Terms, Terms]:
        """The generators' terms and the discriminator's."""
        raise NotImplementedError

    def photos(self, batch: Batch) -> Tensor:
        """The batch's photos at the model's size, cropped and flipped."""
        config, count = self.model.config.generator, len(batch.indices)
        pixels = self.corpus.photos.pixels[batch.indices]
        corners = torch.randint(pixels.shape[1] - config.size + 1, (count, 2)).tolist()
        if config.mirror and self.layouts:
            flipped = self.layouts.faces_away[batch.indices]
        else:
            flipped = torch.rand(count) < (0.5 if self.settings.data.flip else 0)
        crops = (photo[y : y + config.size, x : x + config.size] for photo, (y, x) in zip(pixels, corners, strict=True))
        planes = torch.stack([crop.permute(2, 0, 1) for crop in crops]).contiguous()
        planes[flipped] = planes[flipped].flip(3)
        return planes.to(self.precision.device).float().div_(127.5).sub_(1)
