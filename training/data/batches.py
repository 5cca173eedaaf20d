"""Batches as a pure function of the seed and the step, which is what makes a resumed run exact."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from crdcgan.training.data.cache import PhotoCache, digest
from crdcgan.training.data.captions import CaptionMixer
from crdcgan.training.data.records import label_groups
from crdcgan.training.settings import DataSettings
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from crdcgan.models.config import TextConfig
from crdcgan.models.model import Model
from crdcgan.seeds import derive_seed
from crdcgan.tokenizer import MAX_PROMPT_CHARACTERS, Tokenizer

MAX_HELD_OUT_SHARE, MIN_HELD_OUT = 0.05, 10


class Batch(NamedTuple):
    indices: list[int]
    tokens: Tensor  # (photos, tokens)
    labels: Tensor  # (photos, classes), boolean
    groups: Tensor  # (photos,), equal for photos with the same labels


def tokenise(tokenizer: Tokenizer, config: TextConfig, captions: Sequence[str]) -> Tensor:
    """Padded ids. A caption with no known word becomes the unknown token, so that it still has a length."""
    ids = (tokenizer.read(caption, config.max_tokens).ids or [tokenizer.unknown_id] for caption in captions)
    return pad_sequence([torch.tensor(row) for row in ids], batch_first=True)


def usable(model: Model, caption: str) -> str:
    """The caption or, when a pipeline would refuse it, the model's most frequent word: one odd caption stops no run."""
    caption = caption[:MAX_PROMPT_CHARACTERS]
    return caption if model.tokenizer.read(caption, model.config.text.max_tokens).ids else model.tokenizer.vocabulary[2]


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


class Corpus:
    """The photos of a run, split into those it trains on and those it holds out to choose checkpoints."""

    def __init__(self, photos: PhotoCache, settings: DataSettings) -> None:
        self.photos, self.records = photos, photos.records
        held_out = min(settings.held_out, int(MAX_HELD_OUT_SHARE * len(photos)))
        order = _shuffled(len(photos), 0).tolist()  # not the run's seed: a run that goes on must hold out the same
        self.held_out, self.training = sorted(order[:held_out]), sorted(order[held_out:])
        self.mixer = CaptionMixer([self.records[index] for index in self.training], settings.rewritten_captions)
        self.classes = tuple(self.mixer.labels) if len(self.mixer.labels) > 1 else ()
        self.multi_label = any(len(record.labels) > 1 for record in self.records)
        self.fingerprint = digest([photos.content, *((record.captions, record.labels) for record in self.records)])
        self._class_ids = {name: position for position, name in enumerate(self.classes)}
        self.groups = torch.tensor(label_groups(self.records))

    def judging_photos(self) -> list[int]:
        """The held-out photos or, in a set too small to spare enough, some of those trained on."""
        return self.held_out if len(self.held_out) >= MIN_HELD_OUT else self.training[:: 1 + len(self.training) // 300]

    def labels(self, indices: Sequence[int]) -> Tensor:
        labels = torch.zeros(len(indices), len(self.classes), dtype=torch.bool)
        for row, index in enumerate(indices):
            labels[row, [self._class_ids[label] for label in self.records[index].labels if self.classes]] = True
        return labels

    def batch(self, model: Model, number: int, size: int, seed: int, device: torch.device) -> Batch:
        """Batch `number` of an endless series of shuffled passes over the training photos."""
        count = len(self.training)
        indices = [
            self.training[_shuffled(count, derive_seed(seed, "order", position // count))[position % count]]
            for position in range(number * size, (number + 1) * size)
        ]
        random = Random(derive_seed(seed, "captions", number))
        tokens = tokenise(
            model.tokenizer, model.config.text, [self.mixer.draw(self.records[index], random) for index in indices]
        )
        return Batch(indices, tokens.to(device), self.labels(indices).to(device), self.groups[indices].to(device))
