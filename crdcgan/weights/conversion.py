"""AttnGAN's released files as a model."""

import pickle
import re
from pathlib import Path

import torch
from torch import Tensor, nn

from crdcgan.models.config import STAGES, DiscriminatorConfig, GeneratorConfig, ModelConfig, TextConfig
from crdcgan.models.model import Model, build_generators
from crdcgan.models.text import TextEncoder
from crdcgan.pickles import load_data_pickle
from crdcgan.tokenizer import PAD_TOKEN, UNKNOWN_TOKEN, Tokenizer
from crdcgan.weights.card import model_card
from crdcgan.weights.errors import ModelError

# Their names to ours, applied in order. Stages and blocks are numbered from 1 or 2 there, and from 0 here.
_GENERATOR_NAMES = {
    r"^ca_net\.fc": "condition.0",
    r"^h_net1\.fc": "layout",
    **{rf"^h_net1\.upsample{block + 1}": f"first.{block}.UP" for block in range(4)},
    **{rf"^h_net{stage + 2}": f"later.{stage}" for stage in range(2)},
    **{rf"^img_net{stage + 1}\.img\.0": f"heads.{stage}" for stage in range(3)},
    r"att\.conv_context": "words.project",
    r"upsample": "up.UP",
    r"UP\.1": "0.conv",
    r"UP\.2": "0.norm",
    r"block\.0": "0.0.conv",
    r"block\.1": "0.0.norm",
    r"block\.3": "1.conv",
    r"block\.4": "1.norm",
    r"^": "members.0.",
}
_TEXT_NAMES = {r"^encoder": "embedding", r"^rnn\.(.*)_reverse": r"leftward.\1", r"^rnn": "rightward"}


def _tensors(path: Path, names: dict[str, str], needed: list[str], kind: str) -> dict[str, Tensor]:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError):
        raise ModelError(f"{path} is damaged, or holds more than tensors and so is not opened.") from None
    tensors = {}
    for key, tensor in stored.items() if isinstance(stored, dict) else ():
        key = str(key).removeprefix("module.")  # DataParallel's
        for pattern, replacement in names.items():
            key = re.sub(pattern, replacement, key)
        tensors[key] = tensor
    if not all(isinstance(tensors.get(key), Tensor) for key in needed):
        raise ModelError(f"{path} is not an AttnGAN {kind}: it lacks that network's tensors.")
    return tensors


def _fill(network: nn.Module, tensors: dict[str, Tensor], path: Path) -> None:
    counters = {key: value for key, value in network.state_dict().items() if key.endswith("num_batches_tracked")}
    try:
        network.eval().load_state_dict(counters | tensors)  # torch 0.4 had no such counters
    except RuntimeError as error:
        raise ModelError(f"{path} does not fit the other files: {str(error).splitlines()[-1].strip()[:200]}") from None


def convert_attngan(generator: Path, text_encoder: Path, captions: Path) -> Model:
    condition, layout = "members.0.condition.0.weight", "members.0.layout.0.weight"
    drawing = _tensors(generator, _GENERATOR_NAMES, [condition, layout, "members.0.heads.0.weight"], "generator")
    reading = _tensors(text_encoder, _TEXT_NAMES, ["embedding.weight", "rightward.weight_hh_l0"], "text encoder")
    try:
        word_of = load_data_pickle(captions)[2]
        words = [str(word_of[index]) for index in range(1, len(word_of))]
    except (TypeError, KeyError, IndexError):
        raise ModelError(f"{captions} is not AttnGAN's captions.pickle: it holds no table of words.") from None
    vectors = reading["embedding.weight"]
    if len(vectors) != len(words) + 1:
        raise ModelError(
            f"{captions} has {len(words) + 1} words and {text_encoder} has {len(vectors)}: not one model's."
        )
    reading["embedding.weight"] = torch.cat([vectors, torch.zeros_like(vectors[:1])])  # for the unknown token
    drawing = {key: tensor.flatten(1) if "words.project" in key else tensor for key, tensor in drawing.items()}

    condition_dim, width = len(drawing[condition]) // 4, len(drawing[layout]) // 512
    config = ModelConfig(
        TextConfig(len(words) + 2, vectors.shape[1], 2 * reading["rightward.weight_hh_l0"].shape[1]),
        GeneratorConfig(
            architecture="attngan",
            count=1,
            size=STAGES[sum(".heads." in key for key in drawing) - 1],  # type: ignore[arg-type]
            width=width,
            noise_dim=drawing[layout].shape[1] - condition_dim,
            condition_dim=condition_dim,
            residual_blocks=sum(bool(re.search(r"later\.0\.residual\.\d+\.1\.conv", key)) for key in drawing),
        ),
        DiscriminatorConfig("staged", 2 * width),
        storage="float32",
    )
    tokenizer = Tokenizer.from_vocabulary([PAD_TOKEN, *words, UNKNOWN_TOKEN])
    model = Model(config, tokenizer, TextEncoder(config.text), build_generators(config), card=model_card(config))
    _fill(model.text_encoder, reading, text_encoder)
    _fill(model.generators, drawing, generator)
    return model
