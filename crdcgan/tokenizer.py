"""Prompts to token ids, with an account of every word that the model cannot use."""

import warnings
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import tokenizers
from tokenizers import normalizers, pre_tokenizers

PAD_TOKEN, UNKNOWN_TOKEN, PIECE_PREFIX = "[PAD]", "[UNK]", "##"
MAX_PROMPT_CHARACTERS = 10_000


class PromptWarning(UserWarning):
    """Part of a prompt was not understood or was cut."""


class Reading(NamedTuple):
    ids: list[int]
    words: list[tuple[str, int]]  # those that `ids` spell, each with its number of pieces
    unknown: list[str]  # left out
    cut: list[str]


class Tokenizer:
    """WordPiece over the words that training gave a meaning. Case, accents, punctuation and spacing are ignored."""

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        self.backend = backend
        self.unknown_id = backend.token_to_id(UNKNOWN_TOKEN) or 0

    @classmethod
    def from_vocabulary(cls, vocabulary: Sequence[str]) -> "Tokenizer":
        ids = {token: index for index, token in enumerate(vocabulary)}
        backend = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, unk_token=UNKNOWN_TOKEN))
        # CUB's captions hold U+FFFD where their authors typed a non-breaking space.
        backend.normalizer = normalizers.Sequence(
            [normalizers.NFKC(), normalizers.Replace("\ufffd", " "), normalizers.BertNormalizer()]
        )
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Punctuation("removed")]
        )
        return cls(backend)

    @property
    def vocabulary(self) -> list[str]:
        return sorted(ids := self.backend.get_vocab(), key=ids.__getitem__)

    def words(self, text: str) -> list[str]:
        normalised = self.backend.normalizer.normalize_str(text)
        return [word for word, _ in self.backend.pre_tokenizer.pre_tokenize_str(normalised)]

    def read(self, text: str, max_tokens: int) -> Reading:
        text = text.encode(errors="replace").decode()  # lone surrogates are not text
        encoding = self.backend.encode(text)
        reading = Reading([], [], [], [])
        for _, group in groupby(zip(encoding.word_ids, encoding.ids, encoding.offsets, strict=True), lambda t: t[0]):
            _, ids, spans = zip(*group, strict=True)
            word = text[spans[0][0] : spans[-1][1]]
            if self.unknown_id in ids:
                reading.unknown.append(word)
            elif reading.cut or len(reading.ids) + len(ids) > max_tokens:
                reading.cut.append(word)
            else:
                reading.ids.extend(ids)
                reading.words.append((word, len(ids)))
        return reading

    def encode_prompt(self, prompt: str, max_tokens: int) -> list[int]:
        """A user's prompt as ids: refused when nothing is usable, with a warning when something is not."""
        if not isinstance(prompt, str):
            raise TypeError(f"A prompt must be a string, not {type(prompt).__name__}.")
        if len(prompt) > MAX_PROMPT_CHARACTERS:
            raise ValueError(f"The prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT_CHARACTERS:,}.")
        reading = self.read(prompt, max_tokens)
        if not reading.ids:
            if not reading.unknown:
                raise ValueError(f"The prompt {prompt[:40]!r} holds no words. Describe the picture.")
            raise ValueError(f"The model knows none of the prompt's words: {_listed(reading.unknown)}.")
        for words, problem in (
            (reading.unknown, "Ignoring words that the model never learned"),
            ([word for word, pieces in reading.words if pieces > 1], "Guessing at words that the model never learned"),
            (reading.cut, f"Ignoring words past the model's limit of {max_tokens} tokens"),
        ):
            if words:
                warnings.warn(f"{problem}: {_listed(words)}.", PromptWarning, stacklevel=5)
        return reading.ids


def _listed(words: list[str], most: int = 20) -> str:
    shown = ", ".join(repr(word[:40]) for word in words[:most])
    return shown if len(words) <= most else f"{shown} and {len(words) - most} more"
