"""A photo and a caption to the same photo, changed as the caption says."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from crdcgan import checks
from crdcgan.base import Pipeline
from crdcgan.figures import WordMaps
from crdcgan.models.editors import Edit, Editor, changed
from crdcgan.models.text import Text
from crdcgan.photos import Photo, as_image, on_white
from crdcgan.results import OutputType, Pictures
from crdcgan.seeds import picture_noise

SIDE_STEP, MAX_ASPECT = 16, 4
STRIP_PIXELS = 1 << 17  # a strip and its change fit the processor's cache


class TAGANPipeline(Pipeline):
    """Edits a photo by text. The change is predicted small and applied at the photo's own size.

    >>> editor = TAGANPipeline.from_pretrained("birds-edit")
    >>> editor(Image.new("RGB", (640, 480)), "this bird is blue", seed=0)[0].size
    (640, 480)
    """

    task, default_model = "editing", "birds-edit"

    def _use(self, network: torch.nn.Module) -> None:
        assert isinstance(network, Editor)
        self._editor = network

    @torch.inference_mode()
    def __call__(
        self,
        photo: Photo,
        prompt: str,
        k: int = 1,
        *,
        seed: int | None = None,
        strength: float = 1.0,
        output_type: OutputType = "pil",
    ) -> Pictures:
        """Returns `k` edits of `photo`, a path or a PIL image. `strength` scales the edit: 0 returns the photo.

        The result is upright and RGB. PIL results keep the photo's transparency and colour profile.
        """
        (seed,), indices = checks.seed_list(seed, 1), checks.index_list(k, None, 1)
        strength, (text,) = checks.real_number("strength", strength, 0, 2), self._read([prompt])
        image = as_image(photo)
        checks.output_fits(output_type, len(indices), image.width * image.height)
        edits = [_applied(image, strength * edit.change) for edit in self._edits(image, text, seed, indices)]
        recipe = {"model": self.name, "strength": str(strength)}
        result = Pictures(edits, [prompt], [seed], indices, recipe)
        if output_type != "pil":
            result.images = (
                torch.from_numpy(np.stack([np.asarray(on_white(edit)) for edit in edits])).permute(0, 3, 1, 2) / 255
            )
        return result.delivered_as(output_type)

    @torch.inference_mode()
    def attention(self, photo: Photo, prompt: str, *, seed: int = 0) -> WordMaps:
        """Where each word changed the photo. `.sheet()` shows the top five words over the edit."""
        image, (text,) = as_image(photo), self._read([prompt])
        (edit,) = self._edits(image, text, checks.seed_list([seed], 1)[0], [0])
        if edit.attention is None:
            raise ValueError(f"{self.name} has no word attention.")
        return self._word_maps(_applied(image, edit.change), prompt, edit.attention[0])

    def _edits(self, image: Image.Image, text: Text, seed: int, indices: list[int]) -> Iterator[Edit]:
        # The model's area in the photo's shape, so that subjects are not squashed.
        stretch = math.sqrt(min(max(image.width / image.height, 1 / MAX_ASPECT), MAX_ASPECT))
        width, height = (
            round(self.config.generator.size * own / SIDE_STEP) * SIDE_STEP for own in (stretch, 1 / stretch)
        )
        small = on_white(image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))
        pixels = torch.from_numpy(np.array(small)).permute(2, 0, 1)[None] / 255
        seen = self._editor.see(pixels.to(self.device, self.dtype))
        text = Text(*(tensor.to(self.device, self.dtype) for tensor in text))
        for index in indices:
            noise = torch.from_numpy(picture_noise(seed, index, self._editor.noise_size)[0])
            yield self._editor(seen, noise[None].to(self.device, self.dtype), text)


def _applied(image: Image.Image, change: Tensor) -> Image.Image:
    """Works in strips, so that memory does not grow with floats of the whole photo."""
    pixels = torch.from_numpy(np.array(image))
    change = change.float().cpu().contiguous()
    change[:, 4:] *= 255
    tall = F.interpolate(change, (image.height, change.shape[3]), mode="bilinear")
    rows = max(STRIP_PIXELS // image.width, 1)
    for strip, own in zip(pixels[..., :3].permute(2, 0, 1)[None].split(rows, 2), tall.split(rows, 2), strict=True):
        wide = F.interpolate(own, strip.shape[2:], mode="bilinear")
        strip.copy_(
            changed(strip.to(torch.float32, memory_format=torch.contiguous_format), wide).round_().clamp_(0, 255)
        )
    result = Image.fromarray(pixels.numpy())
    if "icc_profile" in image.info:
        result.info["icc_profile"] = image.info["icc_profile"]
    return result
