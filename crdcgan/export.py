"""A model as one ONNX graph, from token ids to pictures."""

import copy
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.extras import require
from crdcgan.files import written_aside
from crdcgan.models.fast import folded
from crdcgan.models.generators import Generators
from crdcgan.models.model import Model
from crdcgan.models.stacked import StackedGenerators
from crdcgan.weights.folder import TOKENIZER

GRAPH = "model.onnx"


class _TokensToPictures(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.config, self.max_tokens = model.config.generator, model.config.text.max_tokens
        self.text_encoder, self.generators = copy.deepcopy(model.text_encoder), folded(model.generators)

    def forward(self, tokens: Tensor, noise: Tensor, index: Tensor, mirror: Tensor) -> Tensor:
        # torch's exporter cannot be relied on to keep an LSTM's length free, so the graph pads it to the limit.
        tokens = F.pad(tokens, (0, self.max_tokens))[:, : self.max_tokens]
        text, member, sizes = self.text_encoder(tokens), index % self.config.count, [self.config.size]
        assert isinstance(self.generators, Generators)
        noise = self.generators.poses(noise)
        if isinstance(self.generators, StackedGenerators):  # a graph cannot route rows, so each member draws them all
            chosen = member[:, None, None, None]
            drawn = [g(noise, text, sizes).pictures[0] * (chosen == k) for k, g in enumerate(self.generators.members)]
            pictures = torch.stack(drawn).sum(0)
        else:
            pictures = self.generators(noise, member, text, sizes).pictures[0]
        pictures = torch.where(mirror[:, None, None, None] & self.config.mirror, pictures.flip(3), pictures)
        return (pictures / 2 + 0.5).clamp(0, 1).permute(0, 2, 3, 1)


def export_onnx(model: Model, folder: Path) -> None:
    """Writes model.onnx and tokenizer.json; docs/pipelines.md lists the graph's inputs."""
    require("export")
    if (folder / GRAPH).exists() or (folder / TOKENIZER).exists():
        raise ValueError(f"{folder} already holds {GRAPH} or {TOKENIZER}. Remove it, or choose another folder.")
    graph = _TokensToPictures(model).eval()
    example = (
        torch.full((2, 5), 2),
        torch.zeros(2, graph.generators.noise_size),
        torch.arange(2),
        torch.ones(2).bool(),
    )
    batch = {0: "batch"}
    folder.mkdir(parents=True, exist_ok=True)
    # The exporter warns of its own internals, which a user cannot act on.
    with written_aside(folder / GRAPH) as aside, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            graph,
            example,
            aside,
            input_names=["tokens", "noise", "index", "mirror"],
            output_names=["pictures"],
            dynamic_shapes=(batch | {1: "tokens"}, batch, batch, batch),
            external_data=False,
            verbose=False,
        )
        (folder / TOKENIZER).write_text(model.tokenizer.backend.to_str(), encoding="utf-8")
