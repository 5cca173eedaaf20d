"""Draws the sheets in docs/sheets from the bundled models, with fixed seeds: `python docs/make_sheets.py`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from crdcgan import CRDCGANPipeline, TAGANPipeline
from crdcgan.figures import labelled, labelled_rows
from crdcgan.results import tiled

SHEETS = Path(__file__).parent / "sheets"


class Prompts(NamedTuple):
    plain: Sequence[str]  # ten, for the sheet of 50
    words: Sequence[str]  # swapped colours, class names and rare shades
    edited: Sequence[str]
    edits: Sequence[str]


BIRDS = Prompts(
    plain=[
        "a red bird",
        "a blue bird with a white belly",
        "a yellow bird with black wings",
        "a small brown speckled bird",
        "this bird is black with a long pointed beak",
        "a grey bird with a white breast and a short beak",
        "this large white bird has grey wings and a yellow bill",
        "a small olive green bird with a yellow throat",
        "this bird has a black crown, brown wings and an orange belly",
        "a black and white bird with a red crown",
    ],
    words=[
        "a black bird with a yellow head",
        "a yellow bird with a black head",
        "a cardinal",
        "a mallard",
        *(f"the {shade} bird" for shade in ("scarlet", "azure", "golden")),
        "a white bird with a red head",
    ],
    edited=[f"a {colour} bird" for colour in ("brown", "grey", "yellow", "black", "white")],
    edits=[
        "this bird is red",
        "this bird is blue with a white belly",
        "this bird has a red head",
        "this bird has a yellow belly",
    ],
)
FLOWERS = Prompts(
    plain=[
        "a red flower",
        "a white flower with a yellow center",
        "a purple flower with thin petals",
        "a yellow flower with many layers of petals",
        "this flower has large pink petals and a dark center",
        "an orange flower with long pointed petals",
        "this flower has five rounded blue petals",
        "a white flower shaped like a trumpet",
        "this flower has ruffled pink and white petals",
        "a yellow flower with a brown center and long thin petals",
    ],
    words=[
        "a white flower with a yellow center",
        "a yellow flower with a white center",
        "a sunflower",
        "a rose",
        *(f"the {shade} flower" for shade in ("scarlet", "azure", "golden")),
        "a red flower with a black center",
    ],
    edited=[f"a {colour} flower" for colour in ("pink", "white", "yellow", "purple", "orange")],
    edits=[f"this flower is {colour}" for colour in ("red", "blue", "yellow")],
)


def drawn(pipe: CRDCGANPipeline, prompts: Sequence[str]) -> Image.Image:
    rows = [labelled(pipe(prompt, k=5, seed=seed).grid(), prompt) for seed, prompt in enumerate(prompts)]
    return tiled(rows, 2)


def edited(photos: list[Image.Image], editor: TAGANPipeline, prompts: Sequence[str]) -> Image.Image:
    rows = {prompt: [editor(photo, prompt, seed=0)[0] for photo in photos] for prompt in prompts}
    return labelled_rows({"before": photos} | rows)


if __name__ == "__main__":
    for name, prompts in {"birds": BIRDS, "flowers": FLOWERS}.items():
        pipe, editor = CRDCGANPipeline.from_pretrained(name), TAGANPipeline.from_pretrained(f"{name}-edit")
        sheets = {
            name: drawn(pipe, prompts.plain),
            f"{name}-words": drawn(pipe, prompts.words).reduce(2),
            f"{name}-edit": edited(pipe(prompts.edited, 1, seed=range(5)).images, editor, prompts.edits),
        }
        for stem, sheet in sheets.items():
            sheet.save(SHEETS / f"{stem}.jpg", quality=82)
