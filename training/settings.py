"""Every setting of a run. The defaults here are the `compact` preset; other presets list their differences."""

from dataclasses import dataclass, field
from typing import Literal

from crdcgan.models.config import DiscriminatorConfig, GeneratorConfig, TextConfig
from crdcgan.schema import bounded

DRAWING_LOSSES = (
    "relativistic",
    "diversity",
    "category",
    "colour_consistency",
    "stage_agreement",
    "anchor",
    "moments",
    "inspection",
)
EDITING_LOSSES = ("text_adaptive", "reconstruction", "restraint", "paint", "exercise")


@dataclass(frozen=True)
class DataSettings:
    held_out: int = bounded(300, 0, 100_000)  # photos kept for choosing checkpoints; at most 5% of the set
    rewritten_captions: float = bounded(0.35, 0, 1)
    crop_margin: float = bounded(0.0, 0, 1)  # photos are this much larger than the pictures, and cropped at random
    flip: bool = True


@dataclass(frozen=True)
class MatcherSettings:
    steps: int = bounded(2500, 0, 10_000_000)
    max_epochs: int = bounded(60, 1, 10_000)  # ends the fit sooner on a small set
    batch: int = bounded(48, 2, 4096)
    learning_rate: float = bounded(2e-3, 0, 1)
    word_vectors: str = "sentence-transformers/all-MiniLM-L6-v2"  # "" starts from random vectors


@dataclass(frozen=True)
class SketchSettings:
    """The supervised start, on data that is new to the model, of the compact editor and of the anchored generators."""

    steps: int = bounded(1300, 0, 10_000_000)
    max_epochs: int = bounded(40, 1, 10_000)
    batch: int = bounded(32, 4, 4096)
    learning_rate: float = bounded(2e-3, 0, 1)


@dataclass(frozen=True)
class TeacherSettings:
    """An editor for the same kind of subject, which marks pictures drawn for made-up colour prompts."""

    editor: str = ""  # a name, folder or Hub id; "" trains without
    parts: tuple[str, ...] = ()
    pictures: int = bounded(3, 1, 256)  # extra ones in each step


@dataclass(frozen=True)
class BatchSettings:
    photos: int = bounded(12, 2, 4096)
    captions: int = bounded(12, 2, 4096)  # of those photos, how many have their caption drawn
    pictures: int = bounded(2, 1, 32)  # per caption
    same_generator: float = bounded(0.75, 0, 1)  # chance that one generator draws all of a caption's pictures
    accumulation: int = bounded(1, 1, 1024)


@dataclass(frozen=True)
class LossSettings:
    conditional: float = bounded(1.0, 0, 1e4)
    relativistic: float = bounded(1.0, 0, 1e4)
    matching: float = bounded(0.15, 0, 1e4)
    diversity: float = bounded(1.0, 0, 1e4)
    category: float = bounded(0.05, 0, 1e4)
    kl: float = bounded(0.0, 0, 1e4)
    colour_consistency: float = bounded(0.0, 0, 1e4)
    stage_agreement: float = bounded(3.0, 0, 1e4)
    anchor: float = bounded(8.0, 0, 1e4)
    anchor_colour: float = bounded(20.0, 0, 1e4)
    moments: float = bounded(50.0, 0, 1e4)
    inspection: float = bounded(0.0, 0, 1e4)  # a second discriminator at full size, meant for a GPU
    taught_colour: float = bounded(4.0, 0, 1e4)  # this and the next three need a teacher
    taught_attention: float = bounded(0.4, 0, 1e4)
    taught_background: float = bounded(5.0, 0, 1e4)
    taught_realism: float = bounded(1.0, 0, 1e4)
    text_adaptive: float = bounded(0.0, 0, 1e4)  # this and the next four are the editors'
    reconstruction: float = bounded(0.0, 0, 1e4)
    restraint: float = bounded(0.0, 0, 1e4)
    paint: float = bounded(0.0, 0, 1e4)
    exercise: float = bounded(0.0, 0, 1e4)
    mismatched_share: float = bounded(0.2, 0, 1)
    interpolated_sentences: float = bounded(0.0, 0, 1)  # share of captions blended with another
    match_every_stage: bool = False
    diversity_between: Literal["features", "pixels"] = "features"
    diversity_partner: Literal["nearest", "farthest"] = "nearest"
    diversity_target: float = bounded(0.85, 0, 10)  # of the distance between photos; 0 uses MSGAN's reciprocal


@dataclass(frozen=True)
class OptimiserSettings:
    generator_rate: float = bounded(7e-4, 0, 1)
    discriminator_rate: float = bounded(8e-4, 0, 1)
    beta1: float = bounded(0.0, 0, 0.9999)
    beta2: float = bounded(0.99, 0, 0.99999)
    warmup_steps: int = bounded(30, 0, 1e9)
    halving_steps: int = bounded(5000, 0, 1e9)  # the rates halve over this many steps, down to a tenth; 0 keeps them
    average: float = bounded(0.998, 0, 0.99999)
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    cuda_graph: bool = False  # replays the compact generators' steps on a GPU
    compile: bool = False  # with cuda_graph, also compiles those steps


@dataclass(frozen=True)
class SiftingSettings:
    """Applies to saved models; training goes on with every pose."""

    kept: float = bounded(1.0, 0.01, 1)  # share of the poses; below 1, each save draws them all to find the best
    captions: int = bounded(2, 1, 64)  # drawn in each pose


@dataclass(frozen=True)
class ReportSettings:
    log_every: int = bounded(25, 1, 1e9)
    save_every: int = bounded(500, 1, 1e9)
    keep_models: bool = False  # each save's model stays, as model-STEP, for --average
    score_every: int = bounded(1500, 0, 1e9)  # 0 never scores, and keeps no best model
    calibration_batches: int = bounded(12, 1, 10_000)  # for the averaged weights' batch norm statistics
    data_name: str = ""  # for the model card
    data_terms: str = ""


@dataclass(frozen=True)
class Settings:
    seed: int = bounded(0, 0, 2**63)
    text: TextConfig = field(default_factory=TextConfig)
    generator: GeneratorConfig = field(default_factory=lambda: GeneratorConfig(mirror=True, poses=2048))
    discriminator: DiscriminatorConfig = field(default_factory=DiscriminatorConfig)
    data: DataSettings = field(default_factory=DataSettings)
    matcher: MatcherSettings = field(default_factory=MatcherSettings)
    sketch: SketchSettings = field(default_factory=SketchSettings)
    teacher: TeacherSettings = field(default_factory=TeacherSettings)
    batch: BatchSettings = field(default_factory=BatchSettings)
    losses: LossSettings = field(default_factory=LossSettings)
    optimiser: OptimiserSettings = field(default_factory=OptimiserSettings)
    sifting: SiftingSettings = field(default_factory=SiftingSettings)
    report: ReportSettings = field(default_factory=ReportSettings)

    def __post_init__(self) -> None:
        compact, projected = self.generator.architecture == "compact", self.discriminator.architecture == "projected"
        unused = DRAWING_LOSSES if self.generator.edits else EDITING_LOSSES
        if wrong := [name for name in unused if getattr(self.losses, name)]:
            raise ValueError(f"losses.{wrong[0]} does not apply to the {self.generator.architecture} architecture.")
        for broken, cause in (
            (self.generator.architecture == "sisgan" and projected, "sisgan needs the staged discriminator"),
            (self.generator.architecture == "tagan" and self.generator.size < 128, "tagan needs 128 px or more"),
            (self.generator.edits and self.generator.mirror, "generator.mirror does not apply to editors"),
            (self.batch.captions > self.batch.photos, "batch.captions cannot exceed batch.photos"),
            (self.losses.diversity and self.batch.pictures < 2, "losses.diversity needs batch.pictures of 2 or more"),
            (
                self.losses.kl and compact,
                "losses.kl needs conditioning augmentation, which the compact generator lacks",
            ),
            (self.losses.anchor and not (projected and compact), "losses.anchor needs the compact model's networks"),
            (
                self.losses.anchor and self.data.flip and not self.generator.mirror,
                "losses.anchor cannot follow random flips: set generator.mirror or unset data.flip",
            ),
            (
                self.sifting.kept < 1 and not (self.losses.anchor and self.generator.poses),
                "sifting.kept needs poses, which need losses.anchor and generator.poses",
            ),
            (self.losses.moments and not projected, "losses.moments needs the projected discriminator"),
            (self.teacher.editor and self.generator.edits, "teacher.editor does not apply to editors"),
            (self.generator.mirror and not projected, "generator.mirror needs the projected discriminator"),
            (self.generator.mirror and not self.data.flip, "generator.mirror flips photos, which data.flip forbids"),
        ):
            if broken:
                raise ValueError(f"{cause}.")
