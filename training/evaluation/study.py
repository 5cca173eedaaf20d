"""The paper's user study: a blind page, and Eq. 12 for the votes that it collects."""

import html
import json
import secrets
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random, SystemRandom
from statistics import fmean
from string import Template

from crdcgan.training.data.batches import usable
from crdcgan.training.data.readers import read_folder
from crdcgan.training.evaluation.sets import PhotoSet

from crdcgan.pipeline import CRDCGANPipeline
from crdcgan.seeds import derive_seed
from crdcgan.text_files import read_text
from crdcgan.tokenizer import PromptWarning

PICTURES, KEY = 5, "key.json"
SIMILARITIES = {"not at all": 0, "slightly": 0.25, "somewhat": 0.5, "closely": 0.75, "very closely": 1}
_CHOICES = "".join(f'<option value="{value}">{name}</option>' for name, value in SIMILARITIES.items())
_SELECT = f'<select required><option value="">How closely?</option>{_CHOICES}</select>'


def build_study(models: Sequence[str], data: Path, folder: Path, captions: int, seed: int) -> None:
    if (folder / KEY).exists():
        raise ValueError(f"{folder} already holds a study, whose votes need its {KEY}. Choose another folder.")
    pipes = {name: CRDCGANPipeline.from_pretrained(name) for name in models}
    photos, random, page = PhotoSet.of(read_folder(data, "test")), Random(seed), folder / "page"
    page.mkdir(parents=True, exist_ok=True)
    sections, model_of = [], {}
    for number, position in enumerate(random.sample(range(len(photos)), min(captions, len(photos)))):
        caption = random.choice(photos.records[position].captions)
        photos.image(position).save(page / f"{number}.jpg", quality=95)
        sections.append(f'<section><h2>{html.escape(caption)}</h2><img src="{number}.jpg" alt="The real photo">')
        # The order must not follow from the seed, and JPEG leaves out the model's name, which a PNG would record.
        for place, (name, pipe) in enumerate(SystemRandom().sample(list(pipes.items()), len(pipes))):
            model_of[row := f"{number}-{place}"] = name
            with warnings.catch_warnings(action="ignore", category=PromptWarning):
                pictures = pipe(usable(pipe.model, caption), PICTURES, seed=derive_seed(seed, number))
            for index, picture in enumerate(pictures):
                picture.save(page / f"{row}-{index}.jpg", quality=95)
            boxes = (f'<label><input type="checkbox"><img src="{row}-{i}.jpg" alt=""></label>' for i in range(PICTURES))
            sections.append(f'<p data-row="{row}">{"".join(boxes)} {_SELECT}</p>')
        sections.append("</section>")
    study, template = secrets.token_hex(8), Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    (page / "index.html").write_text(template.substitute(study=study, questions="\n".join(sections)), encoding="utf-8")
    (folder / KEY).write_text(json.dumps({"study": study, "models": model_of}, indent=2))


def score_votes(folder: Path, files: Sequence[Path]) -> dict[str, float]:
    """Eq. 12: for each model, the mean over voters and captions of (pictures chosen / 5) x similarity."""
    terms = defaultdict(list)
    try:
        key = json.loads(read_text(folder / KEY))
    except (FileNotFoundError, json.JSONDecodeError):
        raise ValueError(f"{folder} holds no readable {KEY}. Name the folder that `crdcgan study` made.") from None
    for path in dict.fromkeys(path.resolve() for path in files):
        try:
            ballot = json.loads(read_text(path))
            if ballot["study"] != key["study"]:
                raise ValueError("it belongs to another study")
            for row, model in key["models"].items():
                chosen, similarity = ballot["votes"][row]
                if chosen not in range(PICTURES + 1) or not 0 <= similarity <= 1:
                    raise ValueError(f"the vote on row {row} is out of range")
                terms[model].append(chosen / PICTURES * similarity)
        except (KeyError, TypeError):
            raise ValueError(f"Cannot count {path}: it is not a complete votes.json.") from None
        except ValueError as error:
            raise ValueError(f"Cannot count {path}: {error}.") from None
    return {model: fmean(terms[model]) for model in sorted(terms)}
