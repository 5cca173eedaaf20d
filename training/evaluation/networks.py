"""The frozen networks that measure pictures. Each takes (batch, 3, height, width) in [0, 1]."""

import torch
from crdcgan.training.precision import Precision
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.backbones import DINOV2, IMAGENET_MEAN, IMAGENET_STD, INCEPTION, frozen

RESNET50 = "resnet50.a1_in1k"


class FeatureNetwork:
    """Pooled features. Inception is fed as DM-GAN, DF-GAN and GALIP feed it; the others as they were trained."""

    def __init__(self, name: str, precision: Precision) -> None:
        self.name, self.precision = name, precision
        self.identity = (name, precision.dtype)
        options = {"img_size": 224} if name == DINOV2 else {}
        self.network = frozen(name, precision.dtype, **options).to(precision.device)

    @torch.no_grad()
    def __call__(self, pictures: Tensor) -> Tensor:
        pictures = pictures.to(self.precision.device)
        mean, std = IMAGENET_MEAN.to(pictures.device), IMAGENET_STD.to(pictures.device)
        if self.name == INCEPTION:
            inputs = 2 * std * F.interpolate(pictures, 299, mode="bilinear", align_corners=True) + 2 * mean - 1
        else:
            inputs = (F.interpolate(pictures, 224, mode="bicubic", antialias=True).clamp(0, 1) - mean) / std
        maps = self.network.forward_features(inputs.to(self.precision.dtype, memory_format=torch.channels_last)).float()
        return (maps[:, 0] if self.name == DINOV2 else maps.mean((2, 3))).cpu().clone()

    @torch.no_grad()
    def logits(self, features: Tensor) -> Tensor:
        return self.network.get_classifier()(features.to(self.precision.device, self.precision.dtype)).float().cpu()
