"""The measures of a text-to-image model."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from crdcgan.training.data.batches import tokenise, usable
from crdcgan.training.data.captions import CaptionMixer
from crdcgan.training.evaluation import colours, judges
from crdcgan.training.evaluation.comparison import SET_SIZE, Comparison
from crdcgan.training.evaluation.networks import RESNET50
from crdcgan.training.evaluation.report import Result
from crdcgan.training.evaluation.sets import PhotoSet
from crdcgan.training.passes import chunks, spaced
from crdcgan.training.precision import Precision
from torch import Tensor

from crdcgan.models.backbones import Description
from crdcgan.models.critic import load_backbone
from crdcgan.pipeline import CRDCGANPipeline
from crdcgan.seeds import derive_seed
from crdcgan.tokenizer import PromptWarning

COLOUR_PICTURES = 200
Measure = Callable[[Tensor], Tensor]


def measure_model(against: Comparison, pipe: CRDCGANPipeline, samples: int | None, **options: Any) -> list[Result]:
    count, k = min(samples or len(against.captions), len(against.captions)), pipe.config.generator.count
    texts = [usable(pipe.model, text) for _, text in against.captions[:count]]

    def draw(prompts: Sequence[str], seeds: Sequence[int], **which: Any) -> Tensor:
        with warnings.catch_warnings(action="ignore", category=PromptWarning):
            drawn = pipe(
                prompts, seed=[derive_seed(against.seed, s) for s in seeds], output_type="pt", **which, **options
            )
        return drawn.images.mul(255).round().div(255)  # as a saved file holds them

    measures: dict[str, Measure] = dict(against.networks)
    if matcher := None if against.inception_only else _own_matcher(pipe, against.precision):
        measures["own"] = matcher
    parts = defaultdict(list)
    for turn, rows in enumerate(chunks(range(count), "Drawing and measuring")):
        which = {"k": 1} if options.get("candidates") else {"indices": [turn % k]}
        pictures = draw([texts[row] for row in rows], rows, **which)
        for name, measure in measures.items():
            parts[name].append(measure(pictures))
    fakes = {name: torch.cat(own) for name, own in parts.items()}

    results = against.distances(fakes)
    if against.inception_only:
        return results
    results += against.faithfulness(fakes[RESNET50], texts, against.caption_groups[:count])
    if matcher:
        tokens = tokenise(pipe.model.tokenizer, pipe.config.text, [text for _, text in against.captions])
        with torch.no_grad():
            sentences = judges.encode_sentences(pipe.model.text_encoder, tokens)
        real = against.test.mapped(matcher, "Real photos, the model's matcher")
        results.append(
            against.retrieval(
                "own matcher",
                "the model's",
                fakes["own"],
                torch.arange(count),
                real,
                sentences,
                against.caption_groups,
            )
        )
    rows = spaced(count, against.lpips_sets)
    kinds = {"across K": [partial(draw, [texts[row]], [row], k=SET_SIZE) for row in rows]}
    if not options.get("candidates"):
        seeds = (range(count + row * SET_SIZE, count + (row + 1) * SET_SIZE) for row in rows)
        kinds["across seeds"] = [
            partial(draw, [texts[row]] * SET_SIZE, own, indices=[turn % k])
            for turn, (row, own) in enumerate(zip(rows, seeds, strict=True))
        ]
    return results + against.diversity(kinds) + _short_prompts(against.test, pipe, draw, min(COLOUR_PICTURES, count))


def _own_matcher(pipe: CRDCGANPipeline, precision: Precision) -> Measure | None:
    if (critic := pipe.model.critic) is None:
        return None
    backbone = load_backbone(pipe.config.discriminator, precision.dtype).to(precision.device)

    @torch.no_grad()
    def embed(pictures: Tensor) -> Tensor:
        regions, pooled = backbone.describe(2 * pictures.to(precision.device) - 1)
        return critic.matcher(Description(regions.float().cpu(), pooled.float().cpu())).picture

    return embed


def _short_prompts(test: PhotoSet, pipe: CRDCGANPipeline, draw: Callable[..., Tensor], count: int) -> list[Result]:
    """Prompts like "a red bird", beside the test photos that their captions mostly call that colour."""
    mixer, results = CaptionMixer(test.records, 0), []
    main = [mixer.main_colours(record) for record in test.records]
    seeds = range(max(count // SET_SIZE, 1))
    for colour in colours.COLOURS if mixer.subject else ():
        if colour in pipe.model.tokenizer.vocabulary:
            prompt, photos = f"a {colour} {mixer.subject}", [i for i, own in enumerate(main) if own == [colour]]
            shown = colours.shows_on_subject(draw([prompt] * len(seeds), seeds, k=SET_SIZE), colour)
            photos = [photos[i] for i in spaced(len(photos), COLOUR_PICTURES)]
            real = (
                100 * float(colours.shows_on_subject(test.pictures(photos), colour).float().mean()) if photos else None
            )
            counts = f"{len(shown)} pictures, {len(photos)} photos"
            results.append(Result(f'"{prompt}" shows it %', 100 * float(shown.float().mean()), real, "pixels", counts))
    return results
