"""Opening photos as people have them."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps


def upright_8bit(image: Image.Image) -> Image.Image:
    """The photo as a viewer shows it: RGB, or RGBA when it has transparency."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit values instead of scaling them
        image = Image.fromarray((np.asarray(image).clip(0, 65535) / 257).round().astype(np.uint8))
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def on_white(image: Image.Image) -> Image.Image:
    if image.mode == "RGB":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def open_photo(source: Path | IO[bytes]) -> Image.Image:
    with Image.open(source) as image:
        return upright_8bit(image)
