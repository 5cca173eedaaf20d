"""Judges that no generator was trained against, fitted on ResNet-50 features of real photos."""

from collections.abc import Sequence
from random import Random

import torch
from crdcgan.training.data.batches import tokenise
from crdcgan.training.data.captions import CaptionMixer
from crdcgan.training.data.records import Record, label_groups
from crdcgan.training.losses.matching import retrieval_loss, sentence_scores
from crdcgan.training.passes import fitting_steps
from crdcgan.training.settings import MatcherSettings
from crdcgan.training.vocabulary import fit_tokenizer, pretrained_vectors
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.config import TextConfig
from crdcgan.models.text import TextEncoder

RIVALS = 99
JUDGE_STEPS, JUDGE_BATCH, JUDGE_EPOCHS = 1000, 128, 15


def r_precision(pictures: Tensor, own: Tensor, sentences: Tensor, groups: Tensor, seed: int) -> float:
    """The percentage of pictures nearer to their caption, `sentences[own]`, than to 99 captions of other classes."""
    stream, hits = torch.Generator().manual_seed(seed), 0
    for embedded, true in zip(pictures.split(256), own.split(256), strict=True):
        scores = sentence_scores(embedded, sentences)
        others = (groups[true, None] != groups).float() + 1e-20  # a set of one class has only its own captions
        rivals = torch.multinomial(others, RIVALS, replacement=True, generator=stream)
        hits += int((scores.gather(1, true[:, None]) > scores.gather(1, rivals)).all(1).sum())
    return 100 * hits / len(pictures)


class CaptionJudge:
    """A sentence encoder and a picture head of its own, trained to pair the train split's photos and captions."""

    def __init__(self, records: Sequence[Record], features: Tensor) -> None:
        torch.manual_seed(0)
        self.tokenizer = fit_tokenizer(CaptionMixer(records, 0))
        self.config = TextConfig(len(self.tokenizer.vocabulary))
        self.text_encoder = TextEncoder(self.config)
        vectors = pretrained_vectors(
            self.tokenizer.vocabulary, self.config.embedding_dim, MatcherSettings().word_vectors
        )
        self.text_encoder.embedding.weight.data.copy_(vectors)
        self.head = nn.Sequential(nn.BatchNorm1d(features.shape[1]), nn.Dropout(0.3), nn.Linear(features.shape[1], 256))
        trained, random, groups = nn.ModuleList([self.text_encoder, self.head]), Random(0), label_groups(records)
        size = min(JUDGE_BATCH, len(records))
        steps = min(JUDGE_STEPS, JUDGE_EPOCHS * len(records) // size)
        for _ in fitting_steps(trained, 2e-3, steps, "Fitting the judge", decay=0.1, steady=0):
            rows = random.sample(range(len(records)), size)
            sentences = self.sentences([random.choice(records[row].captions) for row in rows])
            retrieval_loss(sentence_scores(self.head(features[rows]), sentences), torch.tensor(groups)[rows]).backward()
        trained.eval().requires_grad_(False)

    def sentences(self, captions: Sequence[str]) -> Tensor:
        return encode_sentences(self.text_encoder, tokenise(self.tokenizer, self.config, captions))


def encode_sentences(encoder: TextEncoder, tokens: Tensor) -> Tensor:
    return torch.cat([encoder(part).sentence for part in tokens.split(512)])


def category_consistency(real: Tensor, classes: Tensor, fakes: Tensor, fake_classes: Tensor) -> tuple[float, float]:
    """Percentages named correctly, fakes then real photos, by a ridge classifier fitted on every other real photo."""
    fitted, mean = F.normalize(real[::2]), F.normalize(real[::2]).mean(0)
    centred, targets = fitted - mean, F.one_hot(classes[::2], int(classes.max()) + 1).float()
    weights = torch.linalg.solve(centred.T @ centred + 0.3 * torch.eye(real.shape[1]), centred.T @ targets)

    def accuracy(features: Tensor, truth: Tensor) -> float:
        return 100 * float((((F.normalize(features) - mean) @ weights).argmax(1) == truth).float().mean())

    return accuracy(fakes, fake_classes), accuracy(real[1::2], classes[1::2])
