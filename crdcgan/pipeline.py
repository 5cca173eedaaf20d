"""A caption to K pictures."""

import copy
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch
from PIL import Image

from crdcgan import checks
from crdcgan.base import Pipeline
from crdcgan.figures import Animation, WordMaps, labelled_rows
from crdcgan.models.generators import Generators
from crdcgan.models.text import Text
from crdcgan.photos import Photo, as_image, on_white
from crdcgan.rendering import Renderer
from crdcgan.results import OutputType, Pictures
from crdcgan.scoring import Scorer, as_batch, choose

MAX_CANDIDATES, MAX_FRAMES = 1000, 2000


class CRDCGANPipeline(Pipeline):
    """Draws diverse pictures from a caption.

    >>> pipe = CRDCGANPipeline.from_pretrained("birds")
    >>> len(pipe("a red bird", k=5, seed=0))
    5
    """

    task, default_model = "text-to-image", "birds"

    def _use(self, network: torch.nn.Module) -> None:
        assert isinstance(network, Generators) and isinstance(self.model.generators, Generators)
        self._renderer = Renderer(network, copy.deepcopy(self.model.generators.poses).cpu(), self.device, self.dtype)
        self._scorer: Scorer | None = None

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
        candidates: int | None = None,
        output_type: OutputType = "pil",
    ) -> Pictures:
        """Draws pictures 0 to `k` - 1 (default: one per generator), or those in `indices`, of each prompt.

        A picture depends on its prompt, seed and index alone. One `seed` gives all prompts the same noise, a list
        gives each its own, and None draws fresh ones. `size` is 64, 128 or 256. A `truncation` below 1 gives more
        typical and less varied pictures. With `candidates`, that many are drawn and the discriminator keeps `k`.
        """
        prompts = checks.prompt_list(prompt)
        seeds = checks.seed_list(seed, len(prompts))
        wanted = checks.index_list(k, indices, self.config.generator.count)
        size, truncation = self._checked_size(size), checks.real_number("truncation", truncation, 0, 2)
        checks.output_fits(output_type, len(prompts) * len(wanted), size * size)
        if candidates is not None and indices is not None:
            raise ValueError("Give candidates or indices, not both.")
        texts = self._read(prompts)

        requests, chosen = [], []
        for text, own_seed in zip(texts, seeds, strict=True):
            own = wanted if candidates is None else self._best(text, own_seed, len(wanted), candidates, truncation)
            requests += [(text, own_seed, index, truncation) for index in own]
            chosen += own
        render = self._renderer.images if output_type == "pil" else self._renderer.tensors
        images = render((self._renderer.job(*request) for request in requests), size)
        recipe = {"model": self.name, "size": str(size), "truncation": str(truncation)}
        return Pictures(images, prompts, seeds, chosen, recipe).delivered_as(output_type)

    @torch.inference_mode()
    def score(self, images: Photo | Iterable[Photo], prompt: str) -> list[float]:
        """How real each picture looks and how well it fits the prompt. Higher is better; only order has meaning."""
        scorer, (text,) = self._loaded_scorer(), self._read([prompt])
        photos = [images] if isinstance(images, Photo) else list(images)
        scores: list[float] = []
        for start in range(0, len(photos), 64):
            batch = as_batch(
                [on_white(as_image(photo)) for photo in photos[start : start + 64]], self._checked_size(None)
            )
            scores += scorer(batch, text.sentence)[0].tolist()
        return scores

    @torch.inference_mode()
    def attention(self, prompt: str, *, seed: int = 0, index: int = 0) -> WordMaps:
        """Where each word acted on one picture. `.sheet()` shows the top five words, as the paper's Figure 6."""
        (text,), size = self._read([prompt]), self._checked_size(None)
        job = self._renderer.job(text, checks.seed_list([seed], 1)[0], checks.index_list(None, [index], 1)[0])
        if (weights := self._renderer.draw([job], size).attention) is None:
            raise ValueError(f"{self.name} has no word attention.")
        weights = weights[0].flip(2) if job.mirrored else weights[0]
        return self._word_maps(self._renderer.images([job], size)[0], prompt, weights)

    def swap(
        self, prompt: str, word: str, replacements: Sequence[str], *, k: int | None = None, seed: int = 0
    ) -> Image.Image:
        """A sheet with a row for `prompt` and one for each replacement of `word`, on the same noise (Figure 8)."""
        pattern = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)", re.IGNORECASE)
        if not word.strip() or not pattern.search(prompt):
            raise ValueError(f"{word!r} is not a word of {prompt!r}.")
        prompts = [prompt, *(new.join(pattern.split(prompt)) for new in checks.prompt_list(replacements))]
        return labelled_rows({text: self(text, k, seed=seed).images for text in prompts})

    @torch.inference_mode()
    def interpolate(
        self, prompt: str | Sequence[str], seed: int | Sequence[int] = 0, *, index: int = 0, frames: int = 24
    ) -> Animation:
        """Moves through several prompts, several seeds or both, in `frames` steps from each to the next."""
        prompts = checks.prompt_list(prompt)
        if len(prompts) == 1 and isinstance(seed, Sequence):
            prompts *= len(seed)
        if len(prompts) < 2:
            raise ValueError("Give at least two prompts or two seeds to move between.")
        seeds, (index,) = checks.seed_list(seed, len(prompts)), checks.index_list(None, [index], 1)
        frames = checks.whole_number("frames", frames, 1, MAX_FRAMES // (len(prompts) - 1))
        stops = [self._renderer.job(text, own, index) for text, own in zip(self._read(prompts), seeds, strict=True)]
        path = [a.towards(b, step / frames) for a, b in pairwise(stops) for step in range(frames)] + stops[-1:]
        facing_one_way = (job._replace(mirrored=stops[0].mirrored) for job in path)
        return Animation(self._renderer.images(facing_one_way, self._checked_size(None)))

    def _checked_size(self, size: int | None) -> int:
        stages = self.config.generator.stages
        if size is not None and size not in stages:
            raise ValueError(f"size must be one of this model's stages, {', '.join(map(str, stages))}, not {size!r}.")
        return int(size or stages[-1])

    def _loaded_scorer(self) -> Scorer:
        if self.model.critic is None:
            raise ValueError("Scoring needs the discriminator: load the model with with_discriminator=True.")
        self._scorer = self._scorer or Scorer(self.model, self.device, self.dtype)
        return self._scorer

    def _best(self, text: Text, seed: int, k: int, candidates: int, truncation: float) -> list[int]:
        candidates = checks.whole_number("candidates", candidates, k, MAX_CANDIDATES)
        jobs = (self._renderer.job(text, seed, index, truncation) for index in range(candidates))
        return choose(*self._loaded_scorer()(self._renderer.tensors(jobs, self._checked_size(None)), text.sentence), k)
