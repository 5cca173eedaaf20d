"""What the training loop needs from a task, and what tasks share."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

import torch
from crdcgan.training.data.batches import Batch, Corpus
from crdcgan.training.inspector import Inspector, Lens
from crdcgan.training.layouts import Layouts
from crdcgan.training.precision import Precision
from crdcgan.training.settings import LossSettings, Settings
from crdcgan.training.teacher import Teacher
from PIL import Image
from torch import Tensor, nn

from crdcgan.models.backbones import Backbone, ProjectedBackbone
from crdcgan.models.critic import Critic
from crdcgan.models.model import Model
from crdcgan.seeds import derive_seed

Terms = dict[str, Tensor]  # unweighted, each named after its weight in LossSettings
Inputs = TypeVar("Inputs")


def weighted_sum(terms: Terms, weights: LossSettings) -> Tensor:
    return torch.stack([getattr(weights, name) * term.float() for name, term in terms.items()]).sum()


def as_pictures(pixels: Tensor, flipped: Tensor) -> Tensor:
    """(photos, 3, size, size) in [-1, 1], from `Objective.crops`."""
    planes = pixels.permute(0, 3, 1, 2).contiguous()
    return torch.where(flipped[:, None, None, None], planes.flip(3), planes).float().div_(127.5).sub_(1)


@dataclass
class Objective(Generic[Inputs]):
    settings: Settings
    model: Model
    critic: Critic
    backbone: Backbone
    corpus: Corpus
    layouts: Layouts | None
    precision: Precision
    moments: nn.ModuleList = field(default_factory=nn.ModuleList)
    teacher: Teacher | None = None
    inspection: tuple[Lens, Inspector] | None = None

    @property
    def replays(self) -> bool:
        """Whether steps run from a CUDA graph. `batch` must then give a named tuple of CPU tensors of fixed shapes."""
        return False

    def compile(self) -> None:
        """Piece by piece, because the players go backward separately and all of DINOv2's blocks can share one piece."""
        pieces = [self.model.generators, self.critic.discriminator]
        if isinstance(self.backbone, ProjectedBackbone):
            pieces += self.backbone.vit.blocks
        if self.inspection:
            pieces += [*self.inspection[0].vit.blocks, self.inspection[1]]
        for piece in pieces:
            piece.compile(dynamic=False)

    def batch(self, number: int) -> Inputs:
        raise NotImplementedError

    def captioned(self, number: int, device: torch.device) -> Batch:
        # A run that goes on from an earlier one must not repeat its batches.
        seed = derive_seed(self.settings.seed, len(self.model.config.runs))
        return self.corpus.batch(self.model, number, self.settings.batch.photos, seed, device)

    def sample_sheet(self, model: Model) -> Image.Image:
        """The same prompts and seeds every time."""
        raise NotImplementedError

    def score(self, model: Model) -> tuple[str, float]:
        """A quick measure's name and value, on held-out photos where there are enough. Lower is better."""
        raise NotImplementedError

    def generate(self, generators: nn.Module, batch: Inputs) -> object:
        """Runs `generators` on a batch as training does; averaged weights get their norm statistics from it."""
        raise NotImplementedError

    def losses(self, batch: Inputs) -> tuple[Terms, Terms]:
        """The generators' terms and the discriminator's."""
        raise NotImplementedError

    def photos(self, batch: Batch) -> Tensor:
        return as_pictures(*(part.to(self.precision.device) for part in self.crops(batch)))

    def crops(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The batch's pixels at the model's size, and which photos to flip."""
        config, count = self.model.config.generator, len(batch.indices)
        pixels = self.corpus.photos.pixels[batch.indices]
        corners = torch.randint(pixels.shape[1] - config.size + 1, (count, 2)).tolist()
        if config.mirror and self.layouts:
            flipped = self.layouts.faces_away[batch.indices]
        else:
            flipped = torch.rand(count) < (0.5 if self.settings.data.flip else 0)
        crops = (photo[y : y + config.size, x : x + config.size] for photo, (y, x) in zip(pixels, corners, strict=True))
        return torch.stack(list(crops)), flipped
