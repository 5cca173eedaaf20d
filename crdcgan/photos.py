"""Opening photos as people have them."""

from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps

Photo = str | PathLike | Image.Image
DECODING_ERRORS = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def upright_8bit(image: Image.Image) -> Image.Image:
    """The photo as a viewer shows it: RGB, or RGBA when it has transparency."""
    image = ImageOps.exif_transpose(image)
    if image.mode not in ("RGB", "RGBA", "P"):  # a CMYK or grey profile would be wrong for the result
        image.info.pop("icc_profile", None)
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit values instead of scaling them
        image = Image.fromarray((np.asarray(image).clip(0, 65535) / 257).round().astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def on_white(image: Image.Image) -> Image.Image:
    if image.mode == "RGB":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def open_photo(source: Path | IO[bytes]) -> Image.Image:
    with Image.open(source) as image:
        return upright_8bit(image)


def as_image(photo: Photo) -> Image.Image:
    """A user's path or PIL image, upright and in 8 bits."""
    if isinstance(photo, Image.Image):
        return upright_8bit(photo)
    if not isinstance(photo, str | PathLike):
        raise TypeError(f"A photo is a path or a PIL image, not {type(photo).__name__}.")
    try:
        return open_photo(Path(photo))
    except FileNotFoundError:
        raise ValueError(f"There is no photo at {photo}.") from None
    except DECODING_ERRORS as error:
        raise ValueError(f"Cannot read {photo} as a photo: {error}") from None
