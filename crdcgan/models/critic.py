"""Everything that judges pictures during training: the contents of discriminator.safetensors."""

import torch
from torch import nn

from crdcgan.models.backbones import Backbone, InceptionBackbone, ProjectedBackbone
from crdcgan.models.config import DiscriminatorConfig, ModelConfig
from crdcgan.models.discriminators import Discriminator, ProjectedDiscriminator, StagedDiscriminator
from crdcgan.models.layout import LayoutCoder
from crdcgan.models.matcher import GatedMatcher, LinearMatcher
from crdcgan.models.places import Places
from crdcgan.models.text_adaptive import TextAdaptiveDiscriminator


def _discriminator(config: ModelConfig) -> Discriminator:
    if config.generator.architecture in ("painter", "tagan"):
        return TextAdaptiveDiscriminator(config)
    if config.discriminator.architecture == "projected":
        return ProjectedDiscriminator(config.discriminator.width, config.text.feature_dim)
    return StagedDiscriminator(config.discriminator.width, config.text.feature_dim, config.generator.stages)


class Critic(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        text_dim, draws = config.text.feature_dim, not config.generator.edits
        self.projected = config.discriminator.architecture == "projected"
        self.discriminator = _discriminator(config)
        backbone, matcher = (ProjectedBackbone, GatedMatcher) if self.projected else (InceptionBackbone, LinearMatcher)
        self.matcher = matcher(backbone.region_dim, backbone.pooled_dim, text_dim)
        classes = len(config.discriminator.classes)
        self.classifier = nn.Linear(2 * text_dim, classes) if classes and draws else None  # Eq. 9's W and b
        self.places = Places(config.text.vocabulary_size) if config.generator.architecture == "painter" else None
        self.layout = LayoutCoder(config.generator.noise_dim, text_dim) if self.projected and draws else None


def load_backbone(config: DiscriminatorConfig, dtype: torch.dtype) -> Backbone:
    return ProjectedBackbone(dtype) if config.architecture == "projected" else InceptionBackbone(dtype)
