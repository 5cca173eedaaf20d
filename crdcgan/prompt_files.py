"""Streaming a file of prompts to a folder of pictures that the trainer can read."""

import json
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from crdcgan import checks
from crdcgan.pipeline import CRDCGANPipeline
from crdcgan.seeds import derive_seed
from crdcgan.text_files import filled_lines
from crdcgan.tokenizer import PromptWarning

METADATA = "metadata.jsonl"
PICTURES_PER_CALL = 64


def _count_usable(pipe: CRDCGANPipeline, path: Path) -> int:
    """Reads the whole file first, so that a bad line stops the job before it starts, not hours into it."""
    if not path.is_file():
        raise ValueError(f"{path} is not a file. Write one prompt on each line of one.")
    count = 0
    for count, (number, prompt) in enumerate(filled_lines(path), 1):  # noqa: B007
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                pipe.model.tokenizer.encode_prompt(prompt, pipe.config.text.max_tokens)
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from None
        for warning in caught:
            warnings.warn_explicit(f"{path}, line {number}: {warning.message}", PromptWarning, str(path), number)
    if not count:
        raise ValueError(f"{path} holds no prompts.")
    return count


def _chunks(path: Path, size: int) -> Iterator[list[tuple[int, str]]]:
    numbered = enumerate(prompt for _, prompt in filled_lines(path))
    return iter(lambda: list(islice(numbered, size)), [])


def draw_prompt_file(
    pipe: CRDCGANPipeline, path: Path, folder: Path, k: int | None, seed: int | None, **options: Any
) -> int:
    """Each prompt gets a seed of its own, derived from `seed` and its position. Returns the number of pictures."""
    k, (seed,) = len(checks.index_list(k, None, pipe.config.generator.count)), checks.seed_list(seed, 1)
    total = k * _count_usable(pipe, path)
    bar = tqdm(total=total, unit=" pictures", disable=None)
    with bar, warnings.catch_warnings(action="ignore", category=PromptWarning):
        for chunk in _chunks(path, max(PICTURES_PER_CALL // k, 1)):
            seeds = [derive_seed(seed, position) % 2**32 for position, _ in chunk]
            pictures = pipe([prompt for _, prompt in chunk], k, seed=seeds, **options)
            rows = [
                {"file_name": file.name, "text": own["prompt"], "seed": int(own["seed"]), "index": int(own["index"])}
                for file, own in zip(pictures.save(folder), pictures.recipes(), strict=True)
            ]
            _append(folder / METADATA, "".join(json.dumps(row) + "\n" for row in rows))
            bar.update(len(rows))
    return total


def _append(path: Path, lines: str) -> None:
    with path.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        unfinished = file.read(1) not in (b"", b"\n")  # an editor may have dropped the last newline
        file.write(b"\n" * unfinished + lines.encode())
