"""A whole model in memory: what a model folder holds."""

from collections.abc import Callable
from dataclasses import dataclass

from crdcgan.models.compact import CompactGenerators
from crdcgan.models.config import GeneratorConfig, ModelConfig
from crdcgan.models.critic import Critic
from crdcgan.models.editors import Editor
from crdcgan.models.generators import Generators
from crdcgan.models.painter import PaintingEditor
from crdcgan.models.stacked import StackedGenerators
from crdcgan.models.tagan import RedrawingEditor
from crdcgan.models.text import TextEncoder
from crdcgan.tokenizer import Tokenizer

ARCHITECTURES: dict[str, Callable[[GeneratorConfig, int], Generators | Editor]] = {
    "compact": CompactGenerators,
    "attngan": StackedGenerators,
    "stackgan++": StackedGenerators,
    "painter": PaintingEditor,
    "tagan": RedrawingEditor,
    "sisgan": RedrawingEditor,
}


@dataclass
class Model:
    config: ModelConfig
    tokenizer: Tokenizer
    text_encoder: TextEncoder
    generators: Generators | Editor
    critic: Critic | None = None
    card: str = ""


def build_generators(config: ModelConfig) -> Generators | Editor:
    return ARCHITECTURES[config.generator.architecture](config.generator, config.text.feature_dim)
