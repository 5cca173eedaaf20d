"""The model folder format: writing one, and reading one back with every file checked."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import safetensors.torch
import tokenizers
import torch
from torch import nn

from crdcgan.files import written_aside
from crdcgan.models.config import ModelConfig
from crdcgan.models.critic import Critic
from crdcgan.models.model import Model, build_generators
from crdcgan.models.text import TextEncoder
from crdcgan.schema import from_table
from crdcgan.tokenizer import Tokenizer
from crdcgan.weights.card import model_card
from crdcgan.weights.errors import ModelError
from crdcgan.weights.sources import Source

FORMAT_VERSION = 1
CONFIG, CARD, TOKENIZER = "config.json", "README.md", "tokenizer.json"
TEXT_ENCODER, GENERATORS, DISCRIMINATOR = (
    f"{part}.safetensors" for part in ("text_encoder", "generators", "discriminator")
)
Module = TypeVar("Module", bound=nn.Module)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def serialise(model: Model, discriminator: bytes | None = None) -> dict[str, bytes]:
    """The files of the model's folder, by name. `discriminator` is that file of a model loaded without it."""
    files = {TOKENIZER: model.tokenizer.backend.to_str().encode()} | (
        {DISCRIMINATOR: discriminator} if discriminator else {}
    )
    storage = getattr(torch, model.config.storage)
    for name, module in {
        TEXT_ENCODER: model.text_encoder,
        GENERATORS: model.generators,
        DISCRIMINATOR: model.critic,
    }.items():
        if module is not None:
            # Vectors stay in float32: they weigh little, and a batch norm's variance can overflow float16.
            files[name] = safetensors.torch.save(
                {
                    key: (tensor.to(storage) if tensor.ndim > 1 else tensor).cpu().contiguous()
                    for key, tensor in module.state_dict().items()
                }
            )
    hashes = {name: sha256(data) for name, data in sorted(files.items())}
    config = {"library": "crdcgan", "format_version": FORMAT_VERSION, **asdict(model.config), "sha256": hashes}
    return {**files, CARD: model.card.encode(), CONFIG: (json.dumps(config, indent=2) + "\n").encode()}


def write_folder(files: Mapping[str, bytes], folder: Path) -> None:
    """Nothing is replaced until every file is on disk, and files that are not the model's are left alone."""
    clashes = [name for name in (*files, DISCRIMINATOR) if (folder / name).exists()]
    if clashes and not ((folder / CONFIG).is_file() and b'"crdcgan"' in (folder / CONFIG).read_bytes()):
        raise ValueError(
            f"{folder} is no crdcgan model, and saving would replace its {clashes[0]}. Use another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as staged:
        for name, data in files.items():
            with staged.enter_context(written_aside(folder / name)).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # a full disk may only show here, which must be before any file is replaced
    if DISCRIMINATOR not in files:
        (folder / DISCRIMINATOR).unlink(missing_ok=True)


def save_model(model: Model, folder: Path) -> None:
    write_folder(serialise(model), folder)


class StoredModel:
    """A model's files, each fetched when first needed and checked against config.json."""

    def __init__(self, source: Source) -> None:
        self.source = source
        data = self._read(CONFIG)
        if source.hashes and sha256(data) != source.hashes.get(CONFIG):  # its hashes vouch for the other files
            raise ModelError(f"{CONFIG} of {source.name} does not match the hash in the manifest. Reinstall crdcgan.")
        try:
            table = json.loads(data)
            if not isinstance(table, dict) or table.pop("library", None) != "crdcgan":
                raise ValueError("it does not describe a crdcgan model.")
            if (version := table.pop("format_version", None)) != FORMAT_VERSION:
                raise ValueError(f"it has format {version}, and this release reads {FORMAT_VERSION}. Upgrade crdcgan.")
            self.hashes = table.pop("sha256", None)
            if not isinstance(self.hashes, dict):
                raise ValueError("it lists no file hashes.")
            self.config = from_table(ModelConfig, table)
        except ValueError as error:
            raise ModelError(f"Cannot use {CONFIG} of {source.name}: {error}") from None

    @property
    def has_discriminator(self) -> bool:
        return DISCRIMINATOR in self.hashes

    def _read(self, name: str) -> bytes:
        try:
            return self.source.fetch(name).read_bytes()
        except FileNotFoundError:
            cause = "it is not a crdcgan model" if name == CONFIG else "the copy is incomplete"
            raise ModelError(f"{self.source.name} has no {name}: {cause}.") from None

    def checked(self, name: str) -> bytes:
        data = self._read(name)
        if sha256(data) != self.hashes.get(name):
            raise ModelError(
                f"{name} of {self.source.name} does not match the hash in {CONFIG}: "
                "it is cut short, altered or from another model. Copy or download it again."
            )
        return data

    def card(self) -> str:
        try:
            return self.source.fetch(CARD).read_text(encoding="utf-8", errors="replace")
        except (FileNotFoundError, ModelError):  # a card is optional, also in the cache
            return model_card(self.config)

    def _module(self, name: str, build: Callable[[], Module]) -> Module:
        data = self.checked(name)
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random state
            module = build()
        try:
            module.load_state_dict(safetensors.torch.load(data))
        except (RuntimeError, safetensors.SafetensorError) as error:
            detail = str(error).splitlines()[-1].strip()[:200]
            raise ModelError(f"{name} of {self.source.name} does not fit {CONFIG}: {detail}") from None
        return module.eval()

    def load(self, with_discriminator: bool = False) -> Model:
        if with_discriminator and not self.has_discriminator:
            raise ModelError(f"{self.source.name} has no {DISCRIMINATOR}: it was saved without a discriminator.")
        config, tokenizer = self.config, Tokenizer(tokenizers.Tokenizer.from_buffer(self.checked(TOKENIZER)))
        if tokenizer.backend.get_vocab_size() != config.text.vocabulary_size:
            raise ModelError(f"{TOKENIZER} of {self.source.name} does not fit {CONFIG}: it is another model's.")
        return Model(
            config,
            tokenizer,
            self._module(TEXT_ENCODER, lambda: TextEncoder(config.text)),
            self._module(GENERATORS, lambda: build_generators(config)),
            self._module(DISCRIMINATOR, lambda: Critic(config)) if with_discriminator else None,
            self.card(),
        )
