"""Fitting the tokenizer to the captions, and giving its words pretrained vectors."""

from collections import Counter
from collections.abc import Sequence

import tokenizers
import torch
from crdcgan.training.data.captions import CaptionMixer
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor

from crdcgan.tokenizer import PAD_TOKEN, PIECE_PREFIX, UNKNOWN_TOKEN, Tokenizer

MAX_NEW_WORDS = 30_000
SMALL_CORPUS_WORDS = 20_000  # below this every word is kept; above it, words used once or twice are mostly typos
MIN_COUNT = 3
ENDINGS = ("s", "es", "ed", "er", "est", "ing", "ish", "ly", "y")


def fit_tokenizer(mixer: CaptionMixer, inherited: Sequence[str] = ()) -> Tokenizer:
    """Whole words, and the pieces that spell rarer ones ("yellowbelly", "spotty"). Inherited ids stay as they are."""
    counts = mixer.counts
    threshold = MIN_COUNT if counts.total() > SMALL_CORPUS_WORDS else 1
    frequent = sorted((word for word in counts if counts[word] >= threshold), key=lambda word: (-counts[word], word))
    vocabulary = dict.fromkeys([*(inherited or (PAD_TOKEN, UNKNOWN_TOKEN)), *frequent[:MAX_NEW_WORDS]])
    vocabulary |= dict.fromkeys(sorted(mixer.added_words()))
    candidates = [PIECE_PREFIX + piece for piece in (*ENDINGS, *(word for word in frequent if len(word) > 3))]
    trial = Tokenizer.from_vocabulary(list(vocabulary | dict.fromkeys(candidates))).backend
    uses: Counter[str] = Counter()
    for word, count in counts.items():
        uses.update(dict.fromkeys(trial.encode(word).tokens[1:], count))
    return Tokenizer.from_vocabulary(list(vocabulary | dict.fromkeys(p for p in candidates if uses[p] >= MIN_COUNT)))


def pretrained_vectors(tokens: Sequence[str], dim: int, repository: str) -> Tensor:
    """A BERT-style model's input vectors for `tokens`, on the principal axes of its whole table, at unit variance."""
    spelling = tokenizers.Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    spelling.no_padding()
    with safe_open(hf_hub_download(repository, "model.safetensors"), "pt") as file:
        table = file.get_tensor("embeddings.word_embeddings.weight").float()
    table = table - table.mean(0)
    axes = torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, :dim]
    table = table @ (axes * axes.sum(0).sign())  # the sign of an eigenvector is arbitrary
    spelled = (spelling.encode(token.removeprefix(PIECE_PREFIX), add_special_tokens=False).ids for token in tokens)
    return torch.stack([table[ids or [0]].mean(0) for ids in spelled]) / table.std()
