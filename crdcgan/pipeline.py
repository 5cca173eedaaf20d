"""A caption to K pictures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from crdcgan import checks
from crdcgan.base import Pipeline
from crdcgan.models.generators import Drawing
from crdcgan.models.text import Text
from crdcgan.results import Picture, Pictures
from crdcgan.seeds import derive_seed

CPU_BATCH, ACCELERATOR_BATCH = 8, 64
TOKEN_STEP = 16


class Job(NamedTuple):
    """All that decides one picture."""

    text: Text
    noise: Tensor
    generator: int
    mirrored: bool


class CRDCGANPipeline(Pipeline):
    """Draws diverse pictures from a caption.

    >>> pipe = CRDCGANPipeline.from_pretrained("birds")
    >>> len(pipe("a red bird", k=5, seed=0))
    5
    """

    task, default_model = "text-to-image", "birds"

    @torch.inference_mode()
    def __call__(
        self,
        prompt: str | Iterable[str],
        k: int | None = None,
        *,
        seed: int | Iterable[int] | None = None,
        indices: Sequence[int] | None = None,
        size: int | None = None,
        truncation: float = 1.0,
        output_type: Literal["pil", "np", "pt"] = "pil",
    ) -> Pictures:
        """Draws pictures 0 to `k` - 1 (default: one per generator), or those in `indices`, of each prompt.

        A picture depends on its prompt, seed and index alone. One `seed` gives all prompts the same noise, a list
        gives each its own, and None draws fresh ones. `size` is 64, 128 or 256. A `truncation` below 1 gives more
        typical and less varied pictures.
        """
        prompts = checks.prompt_list(prompt)
        seeds = checks.seed_list(seed, len(prompts))
        wanted = checks.index_list(k, indices, self.config.generator.count)
        size, truncation = self._checked_size(size), checks.real_number("truncation", truncation, 0, 2)
        if output_type not in ("pil", "np", "pt"):
            raise ValueError(f'output_type must be "pil", "np" or "pt", not {output_type!r}.')
        checks.fits_in_memory(len(prompts) * len(wanted), size * size)
        tokens = [self.model.tokenizer.encode_prompt(text, self.config.text.max_tokens) for text in prompts]

        jobs = (
            self._job(text, own_seed, index, truncation)
            for text, own_seed in zip(map(self._encode, tokens), seeds, strict=True)
            for index in wanted
        )
        recipe = {"model": self.name, "size": str(size), "truncation": str(truncation)}
        result = Pictures([], prompts, seeds, wanted * len(prompts), recipe)
        drawn = dict(self._render(jobs, size, output_type == "pil"))
        images = [drawn[position] for position in range(len(drawn))]
        if output_type == "pil":
            result.images = [Picture.of(image, own) for image, own in zip(images, result.recipes(), strict=True)]
        else:
            stacked = torch.stack(images)
            result.images = stacked if output_type == "pt" else stacked.permute(0, 2, 3, 1).cpu().numpy()
        return result

    def _checked_size(self, size: int | None) -> int:
        stages = self.config.generator.stages
        if size is not None and size not in stages:
            raise ValueError(f"size must be one of this model's stages, {', '.join(map(str, stages))}, not {size!r}.")
        return int(size or stages[-1])

    def _job(self, text: Text, seed: int, index: int, truncation: float) -> Job:
        config = self.config.generator
        # Drawn on the CPU from a private stream, so that it is the same on every device and thread.
        stream = torch.Generator().manual_seed(derive_seed(seed, index))
        noise = torch.randn(self._generators.noise_size, generator=stream, dtype=torch.float32)
        noise[: config.noise_dim] *= truncation
        return Job(text, noise, index % config.count, config.mirror and derive_seed(seed, index, "mirror") % 2 == 1)

    def _batches(self, jobs: Iterable[Job]) -> Iterator[dict[int, Job]]:
        """Jobs by position, grouped by padded length: padding that depended on the others would change rounding."""
        limit = CPU_BATCH if self.device.type == "cpu" else ACCELERATOR_BATCH
        waiting: defaultdict[int, dict[int, Job]] = defaultdict(dict)
        for position, job in enumerate(jobs):
            length = _padded_length(job.text)
            waiting[length][position] = job
            if len(waiting[length]) == limit:
                yield waiting.pop(length)
        yield from waiting.values()

    def _draw(self, jobs: Sequence[Job], size: int) -> Drawing:
        length = _padded_length(jobs[0].text)
        words = torch.cat([F.pad(job.text.words, (0, 0, 0, length - job.text.mask.shape[1])) for job in jobs])
        mask = torch.arange(length) < torch.tensor([[job.text.mask.shape[1]] for job in jobs])
        sentences, noise = torch.cat([job.text.sentence for job in jobs]), torch.stack([job.noise for job in jobs])
        words, sentences, noise = (tensor.to(self.device, self.dtype) for tensor in (words, sentences, noise))
        generators = torch.tensor([job.generator for job in jobs], device=self.device)
        return self._generators(noise, generators, Text(words, sentences, mask.to(self.device)), [size])

    def _render(self, jobs: Iterable[Job], size: int, as_pil: bool) -> Iterator[tuple[int, Image.Image | Tensor]]:
        for batch in self._batches(jobs):
            pictures = self._draw(list(batch.values()), size).pictures[0].float().add_(1).clamp_(0, 2)
            if as_pil:
                pixels = pictures.mul_(127.5).round_().to(torch.uint8).permute(0, 2, 3, 1).cpu().numpy()
                for (position, job), own in zip(batch.items(), pixels, strict=True):
                    image = Image.fromarray(own)
                    yield position, image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if job.mirrored else image
            else:
                for (position, job), picture in zip(batch.items(), pictures.div_(2), strict=True):
                    yield position, picture.flip(2) if job.mirrored else picture


def _padded_length(text: Text) -> int:
    return (text.mask.shape[1] // TOKEN_STEP + 1) * TOKEN_STEP - 1  # the blank word fills the last place
