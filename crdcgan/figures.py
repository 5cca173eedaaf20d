"""Labelled sheets, heat maps and animations."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crdcgan import checks
from crdcgan.files import written_aside
from crdcgan.results import tiled

LABEL_HEIGHT = 26
ANIMATED_FORMATS = {".gif": "GIF", ".webp": "WEBP", ".png": "PNG"}


def labelled(image: Image.Image, label: str) -> Image.Image:
    sheet = Image.new("RGB", (image.width, image.height + LABEL_HEIGHT), "white")
    sheet.paste(image, (0, LABEL_HEIGHT))
    ImageDraw.Draw(sheet).text((4, 3), " ".join(label.split())[:300], "black", ImageFont.load_default(17))
    return sheet


def labelled_rows(rows: Mapping[str, Sequence[Image.Image]]) -> Image.Image:
    return tiled([labelled(tiled(images, len(images)), label) for label, images in rows.items()], 1)


def lit(image: Image.Image, heat: np.ndarray) -> Image.Image:
    """The image, darkened where `heat` is low."""
    mask = Image.fromarray((255 * (0.12 + 0.88 * heat / max(heat.max(), 1e-9))).astype(np.uint8))
    return Image.composite(
        image, Image.new(image.mode, image.size, "black"), mask.resize(image.size, Image.Resampling.BICUBIC)
    )


@dataclass
class WordMaps:
    """Where each word acted: `maps[i]` is a small 2-D array for `words[i]`, in the prompt's order."""

    image: Image.Image
    words: list[str]
    maps: np.ndarray

    def sheet(self, top: int = 5) -> Image.Image:
        """The picture, then its `top` strongest words, each lighting its regions."""
        strongest = np.argsort(-self.maps.sum((1, 2)), kind="stable")[:top]
        image = self.image.convert("RGB")
        image.thumbnail((384, 384))
        panels = [labelled(image, ""), *(labelled(lit(image, self.maps[i]), self.words[i]) for i in strongest)]
        return tiled(panels, len(panels))

    def _repr_png_(self) -> bytes | None:
        return self.sheet()._repr_png_()


@dataclass
class Animation:
    frames: list[Image.Image]

    def save(self, path: str | PathLike[str], frames_per_second: float = 15) -> None:
        """A .gif, .webp or .png that plays forwards and back for ever."""
        if (kind := ANIMATED_FORMATS.get(Path(path).suffix.lower())) is None:
            raise ValueError(f"An animation is saved as {', '.join(ANIMATED_FORMATS)}, not as {Path(path).name}.")
        frames_per_second = checks.real_number("frames_per_second", frames_per_second, 0.1, 100)
        with written_aside(Path(path)) as aside:
            aside.write_bytes(self._encoded(kind, frames_per_second))

    def _encoded(self, kind: str, frames_per_second: float) -> bytes:
        first, *rest = self.frames + self.frames[-2:0:-1]
        first.save(
            buffer := io.BytesIO(),
            kind,
            save_all=True,
            append_images=rest,
            duration=round(1000 / frames_per_second),
            loop=0,
        )
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self._encoded("PNG", 15)
