"""Draws the sheets in docs/sheets from the bundled models, with fixed seeds: `python docs/make_sheets.py`."""

from pathlib import Path

from PIL import Image

from crdcgan import CRDCGANPipeline, TAGANPipeline
from crdcgan.figures import labelled_rows

SHEETS = Path(__file__).parent / "sheets"
PROMPTS = [
    "a red bird",
    "a blue bird with a white belly",
    "a yellow bird with black wings",
    "a small brown speckled bird",
]
BIRD_EDITS = [
    "this bird is red",
    "this bird is blue with a white belly",
    "this bird has a red head",
    "this bird has a yellow belly",
]


def edited(photos: list[Image.Image], editor: TAGANPipeline, prompts: list[str]) -> Image.Image:
    rows = {prompt: [editor(photo, prompt, seed=0)[0] for photo in photos] for prompt in prompts}
    return labelled_rows({"before": photos} | rows)


if __name__ == "__main__":
    pipe = CRDCGANPipeline.from_pretrained("birds")
    drawn = {prompt: pipe(prompt, k=5, seed=seed).images for seed, prompt in enumerate(PROMPTS)}
    labelled_rows(drawn).save(SHEETS / "birds.jpg", quality=88)
    birds = pipe([f"a {colour} bird" for colour in ("brown", "grey", "yellow", "black", "white")], 1, seed=range(5))
    edited(birds.images, TAGANPipeline.from_pretrained("birds-edit"), BIRD_EDITS).save(
        SHEETS / "birds-edit.jpg", quality=88
    )
