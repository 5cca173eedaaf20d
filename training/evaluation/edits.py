"""The measures of an editor: does the subject take the colour, and does all else stay?"""

import warnings
from collections import defaultdict
from statistics import fmean

from crdcgan.training.data.batches import usable
from crdcgan.training.data.captions import CaptionMixer
from crdcgan.training.evaluation.colours import HUES, shows_on_subject
from crdcgan.training.evaluation.report import Result
from crdcgan.training.evaluation.sets import PhotoSet
from torch import Tensor
from tqdm import trange

from crdcgan.editing import TAGANPipeline
from crdcgan.seeds import derive_seed
from crdcgan.tokenizer import PromptWarning


def corners(pictures: Tensor) -> Tensor:
    """Four squares, each an eighth of the side, standing in for the background."""
    side = pictures.shape[-1] // 8
    ends = [*range(side), *range(-side, 0)]
    return pictures[..., ends, :][..., ends]


def measure_edits(editor: TAGANPipeline, photos: PhotoSet, seed: int) -> list[Result]:
    subject = CaptionMixer(photos.records, 0).subject
    prompts = {colour: f"this {subject} is {colour}" for colour in HUES if colour in editor.model.tokenizer.vocabulary}
    values, before = defaultdict(list), defaultdict(list)
    with warnings.catch_warnings(action="ignore", category=PromptWarning):
        for position in trange(len(photos), desc="Editing", leave=False, disable=None):
            image, photo, own_seed = photos.image(position), photos.pictures([position]), derive_seed(seed, position)
            for colour, prompt in prompts.items():
                edited, name = editor(image, prompt, seed=own_seed, output_type="pt").images, f'"{prompt}" shows it %'
                values[name].append(100 * float(shows_on_subject(edited, colour)))
                before[name].append(100 * float(shows_on_subject(photo, colour)))
                values["Change in the corners, of 255"].append(255 * float(corners(edited - photo).abs().mean()))
            caption = usable(editor.model, photos.records[position].captions[0])
            kept = editor(image, caption, seed=own_seed, output_type="pt").images
            values["Change under its own caption, of 255"].append(255 * float((kept - photo).abs().mean()))
    return [
        Result(name, fmean(own), fmean(before[name]) if name in before else None, "pixels", f"{len(own):,} edits")
        for name, own in sorted(values.items())
    ]
