"""A whole model in memory: what a model folder holds."""

from dataclasses import dataclass

from crdcgan.models.compact import CompactGenerators
from crdcgan.models.config import ModelConfig
from crdcgan.models.critic import Critic
from crdcgan.models.generators import Generators
from crdcgan.models.stacked import StackedGenerators
from crdcgan.models.text import TextEncoder
from crdcgan.tokenizer import Tokenizer


@dataclass
class Model:
    config: ModelConfig
    tokenizer: Tokenizer
    text_encoder: TextEncoder
    generators: Generators
    critic: Critic | None = None
    card: str = ""


def build_generators(config: ModelConfig) -> Generators:
    kind = CompactGenerators if config.generator.architecture == "compact" else StackedGenerators
    return kind(config.generator, config.text.feature_dim)
