"""The measures of a text-to-image model, or of a folder of its pictures."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import fmean
from typing import Any

import torch
from crdcgan.training.data.batches import tokenise, usable
from crdcgan.training.data.captions import CaptionMixer
from crdcgan.training.evaluation import colours, distances, judges
from crdcgan.training.evaluation.lpips import VGG16, PerceptualDistance
from crdcgan.training.evaluation.networks import RESNET50, FeatureNetwork
from crdcgan.training.evaluation.report import Result
from crdcgan.training.evaluation.sets import PhotoSet, spaced
from crdcgan.training.fitting import chunks
from crdcgan.training.precision import Precision
from torch import Tensor
from tqdm import tqdm

from crdcgan.models.backbones import DINOV2, INCEPTION, Description
from crdcgan.models.critic import load_backbone
from crdcgan.pipeline import CRDCGANPipeline
from crdcgan.seeds import derive_seed
from crdcgan.tokenizer import PromptWarning

RELIABLE_SAMPLES = 2048  # below this, Inception's covariance is singular
SET_SIZE, COLOUR_PICTURES = 5, 200
Measure = Callable[[Tensor], Tensor]


@dataclass
class Evaluation:
    """`test` holds the photos to match; `train`, if there is one, gives the real photos' scores and fits the judge."""

    test: PhotoSet
    train: PhotoSet | None
    precision: Precision
    seed: int
    lpips_sets: int

    @cached_property
    def networks(self) -> dict[str, FeatureNetwork]:
        return {name: FeatureNetwork(name, self.precision) for name in (INCEPTION, DINOV2, RESNET50)}

    @cached_property
    def captions(self) -> list[tuple[int, str]]:
        """Every test caption with its photo, each photo's first before any photo's second."""
        own = [(rank, photo, text) for photo, r in enumerate(self.test.records) for rank, text in enumerate(r.captions)]
        return [(photo, text) for _, photo, text in sorted(own)]

    @cached_property
    def caption_groups(self) -> Tensor:
        return self.test.groups[[photo for photo, _ in self.captions]]

    def distances(self, fakes: dict[str, Tensor]) -> list[Result]:
        count, results = len(fakes[INCEPTION]), []
        if min(count, len(self.test)) < RELIABLE_SAMPLES:
            warnings.warn(
                f"{count} pictures against {len(self.test)} photos are too few: below {RELIABLE_SAMPLES:,}, "
                "distances read high and compare only at equal counts.",
                stacklevel=2,
            )
        others = spaced(len(self.train), count) if self.train else []
        counts = f"{count:,} pictures, {len(self.test):,} photos" + (
            f"; {len(others):,} train photos" if others else ""
        )
        for metric, name, distance, scale in (
            ("FID", INCEPTION, distances.frechet_distance, 1),
            ("KID x 1000", INCEPTION, distances.kernel_distance, 1000),
            ("FD-DINOv2", DINOV2, distances.frechet_distance, 1),
            ("FD-ResNet-50", RESNET50, distances.frechet_distance, 1),
        ):
            real = self.test.features(self.networks[name])
            floor = scale * distance(real, self.train.features(self.networks[name])[others]) if self.train else None
            results.append(Result(metric, scale * distance(real, fakes[name]), floor, name, counts))
        inception = self.networks[INCEPTION]
        fake, true = (
            distances.inception_score(inception.logits(x)) for x in (fakes[INCEPTION], self.test.features(inception))
        )
        return [*results, Result("IS", fake, true, INCEPTION, f"{count:,} pictures, 10 splits")]

    def retrieval(
        self, judge: str, network: str, fakes: Tensor, own: Tensor, real: Tensor, sentences: Tensor, groups: Tensor
    ) -> Result:
        """`sentences` starts with the test captions, so real photo i owns sentence i."""
        fake, true = (
            judges.r_precision(x, rows, sentences, groups, self.seed)
            for x, rows in ((fakes, own), (real, torch.arange(len(real))))
        )
        return Result(f"R-precision %, {judge}", fake, true, network, f"{len(fakes):,} pictures, 99 rival captions")

    def faithfulness(self, fakes: Tensor, texts: Sequence[str], groups: Tensor) -> list[Result]:
        """`fakes` are ResNet-50 features of pictures of `texts`; `groups` are their classes, or -1 where unknown."""
        resnet, results = self.networks[RESNET50], []
        real = self.test.features(resnet)
        if self.train:
            judge = judges.CaptionJudge(self.train.records, self.train.features(resnet))
            sentences = judge.sentences([*(text for _, text in self.captions), *texts])
            own, every = torch.arange(len(texts)) + len(self.captions), torch.cat([self.caption_groups, groups])
            results.append(
                self.retrieval("independent", RESNET50, judge.head(fakes), own, judge.head(real), sentences, every)
            )
        known = groups >= 0
        if known.any() and all(len(record.labels) == 1 for record in self.test.records):
            fake, true = judges.category_consistency(real, self.test.groups, fakes[known], groups[known])
            counts = f"{int(known.sum()):,} pictures, {len(self.test.groups.unique())} classes"
            results.append(Result("Category consistency %", fake, true, RESNET50, counts))
        return results

    def diversity(self, kinds: Mapping[str, Sequence[Callable[[], Tensor]]]) -> list[Result]:
        lpips, members = PerceptualDistance(self.precision), defaultdict(list)
        for position, group in enumerate(self.test.groups.tolist()):
            members[group].append(position)
        classes = [own for own in members.values() if len(own) > 1]
        chosen = [classes[i] for i in spaced(len(classes), self.lpips_sets)]
        real = [lpips(self.test.pictures([own[i] for i in spaced(len(own), SET_SIZE)])) for own in chosen]
        return [
            Result(
                f"LPIPS {kind}",
                fmean(lpips(pictures()) for pictures in tqdm(sets, f"LPIPS {kind}", leave=False, disable=None)),
                fmean(real) if real else None,
                VGG16,
                f"{len(sets)} captions; {len(real)} classes of photos",
            )
            for kind, sets in kinds.items()
            if sets
        ]

    def of_folder(self, pictures: PhotoSet) -> list[Result]:
        fakes = {name: pictures.features(network) for name, network in self.networks.items()}
        results = self.distances(fakes)
        if all(record.captions for record in pictures.records):
            texts, by_text = [record.captions[0] for record in pictures.records], defaultdict(list)
            group_of = dict(zip((text for _, text in self.captions), self.caption_groups.tolist(), strict=True))
            results += self.faithfulness(
                fakes[RESNET50], texts, torch.tensor([group_of.get(text, -1) for text in texts])
            )
            for position, text in enumerate(texts):
                by_text[text].append(position)
            sets = [own[:SET_SIZE] for own in by_text.values() if len(own) > 1][: self.lpips_sets]
            if sets:
                results += self.diversity(
                    {"across a caption's pictures": [partial(pictures.pictures, own) for own in sets]}
                )
        return results

    def of_model(self, pipe: CRDCGANPipeline, samples: int | None, **options: Any) -> list[Result]:
        count, k = min(samples or len(self.captions), len(self.captions)), pipe.config.generator.count
        texts = [usable(pipe.model, text) for _, text in self.captions[:count]]

        def draw(prompts: Sequence[str], seeds: Sequence[int], **which: Any) -> Tensor:
            with warnings.catch_warnings(action="ignore", category=PromptWarning):
                drawn = pipe(
                    prompts, seed=[derive_seed(self.seed, s) for s in seeds], output_type="pt", **which, **options
                )
            return drawn.images.mul(255).round().div(255)  # as a saved file holds them

        measures: dict[str, Measure] = dict(self.networks)
        if matcher := self._own_matcher(pipe):
            measures["own"] = matcher
        parts = defaultdict(list)
        for turn, rows in enumerate(chunks(range(count), "Drawing and measuring")):
            which = {"k": 1} if options.get("candidates") else {"indices": [turn % k]}
            pictures = draw([texts[row] for row in rows], rows, **which)
            for name, measure in measures.items():
                parts[name].append(measure(pictures))
        fakes = {name: torch.cat(own) for name, own in parts.items()}

        results = self.distances(fakes) + self.faithfulness(fakes[RESNET50], texts, self.caption_groups[:count])
        if matcher:
            tokens = tokenise(pipe.model.tokenizer, pipe.config.text, [text for _, text in self.captions])
            with torch.no_grad():
                sentences = judges.encode_sentences(pipe.model.text_encoder, tokens)
            real = self.test.mapped(matcher, "Real photos, the model's matcher")
            results.append(
                self.retrieval(
                    "own matcher",
                    "the model's",
                    fakes["own"],
                    torch.arange(count),
                    real,
                    sentences,
                    self.caption_groups,
                )
            )
        rows = spaced(count, self.lpips_sets)
        kinds = {"across K": [partial(draw, [texts[row]], [row], k=SET_SIZE) for row in rows]}
        if not options.get("candidates"):
            seeds = (range(count + row * SET_SIZE, count + (row + 1) * SET_SIZE) for row in rows)
            kinds["across seeds"] = [
                partial(draw, [texts[row]] * SET_SIZE, own, indices=[turn % k])
                for turn, (row, own) in enumerate(zip(rows, seeds, strict=True))
            ]
        return results + self.diversity(kinds) + self._short_prompts(pipe, draw, min(COLOUR_PICTURES, count))

    def _own_matcher(self, pipe: CRDCGANPipeline) -> Measure | None:
        if (critic := pipe.model.critic) is None:
            return None
        backbone = load_backbone(pipe.config.discriminator, self.precision.dtype).to(self.precision.device)

        @torch.no_grad()
        def embed(pictures: Tensor) -> Tensor:
            regions, pooled = backbone.describe(2 * pictures.to(self.precision.device) - 1)
            return critic.matcher(Description(regions.float().cpu(), pooled.float().cpu())).picture

        return embed

    def _short_prompts(self, pipe: CRDCGANPipeline, draw: Callable[..., Tensor], count: int) -> list[Result]:
        """Prompts like "a red bird", beside the test photos that their captions mostly call that colour."""
        mixer, results = CaptionMixer(self.test.records, 0), []
        main = [mixer.main_colours(record) for record in self.test.records]
        seeds = range(max(count // SET_SIZE, 1))
        for colour in colours.COLOURS if mixer.subject else ():
            if colour in pipe.model.tokenizer.vocabulary:
                prompt, photos = f"a {colour} {mixer.subject}", [i for i, own in enumerate(main) if own == [colour]]
                shown = colours.shows_on_subject(draw([prompt] * len(seeds), seeds, k=SET_SIZE), colour)
                photos = [photos[i] for i in spaced(len(photos), COLOUR_PICTURES)]
                real = (
                    100 * float(colours.shows_on_subject(self.test.pictures(photos), colour).float().mean())
                    if photos
                    else None
                )
                counts = f"{len(shown)} pictures, {len(photos)} photos"
                results.append(
                    Result(f'"{prompt}" shows it %', 100 * float(shown.float().mean()), real, "pixels", counts)
                )
        return results
