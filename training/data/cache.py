"""Photos decoded once into a memory-mapped file, which is rebuilt when any of them changes."""

import hashlib
import io
import json
import mmap
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from crdcgan.training.data.parquet import photo_sources
from crdcgan.training.data.records import Listing, Record
from PIL import Image, ImageOps
from torch import Tensor
from tqdm import tqdm

from crdcgan.files import written_aside
from crdcgan.photos import DECODING_ERRORS, on_white, open_photo

BOX_MARGIN = 1.5  # AttnGAN's crop: a square this many times the box's longer side
DECODE_CHUNK = 64


def cache_folder() -> Path:
    folder = Path(os.environ.get("CRDCGAN_CACHE") or Path.home() / ".cache" / "crdcgan")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(parts: Iterable[object]) -> str:
    state = hashlib.sha256()
    for part in parts:
        state.update(repr(part).encode())
    return state.hexdigest()[:20]


def decode(record: Record, source: Path | io.BytesIO, size: int) -> np.ndarray:
    photo = on_white(open_photo(source))
    if record.box:
        left, top, width, height = record.box
        x, y, reach = left + width / 2, top + height / 2, BOX_MARGIN * max(width, height) / 2
        photo = photo.crop(
            (max(x - reach, 0), max(y - reach, 0), min(x + reach, photo.width), min(y + reach, photo.height))
        )
    return np.asarray(ImageOps.fit(photo, (size, size), Image.Resampling.LANCZOS))


class MappedRows:
    """Equal rows of a file. Pages are released after each read, so memory stays flat however large the file is."""

    def __init__(self, path: Path, row_shape: tuple[int, ...], dtype: type) -> None:
        with path.open("rb") as file:
            self.mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.rows: np.ndarray = np.frombuffer(self.mapping, dtype).reshape(-1, *row_shape)

    def __getitem__(self, indices: Sequence[int]) -> Tensor:
        rows = torch.from_numpy(self.rows[list(indices)])
        if hasattr(mmap, "MADV_DONTNEED"):  # not on Windows
            self.mapping.madvise(mmap.MADV_DONTNEED)
        return rows


class PhotoCache:
    """The readable photos of a listing as squares of `size` px. `problems` also names the unreadable ones."""

    def __init__(self, listing: Listing, size: int) -> None:
        self.size = size
        paths = [record.path for record in listing.records]
        place = digest([size, os.path.commonpath(paths), paths[0].name])
        stats = ((r, r.path.stat(follow_symlinks=r.path.exists())) for r in listing.records)  # a link may be broken
        state = digest((r.path.name, r.box, r.row, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for r, s in stats)
        self.path = cache_folder() / f"photos-{place}-{state}.bin"
        index = self.path.with_suffix(".json")
        if rebuilt := not (index.exists() and self.path.exists()):
            for outdated in cache_folder().glob(f"*photos-{place}-*"):  # and what a killed run left half written
                outdated.unlink(missing_ok=True)
            with written_aside(index) as index_aside, written_aside(self.path, durable=True) as aside:
                index_aside.write_text(json.dumps(self._build(listing.records, aside)))
        built = json.loads(index.read_text())
        failures = {int(position): cause for position, cause in built["failures"].items()}
        self.content = built["content"]  # names the pixels wherever and whenever the files were copied
        self._features = f"features-{place}-{self.content}"
        for other in cache_folder().glob(f"*features-{place}-*") if rebuilt else ():
            if not other.name.startswith(self._features):
                other.unlink(missing_ok=True)
        self.records = [record for position, record in enumerate(listing.records) if position not in failures]
        self.problems = listing.problems + [f"{listing.records[i].name}: {cause}" for i, cause in failures.items()]
        if not self.records:
            raise ValueError(f"None of the {len(paths)} photos can be read. The first: {self.problems[-len(paths)]}")
        self.pixels = MappedRows(self.path, (size, size, 3), np.uint8)

    def _build(self, records: list[Record], path: Path) -> dict[str, object]:
        def attempt(record: Record, source: Path | io.BytesIO) -> np.ndarray | str:
            try:
                return decode(record, source, self.size)
            except Image.UnidentifiedImageError:
                return "not a picture, or in a format that Pillow cannot read."
            except DECODING_ERRORS as error:
                return f"cannot be decoded ({error})."

        failures, content, sources = {}, hashlib.sha256(), photo_sources(records)
        bar = tqdm(desc="Decoding photos", total=len(records), leave=False, disable=None)
        with path.open("wb") as file, ThreadPoolExecutor(os.cpu_count()) as pool, bar:
            for start in range(0, len(records), DECODE_CHUNK):
                decoded = pool.map(attempt, records[start : start + DECODE_CHUNK], islice(sources, DECODE_CHUNK))
                for position, pixels in enumerate(decoded, start):
                    if isinstance(pixels, str):
                        failures[position] = pixels
                    else:
                        file.write(pixels.data)
                        content.update(pixels.data)
                    bar.update()
        return {"failures": failures, "content": content.hexdigest()[:20]}

    def features_path(self, name: str) -> Path:
        """Where to keep features. They cost far more than decoding, so they last for as long as the pixels do."""
        return self.path.with_name(f"{self._features}.{name}")

    def __len__(self) -> int:
        return len(self.records)

    def pictures(self, indices: Sequence[int], device: torch.device) -> Tensor:
        """(photos, 3, size, size) in [-1, 1]."""
        return self.pixels[indices].to(device).permute(0, 3, 1, 2).float().div_(127.5).sub_(1)
