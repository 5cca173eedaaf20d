"""Turning jobs into pictures, in batches that never change what a picture looks like."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from crdcgan.hardware import REUSED_BYTES
from crdcgan.models.generators import Drawing, Generators
from crdcgan.models.poses import Poses
from crdcgan.models.text import Text
from crdcgan.seeds import picture_noise

CPU_BATCH, ACCELERATOR_BATCH = 16, 64
TOKEN_STEP = 16


class Job(NamedTuple):
    """All that decides one picture."""

    text: Text
    noise: Tensor
    generator: int
    mirrored: bool

    @property
    def padded_length(self) -> int:
        return (self.text.mask.shape[1] // TOKEN_STEP + 1) * TOKEN_STEP - 1  # the blank word fills the last place

    def towards(self, other: "Job", share: float) -> "Job":
        """Part of the way to `other`: both captions' words compete for attention, and the noise keeps its length."""
        a, b, angle = self.text, other.text, share * math.pi / 2
        words, weights = torch.cat([a.words, b.words], 1), torch.cat([a.mask * (1 - share), b.mask * share], 1)
        turned = math.cos(angle) * self.noise + math.sin(angle) * other.noise
        noise = self.noise if torch.equal(self.noise, other.noise) else turned
        return self._replace(text=Text(words, a.sentence.lerp(b.sentence, share), weights), noise=noise)


@dataclass
class Renderer:
    generators: Generators
    poses: Poses  # on the CPU in float32, so that no device or rounding picks another pose
    device: torch.device
    dtype: torch.dtype

    def job(self, text: Text, seed: int, index: int, truncation: float = 1.0) -> Job:
        config = self.generators.config
        normal, heads = picture_noise(seed, index, self.generators.noise_size)
        noise = self.poses(torch.from_numpy(normal)[None])[0]
        noise[: config.noise_dim] *= truncation
        return Job(text, noise, index % config.count, config.mirror and heads)

    def draw(self, jobs: Sequence[Job], size: int) -> Drawing:
        """Jobs of one padded length, in one pass, not yet mirrored."""
        missing = [jobs[0].padded_length - job.text.mask.shape[1] for job in jobs]
        words = torch.cat([F.pad(job.text.words, (0, 0, 0, n)) for job, n in zip(jobs, missing, strict=True)])
        mask = torch.cat([F.pad(job.text.mask, (0, n)) for job, n in zip(jobs, missing, strict=True)])
        sentences, noise = torch.cat([job.text.sentence for job in jobs]), torch.stack([job.noise for job in jobs])
        text = Text(*(tensor.to(self.device, self.dtype) for tensor in (words, sentences, mask)))
        members = torch.tensor([job.generator for job in jobs], device=self.device)
        return self.generators(noise.to(self.device, self.dtype), members, text, [size])

    def _batches(self, jobs: Iterable[Job]) -> Iterator[dict[int, Job]]:
        """Jobs by position, grouped by padded length: padding that depended on the others would change rounding."""
        fitting = REUSED_BYTES // (self.generators.largest_map * self.dtype.itemsize)
        limit = min(max(fitting, 1), CPU_BATCH) if self.device.type == "cpu" else ACCELERATOR_BATCH
        waiting: defaultdict[int, dict[int, Job]] = defaultdict(dict)
        for position, job in enumerate(jobs):
            waiting[job.padded_length][position] = job
            if len(waiting[job.padded_length]) == limit:
                yield waiting.pop(job.padded_length)
        yield from waiting.values()

    def _levels(self, batch: dict[int, Job], size: int) -> Tensor:
        return self.draw(list(batch.values()), size).pictures[0].float().add_(1).clamp_(0, 2)

    def tensors(self, jobs: Iterable[Job], size: int) -> Tensor:
        drawn = {}
        for batch in self._batches(jobs):
            for (position, job), picture in zip(batch.items(), self._levels(batch, size).div_(2), strict=True):
                drawn[position] = picture.flip(2) if job.mirrored else picture
        return torch.stack([drawn[position] for position in sorted(drawn)])

    def images(self, jobs: Iterable[Job], size: int) -> list[Image.Image]:
        drawn = {}
        for batch in self._batches(jobs):
            pixels = self._levels(batch, size).mul_(127.5).round_().to(torch.uint8).permute(0, 2, 3, 1).cpu().numpy()
            for (position, job), own in zip(batch.items(), pixels, strict=True):
                image = Image.fromarray(own)
                drawn[position] = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if job.mirrored else image
        return [drawn[position] for position in sorted(drawn)]
