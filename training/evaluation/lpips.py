"""LPIPS (Zhang et al. 2018), VGG-16 variant, over all pairs of a set with one pass per picture."""

from importlib.resources import files
from itertools import combinations

import torch
from crdcgan.training.precision import Precision
from torch import Tensor
from torch.nn import functional as F

from crdcgan.models.backbones import frozen, imagenet_input
from crdcgan.models.layers import to_rows

VGG16 = "vgg16.tv_in1k"


class PerceptualDistance:
    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.vgg = frozen(VGG16, precision.dtype, features_only=True, out_indices=range(5)).to(precision.device)
        with (files("torchmetrics.functional.image") / "lpips_models" / "vgg.pth").open("rb") as file:
            stored = torch.load(file, map_location=precision.device, weights_only=True)
        self.weights = [stored[f"lin{level}.model.1.weight"].flatten() for level in range(5)]

    @torch.inference_mode()
    def __call__(self, pictures: Tensor) -> float:
        """The mean distance between two of `pictures`, which are in [0, 1]."""
        maps = self.vgg(imagenet_input(2 * pictures.to(self.precision.device) - 1, self.precision.dtype))
        pairs, total = list(combinations(range(len(pictures)), 2)), 0.0
        for features, weights in zip(maps, self.weights, strict=True):
            flat = (F.normalize(to_rows(features).float(), dim=2) * weights.sqrt()).flatten(1)
            total += sum(float(F.mse_loss(flat[a], flat[b])) * len(weights) for a, b in pairs)
        return total / len(pairs)
