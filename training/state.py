"""Everything that a run needs to go on exactly, and its one checkpoint file."""

import copy
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tokenizers
import torch
from crdcgan.training.inspector import Inspector
from crdcgan.training.layouts import Layouts
from crdcgan.training.losses.moments import MomentMatcher
from crdcgan.training.settings import Settings
from torch import nn

from crdcgan.files import written_aside
from crdcgan.models.backbones import ProjectedBackbone
from crdcgan.models.config import ModelConfig
from crdcgan.models.critic import Critic
from crdcgan.models.model import Model, build_generators
from crdcgan.models.text import TextEncoder
from crdcgan.schema import from_table
from crdcgan.tokenizer import Tokenizer

CHECKPOINT = "checkpoint.pt"
CHECKPOINT_VERSION = 1
PARTS = {"format_version", "settings", "config", "progress", "tokenizer", "networks", "optimisers", "layouts"}


@dataclass
class Progress:
    origin: str = ""  # what --from named
    processes: int = 1
    step: int = 0
    seconds: float = 0.0
    best_score: float = float("inf")


class TrainingState:
    def __init__(
        self, settings: Settings, model: Model, layouts: Layouts | None, progress: Progress, device: torch.device
    ) -> None:
        assert model.critic is not None
        self.settings, self.model, self.critic = settings, model, model.critic
        self.layouts, self.progress = layouts, progress
        self.average = copy.deepcopy(model.generators).requires_grad_(False)
        sizes = ProjectedBackbone.SUMMARY_DIMS if settings.losses.moments else ()
        self.moments = nn.ModuleList(map(MomentMatcher, sizes))
        self.inspector = Inspector(model.config.text.feature_dim) if settings.losses.inspection else None
        self.networks = nn.ModuleDict(
            {
                "text_encoder": model.text_encoder,
                "generators": model.generators,
                "critic": self.critic,
                "average": self.average,
                "moments": self.moments,
                "inspector": self.inspector or nn.Identity(),
            }
        )
        self.networks.to(device).to(memory_format=torch.channels_last).eval()
        judges = nn.ModuleList([self.critic.discriminator, self.networks["inspector"]])
        players, rules = (model.generators.train(), judges.train()), settings.optimiser
        self.trained = [[weight for weight in player.parameters() if weight.requires_grad] for player in players]
        self.optimisers = [torch.optim.Adam(own, betas=(rules.beta1, rules.beta2), fused=True) for own in self.trained]

    def save(self, path: Path) -> None:
        contents = {
            "format_version": CHECKPOINT_VERSION,
            "settings": asdict(self.settings),
            "config": asdict(self.model.config),
            "progress": asdict(self.progress),
            "tokenizer": self.model.tokenizer.backend.to_str(),
            "networks": self.networks.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "layouts": self.layouts and tuple(self.layouts),
        }
        with written_aside(path, durable=True) as aside, aside.open("wb") as file:
            try:
                torch.save(contents, file)
            except RuntimeError as error:  # torch buries a failed write under its own failure to close the archive
                raise OSError(f"Cannot write {path}: {error.__context__ or error}. The last one is whole.") from None

    @classmethod
    def restore(cls, contents: dict[str, Any], device: torch.device) -> "TrainingState":
        config = from_table(ModelConfig, contents["config"])
        tokenizer = Tokenizer(tokenizers.Tokenizer.from_str(contents["tokenizer"]))
        model = Model(config, tokenizer, TextEncoder(config.text), build_generators(config), Critic(config))
        layouts = contents["layouts"] and Layouts(*contents["layouts"])
        state = cls(
            from_table(Settings, contents["settings"]), model, layouts, Progress(**contents["progress"]), device
        )
        state.networks.load_state_dict(contents["networks"])
        for optimiser, saved in zip(state.optimisers, contents["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        return state


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        contents = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
        contents = None
    contents = contents if isinstance(contents, dict) else {}
    if (version := contents.get("format_version", CHECKPOINT_VERSION)) != CHECKPOINT_VERSION:
        raise ValueError(f"{path} has format {version}, and this release reads {CHECKPOINT_VERSION}. Upgrade crdcgan.")
    if contents.keys() != PARTS:
        raise ValueError(f"{path} is damaged or is no crdcgan checkpoint. Start a new run --from its model.")
    return contents
