"""Everything that judges pictures during training: the contents of discriminator.safetensors."""

import torch
from torch import nn

from crdcgan.models.backbones import Backbone, InceptionBackbone, ProjectedBackbone
from crdcgan.models.config import DiscriminatorConfig, ModelConfig
from crdcgan.models.discriminators import Discriminator, ProjectedDiscriminator, StagedDiscriminator
from crdcgan.models.layout import LayoutCoder
from crdcgan.models.matcher import GatedMatcher, LinearMatcher


class Critic(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        text_dim, width = config.text.feature_dim, config.discriminator.width
        self.projected = config.discriminator.architecture == "projected"
        self.discriminator: Discriminator
        self.matcher: nn.Module
        if self.projected:
            self.discriminator = ProjectedDiscriminator(width, text_dim)
            self.matcher = GatedMatcher(ProjectedBackbone.region_dim, ProjectedBackbone.pooled_dim, text_dim)
        else:
            self.discriminator = StagedDiscriminator(width, text_dim, config.generator.stages)
            self.matcher = LinearMatcher(InceptionBackbone.region_dim, InceptionBackbone.pooled_dim, text_dim)
        classes = len(config.discriminator.classes)
        self.classifier = nn.Linear(2 * text_dim, classes) if classes else None  # Eq. 9's W and b
        self.layout = LayoutCoder(config.generator.noise_dim, text_dim) if self.projected else None


def load_backbone(config: DiscriminatorConfig, dtype: torch.dtype) -> Backbone:
    return ProjectedBackbone(dtype) if config.architecture == "projected" else InceptionBackbone(dtype)
