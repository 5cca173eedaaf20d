"""The shapes of the networks, as stored in config.json. Bounds keep a hostile file from exhausting memory."""

from dataclasses import dataclass, field
from typing import Literal

from crdcgan.schema import bounded

STAGES = (64, 128, 256)
MAX_INDEPENDENT_WIDTH = 640  # ten StackGAN++ generators, or twenty of AttnGAN
PIPELINE_OF = {"text-to-image": "CRDCGANPipeline", "editing": "TAGANPipeline"}


@dataclass(frozen=True)
class TextConfig:
    vocabulary_size: int = bounded(2, 2, 200_000)
    embedding_dim: int = bounded(128, 4, 384)
    feature_dim: int = bounded(256, 4, 1024)
    cell: Literal["lstm", "gru"] = "lstm"
    max_tokens: int = bounded(48, 1, 256)

    def __post_init__(self) -> None:
        if self.cell == "lstm" and self.feature_dim % 2:
            raise ValueError("text.feature_dim must be even: each direction of the LSTM gives half.")


@dataclass(frozen=True)
class GeneratorConfig:
    architecture: Literal["compact", "attngan", "stackgan++", "painter", "tagan", "sisgan"] = "compact"
    count: int = bounded(5, 1, 32)  # the paper's K
    size: Literal[64, 128, 256] = 256
    width: int = bounded(32, 2, 128)
    noise_dim: int = bounded(64, 2, 512)
    condition_dim: int = bounded(100, 2, 512)
    residual_blocks: int = bounded(2, 0, 8)
    # Learn subjects facing one way and mirror half the pictures: half as much to learn, and no head at both ends.
    mirror: bool = False
    poses: int = bounded(0, 0, 65_536)  # layouts of photos to draw from; a set with fewer photos gets none

    def __post_init__(self) -> None:
        if self.architecture != "compact" and self.count * self.width > MAX_INDEPENDENT_WIDTH:
            raise ValueError(f"generator.count x generator.width is past the limit of {MAX_INDEPENDENT_WIDTH}.")

    @property
    def edits(self) -> bool:
        return self.architecture in ("painter", "tagan", "sisgan")

    @property
    def stages(self) -> tuple[int, ...]:
        return (self.size,) if self.edits else tuple(stage for stage in STAGES if stage <= self.size)


@dataclass(frozen=True)
class DiscriminatorConfig:
    architecture: Literal["projected", "staged"] = "projected"
    width: int = bounded(96, 4, 192)
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class TrainingRun:
    """One link in the chain of runs that made a model."""

    command: str = ""
    images: int = 0
    minutes: float = 0.0
    hardware: str = ""
    data: str = ""
    terms: str = ""
    fingerprint: str = ""  # of the photos and captions


@dataclass(frozen=True)
class ModelConfig:
    text: TextConfig = field(default_factory=TextConfig)
    generator: GeneratorConfig = field(default_factory=GeneratorConfig)
    discriminator: DiscriminatorConfig = field(default_factory=DiscriminatorConfig)
    storage: Literal["float16", "float32"] = "float16"
    runs: tuple[TrainingRun, ...] = ()

    @property
    def task(self) -> str:
        return "editing" if self.generator.edits else "text-to-image"
