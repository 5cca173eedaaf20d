"""The measures of a folder of pictures."""

from collections import defaultdict
from functools import partial

import torch
from crdcgan.training.evaluation.comparison import SET_SIZE, Comparison
from crdcgan.training.evaluation.networks import RESNET50
from crdcgan.training.evaluation.report import Result
from crdcgan.training.evaluation.sets import PhotoSet


def measure_folder(against: Comparison, pictures: PhotoSet) -> list[Result]:
    fakes = {name: pictures.features(network) for name, network in against.networks.items()}
    results = against.distances(fakes)
    if not against.inception_only and all(record.captions for record in pictures.records):
        texts, by_text = [record.captions[0] for record in pictures.records], defaultdict(list)
        group_of = dict(zip((text for _, text in against.captions), against.caption_groups.tolist(), strict=True))
        results += against.faithfulness(
            fakes[RESNET50], texts, torch.tensor([group_of.get(text, -1) for text in texts])
        )
        for position, text in enumerate(texts):
            by_text[text].append(position)
        sets = [own[:SET_SIZE] for own in by_text.values() if len(own) > 1][: against.lpips_sets]
        if sets:
            results += against.diversity(
                {"across a caption's pictures": [partial(pictures.pictures, own) for own in sets]}
            )
    return results
