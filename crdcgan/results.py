"""What the pipelines return."""

import io
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, overload

import numpy as np
import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from crdcgan.files import written_aside

GRID_COLUMNS = 10
FAST_PNG = {"compress_level": 1, "compress_type": zlib.Z_RLE}  # photos hold no repeats worth searching for
OutputType = Literal["pil", "np", "pt"]


class Picture(Image.Image):
    """A PIL image whose PNG files record how to draw it again."""

    @classmethod
    def of(cls, image: Image.Image, recipe: dict[str, str]) -> "Picture":
        image.__class__ = cls  # Pillow builds only plain images
        assert isinstance(image, cls)
        image.info.update(recipe)
        return image

    def save(self, fp: Any, format: str | None = None, **params: Any) -> None:
        text = PngInfo()
        for key, value in self.info.items():
            if isinstance(key, str) and isinstance(value, str):
                text.add_itxt(key, value.encode(errors="replace").decode())
        super().save(fp, format, **{"pnginfo": text, "icc_profile": self.info.get("icc_profile"), **params})


def tiled(images: Sequence[Image.Image], columns: int) -> Image.Image:
    width, height = max(image.width for image in images), max(image.height for image in images)
    sheet = Image.new("RGB", (columns * width, -(-len(images) // columns) * height), "white")
    for position, image in enumerate(images):
        sheet.paste(image, (position % columns * width, position // columns * height))
    return sheet


def save_new_pngs(images: Sequence[Image.Image], folder: Path, stems: Iterable[str]) -> list[Path]:
    """Saves each under its stem or, if that is taken, the next free numbered name."""
    paths: dict[Path, None] = {}
    for stem in stems:
        names = (folder / (f"{stem}.png" if copy == 1 else f"{stem}-{copy}.png") for copy in count(1))
        paths[next(path for path in names if not (path in paths or path.exists()))] = None
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Pillow encodes without the interpreter's lock
        list(pool.map(save_as, images, paths))
    return list(paths)


def writable_format(path: Path) -> str:
    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind not in Image.SAVE or path.is_dir():
        raise ValueError(f"Cannot write a picture to {path}. Name a file that ends in .png, .jpg or .webp.")
    return str(kind)


def save_as(image: Image.Image, path: Path) -> None:
    kind = writable_format(path)
    if image.mode == "RGBA" and kind == "JPEG":
        raise ValueError(f"The picture has transparency, which {path.name} would lose. Save it as .png or .webp.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_aside(path) as aside:
        image.save(aside, kind, **(FAST_PNG if kind == "PNG" else {"quality": 95}))


def slug(prompt: str) -> str:
    words = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", prompt).lower()))
    return words.encode()[:64].decode(errors="ignore").strip("-") or "picture"


@dataclass(repr=False, eq=False)
class Pictures(Sequence[Any]):
    """A sequence of pictures, the first prompt's first.

    `images` is a list of PIL images or, by `output_type`, an (N, H, W, 3) array or (N, 3, H, W) tensor in [0, 1].
    `prompts` and `seeds` have one entry per prompt; `indices` has one per picture.
    """

    images: Any
    prompts: list[str]
    seeds: list[int]
    indices: list[int]
    recipe: dict[str, str]  # what all the pictures share

    def __len__(self) -> int:
        return len(self.images)

    @overload
    def __getitem__(self, position: int) -> Any: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[Any]: ...
    def __getitem__(self, position: int | slice) -> Any:
        return self.images[position]

    def __repr__(self) -> str:
        return f"<{len(self)} pictures of {self.prompts[:3]}, seeds {self.seeds[:3]}>"

    def recipes(self) -> Iterator[dict[str, str]]:
        per_prompt = len(self.indices) // len(self.prompts)
        for position, index in enumerate(self.indices):
            owner = position // per_prompt
            yield {"prompt": self.prompts[owner], "seed": str(self.seeds[owner]), "index": str(index), **self.recipe}

    def delivered_as(self, output_type: OutputType) -> Self:
        """Finishes a result whose `images` are plain PIL images or, for the other types, a tensor."""
        if output_type == "pil":
            self.images = [Picture.of(image, own) for image, own in zip(self.images, self.recipes(), strict=True)]
        elif output_type == "np":
            self.images = self.images.permute(0, 2, 3, 1).cpu().numpy()
        return self

    def _as_pil(self) -> list[Image.Image]:
        if isinstance(self.images, list):
            return self.images
        pixels = self.images if isinstance(self.images, np.ndarray) else self.images.permute(0, 2, 3, 1).cpu().numpy()
        pairs = zip((255 * pixels).round().astype(np.uint8), self.recipes(), strict=True)
        return [Picture.of(Image.fromarray(picture), recipe) for picture, recipe in pairs]

    def grid(self, columns: int | None = None) -> Image.Image:
        """One image: by default a row per prompt, wrapped at ten pictures."""
        if columns is not None and columns < 1:
            raise ValueError(f"columns must be at least 1, not {columns}.")
        per_prompt = len(self) // len(self.prompts)
        return tiled(self._as_pil(), columns or min(per_prompt if per_prompt > 1 else len(self), GRID_COLUMNS))

    def save(self, folder: str | PathLike[str]) -> list[Path]:
        """Writes PNGs named by prompt, seed and index, never over an existing file, and returns their paths."""
        stems = (f"{slug(recipe['prompt'])}-{recipe['seed']}-{recipe['index']}" for recipe in self.recipes())
        return save_new_pngs(self._as_pil(), Path(folder), stems)

    def _repr_png_(self) -> bytes:
        self.grid().save(buffer := io.BytesIO(), "PNG", **FAST_PNG)
        return buffer.getvalue()
