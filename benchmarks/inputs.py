"""Seeded prompts, photos and data sets of any size."""

import io
import json
import random
from pathlib import Path

import numpy as np
from PIL import Image

PROMPT = "this small bird is red with black wings and a short beak"


def mixed_prompts(count: int) -> list[str]:
    chance, colours = random.Random(0), ["red", "yellow", "blue", "black", "white", "brown", "grey"]
    parts = ["wings", "belly", "crown", "tail", "throat", "beak", "breast", "nape"]
    phrases = (
        [f"{chance.choice(colours)} {part}" for part in chance.sample(parts, chance.randint(1, 8))]
        for _ in range(count)
    )
    return ["a bird with " + " and ".join(own) for own in phrases]


def noisy_photo(width: int, height: int, seed: int = 0) -> Image.Image:
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 16, width // 16, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height))


def write_set(folder: Path, count: int) -> Path:
    """An image folder with five captions for each photo, as COCO has."""
    photos, captions = [io.BytesIO() for _ in range(40)], mixed_prompts(997)
    for seed, photo in enumerate(photos):
        noisy_photo(256, 256, seed).save(photo, "JPEG")
    folder.mkdir(parents=True)
    with (folder / "metadata.jsonl").open("w") as sheet:
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(photos[number % len(photos)].getvalue())
            own = [captions[(5 * number + turn) % len(captions)] for turn in range(5)]
            print(json.dumps({"file_name": f"{number}.jpg", "text": own, "label": number % 8}), file=sheet)
    return folder
