"""The frozen networks that measure pictures. Each takes (batch, 3, height, width) in [0, 1]."""

import hashlib
import io
import pickle
from pathlib import Path

import torch
from crdcgan.training.precision import Precision
from torch import Tensor
from torch.nn import functional as F
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from crdcgan.models.backbones import DINOV2, INCEPTION, frozen, imagenet_statistics

RESNET50 = "resnet50.a1_in1k"
INCEPTION_2015 = "inception-2015-12-05"


class FeatureNetwork:
    """Pooled features. Inception is fed as DM-GAN, DF-GAN and GALIP feed it; the others as they were trained."""

    def __init__(self, name: str, precision: Precision) -> None:
        self.name, self.precision = name, precision
        self.identity: object = (name, precision.dtype)
        options = {"img_size": 224} if name == DINOV2 else {}
        self.network = frozen(name, precision.dtype, **options).to(precision.device)

    @torch.no_grad()
    def __call__(self, pictures: Tensor) -> Tensor:
        pictures = pictures.to(self.precision.device)
        mean, std = imagenet_statistics(pictures)
        if self.name == INCEPTION:
            inputs = 2 * std * F.interpolate(pictures, 299, mode="bilinear", align_corners=True) + 2 * mean - 1
        else:
            inputs = (F.interpolate(pictures, 224, mode="bicubic", antialias=True).clamp(0, 1) - mean) / std
        maps = self.network.forward_features(inputs.to(self.precision.dtype, memory_format=torch.channels_last)).float()
        return (maps[:, 0] if self.name == DINOV2 else maps.mean((2, 3))).cpu().clone()

    @torch.no_grad()
    def logits(self, features: Tensor) -> Tensor:
        return self.network.get_classifier()(features.to(self.precision.device, self.precision.dtype)).float().cpu()


class Inception2015(FeatureNetwork):
    """The TensorFlow network of the first FID code, from torch-fidelity's weights file. It runs in float32."""

    def __init__(self, weights: Path, device: torch.device) -> None:
        self.name, self.precision = INCEPTION_2015, Precision(device, torch.float32)
        self.identity = hashlib.sha256(weights.read_bytes()).hexdigest()
        try:
            # torch-fidelity would run any code in the file, so it gets a copy of the tensors alone.
            torch.save(torch.load(weights, map_location="cpu", weights_only=True), tensors := io.BytesIO())
            self.network = FeatureExtractorInceptionV3(self.name, ["2048"], io.BytesIO(tensors.getvalue())).to(device)
        except (RuntimeError, TypeError, EOFError, pickle.UnpicklingError):
            raise ValueError(f"{weights} is not torch-fidelity's weights-inception-2015-12-05 file.") from None

    def __call__(self, pictures: Tensor) -> Tensor:
        return self.network(pictures.to(self.precision.device).mul(255).round().to(torch.uint8))[0].cpu()
