"""What both pipelines share: loading, saving, devices and reading prompts."""

from os import PathLike
from pathlib import Path
from typing import ClassVar, Self

import torch
from PIL import Image
from torch import Tensor

from crdcgan.figures import WordMaps
from crdcgan.hardware import best_device, best_dtype, checked_device, checked_dtype, spare_page_faults
from crdcgan.models.config import PIPELINE_OF, ModelConfig
from crdcgan.models.fast import fast_form
from crdcgan.models.model import Model
from crdcgan.models.text import Text
from crdcgan.weights.errors import ModelError
from crdcgan.weights.folder import DISCRIMINATOR, StoredModel, serialise, write_folder
from crdcgan.weights.sources import locate


class Pipeline:
    task: ClassVar[str]
    default_model: ClassVar[str]
    _device: torch.device
    _dtype: torch.dtype

    def __init__(
        self, model: Model, device: str | torch.device | None = None, dtype: str | torch.dtype | None = None
    ) -> None:
        """`model` is left as it is. Pictures come from a fast copy of it, which `to` makes anew."""
        self.model, self.name = model, "unsaved"
        self._stored: StoredModel | None = None
        self._chosen_dtype: torch.dtype | None = None
        spare_page_faults()
        self.to(best_device() if device is None else device, dtype)

    @classmethod
    def from_pretrained(
        cls,
        name: str | PathLike[str] | None = None,
        *,
        revision: str | None = None,
        cache_dir: str | PathLike[str] | None = None,
        token: str | bool | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        with_discriminator: bool = False,
    ) -> Self:
        """Loads a model by its name in `crdcgan models`, its folder or its Hugging Face Hub id.

        Without `device` and `dtype`, the fastest that this machine supports are used.
        """
        stored = StoredModel(
            locate(
                cls.default_model if name is None else name,
                revision=revision,
                cache_dir=cache_dir,
                token=token,
                local_files_only=local_files_only,
                force_download=force_download,
            )
        )
        if (task := stored.config.task) != cls.task:
            raise ModelError(f"config.json of {stored.source.name} is for {task}: load it with {PIPELINE_OF[task]}.")
        pipeline = cls(stored.load(with_discriminator), device, dtype)
        pipeline._stored, pipeline.name = stored, stored.source.public_name
        return pipeline

    @property
    def config(self) -> ModelConfig:
        return self.model.config

    @property
    def device(self) -> torch.device:
        return self._device

    @property
    def dtype(self) -> torch.dtype:
        return self._dtype

    def to(
        self, device: str | torch.device | torch.dtype | None = None, dtype: str | torch.dtype | None = None
    ) -> Self:
        """Moves the pipeline in place, as in diffusers. Until a dtype is named, each device gets its fastest."""
        if isinstance(device, torch.dtype):
            device, dtype = None, device
        target = self._device if device is None else checked_device(device)
        chosen = self._chosen_dtype if dtype is None else checked_dtype(dtype)
        network = fast_form(self.model.generators, target, chosen or best_dtype(target))
        # A caption is too small a job for an accelerator or for half precision.
        self._text_encoder = fast_form(self.model.text_encoder, torch.device("cpu"), torch.float32)
        self._device, self._dtype, self._chosen_dtype = target, chosen or best_dtype(target), chosen
        self._use(network)
        return self

    def _files(self) -> dict[str, bytes]:
        stored = self._stored
        left_behind = stored and stored.has_discriminator and self.model.critic is None
        return serialise(self.model, stored.checked(DISCRIMINATOR) if stored and left_behind else None)

    def save_pretrained(self, folder: str | PathLike[str]) -> None:
        """Writes a model folder, with the discriminator if the source had one. A failure leaves the old one whole."""
        write_folder(self._files(), Path(folder))

    def push_to_hub(self, repository: str, *, private: bool = True, token: str | bool | None = None) -> str:
        """Uploads the model and its card, and returns the commit's address. `private` applies to a new repository."""
        from crdcgan.weights.hub import push

        return push(self._files(), repository, private, token)

    def _use(self, network: torch.nn.Module) -> None:
        """Receives the fast form of the model's generators whenever the device or dtype changes."""
        raise NotImplementedError

    def _read(self, prompts: list[str]) -> list[Text]:
        """Encoded one at a time, so that no other prompt can touch a prompt's features."""
        texts = []
        for prompt in prompts:
            ids = self.model.tokenizer.encode_prompt(prompt, self.config.text.max_tokens)
            texts.append(self._text_encoder(torch.tensor([ids])))
        return texts

    def _word_maps(self, image: Image.Image, prompt: str, weights: Tensor) -> WordMaps:
        """Sums (tokens, height, width) weights over the pieces of each word."""
        words = self.model.tokenizer.read(prompt, self.config.text.max_tokens).words
        pieces = [count for _, count in words]
        maps = torch.stack([own.sum(0) for own in weights[: sum(pieces)].float().split(pieces)])
        return WordMaps(image, [word for word, _ in words], maps.cpu().numpy())
