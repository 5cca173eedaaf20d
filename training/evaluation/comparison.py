"""Pictures' features against real photos': distances, faithfulness and diversity."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import torch
from crdcgan.training.evaluation import distances, judges
from crdcgan.training.evaluation.lpips import VGG16, PerceptualDistance
from crdcgan.training.evaluation.networks import INCEPTION_2015, RESNET50, FeatureNetwork, Inception2015
from crdcgan.training.evaluation.report import Result
from crdcgan.training.evaluation.sets import PhotoSet
from crdcgan.training.passes import spaced
from crdcgan.training.precision import Precision
from torch import Tensor
from tqdm import tqdm

from crdcgan.models.backbones import DINOV2, INCEPTION

RELIABLE_SAMPLES = 2048  # below this, Inception's covariance is singular
SET_SIZE = 5


@dataclass
class Comparison:
    """`test` holds the photos to match; `train`, if there is one, gives the real photos' scores and fits the judge."""

    test: PhotoSet
    train: PhotoSet | None
    precision: Precision
    seed: int
    lpips_sets: int
    inception_2015: Inception2015 | None = None
    inception_only: bool = False

    @cached_property
    def networks(self) -> dict[str, FeatureNetwork]:
        names = (INCEPTION,) if self.inception_only else (INCEPTION, DINOV2, RESNET50)
        networks = [FeatureNetwork(name, self.precision) for name in names]
        return {network.name: network for network in (*networks, self.inception_2015) if network}

    @cached_property
    def captions(self) -> list[tuple[int, str]]:
        """Every test caption with its photo, each photo's first before any photo's second."""
        own = [(rank, photo, text) for photo, r in enumerate(self.test.records) for rank, text in enumerate(r.captions)]
        return [(photo, text) for _, photo, text in sorted(own)]

    @cached_property
    def caption_groups(self) -> Tensor:
        return self.test.groups[[photo for photo, _ in self.captions]]

    @cached_property
    def judge(self) -> judges.CaptionJudge | None:
        if self.train is None:
            return None
        return judges.CaptionJudge(self.train.records, self.train.features(self.networks[RESNET50]))

    @cached_property
    def lpips(self) -> PerceptualDistance:
        return PerceptualDistance(self.precision)

    @cached_property
    def lpips_within_classes(self) -> list[float]:
        members = defaultdict(list)
        for position, group in enumerate(self.test.groups.tolist()):
            members[group].append(position)
        classes = [own for own in members.values() if len(own) > 1]
        chosen = [classes[i] for i in spaced(len(classes), self.lpips_sets)]
        return [self.lpips(self.test.pictures([own[i] for i in spaced(len(own), SET_SIZE)])) for own in chosen]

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
            ("FID-2015", INCEPTION_2015, distances.frechet_distance, 1),
            ("KID x 1000", INCEPTION, distances.kernel_distance, 1000),
            ("FD-DINOv2", DINOV2, distances.frechet_distance, 1),
            ("FD-ResNet-50", RESNET50, distances.frechet_distance, 1),
        ):
            if name not in self.networks:
                continue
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
        real, results = self.test.features(self.networks[RESNET50]), []
        if judge := self.judge:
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
        lpips, real = self.lpips, self.lpips_within_classes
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
