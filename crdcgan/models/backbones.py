"""Frozen, pretrained picture networks. They come from the Hub and are never stored in a model folder."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.extras import require
from crdcgan.hardware import best_device
from crdcgan.models.layers import halved, to_maps, to_rows
from crdcgan.models.views import Jitter, view

DINOV2 = "vit_small_patch14_dinov2.lvd142m"
INCEPTION = "inception_v3.tv_in1k"
RESNET18 = "resnet18.a1_in1k"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def frozen(name: str, dtype: torch.dtype, **options: Any) -> Any:
    """A pretrained timm network, with each batch norm folded into the convolution before it."""
    require("train")
    import timm

    network = timm.create_model(name, pretrained=True, **options).eval()
    for module in list(network.modules()):
        if hasattr(module, "fused_attn"):  # on so few tokens the fused CPU kernel is slower, tenfold going backward
            module.fused_attn = best_device().type == "cuda"  # type: ignore[assignment]
        for (conv_name, conv), (norm_name, norm) in pairwise(list(module.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, getattr(norm, "act", nn.Identity()))  # timm's norm may hold the ReLU
    return network.requires_grad_(False).to(dtype).to(memory_format=torch.channels_last)


def imagenet_statistics(like: Tensor) -> tuple[Tensor, Tensor]:
    """The channels' means and deviations, filled in on the device: a CUDA graph cannot hold a copy from the CPU."""
    values = [torch.full((1, 1), value, device=like.device) for value in (*IMAGENET_MEAN, *IMAGENET_STD)]
    return torch.stack(values[:3]), torch.stack(values[3:])


def imagenet_input(pictures: Tensor, dtype: torch.dtype) -> Tensor:
    """Pictures in [-1, 1] as ImageNet networks expect them."""
    mean, std = imagenet_statistics(pictures)
    return (pictures * (0.5 / std) + (0.5 - mean) / std).to(dtype, memory_format=torch.channels_last)


class Pointwise(nn.Module):
    """A frozen linear layer, times `scale`, as a 1x1 convolution: oneDNN runs that a sixth faster."""

    def __init__(self, linear: nn.Linear, scale: Tensor | None = None) -> None:
        super().__init__()
        scale = torch.ones_like(linear.bias) if scale is None else scale
        self.weight = nn.Parameter((linear.weight * scale[:, None])[..., None, None], requires_grad=False)
        self.bias = nn.Parameter(linear.bias * scale, requires_grad=False)

    def forward(self, rows: Tensor) -> Tensor:
        if rows.is_cuda:
            return F.linear(rows, self.weight.flatten(1), self.bias)
        return to_rows(F.conv2d(to_maps(rows, 1), self.weight, self.bias))


def dinov2(size: int, depth: int, dtype: torch.dtype) -> Any:
    """The first `depth` blocks, for pictures of `size` px."""
    vit = frozen(DINOV2, torch.float32, img_size=size)
    vit.blocks = vit.blocks[:depth]
    for block in vit.blocks:
        block.attn.qkv, block.attn.proj = Pointwise(block.attn.qkv), Pointwise(block.attn.proj, block.ls1.gamma)
        block.mlp.fc1, block.mlp.fc2 = Pointwise(block.mlp.fc1), Pointwise(block.mlp.fc2, block.ls2.gamma)
        block.ls1 = block.ls2 = nn.Identity()
    return vit.to(dtype)


def resnet18(dtype: torch.dtype) -> Any:
    """Gives the maps of its four stages."""
    return frozen(RESNET18, dtype, features_only=True, out_indices=(1, 2, 3, 4))


def tapped(vit: Any, pictures: Tensor, depths: Sequence[int]) -> list[Tensor]:
    """The normalised tokens after the blocks at `depths`, the class token first."""
    embed, taps = vit.patch_embed.proj, []
    # As a matrix product, because the backward pass of a 14x14 convolution is slow.
    squares = F.pixel_unshuffle(imagenet_input(pictures, embed.weight.dtype), 14)
    tokens = vit._pos_embed(F.linear(to_rows(squares), embed.weight.flatten(1), embed.bias))
    for depth, block in enumerate(vit.blocks):
        tokens = block(tokens)
        if depth in depths:
            taps.append(F.layer_norm(tokens, tokens.shape[-1:]).to(squares.dtype))
    return taps


class Description(NamedTuple):
    """What the matcher reads."""

    regions: Tensor  # (batch, positions, features)
    pooled: Tensor  # (batch, features)


class Sight(NamedTuple):
    maps: list[Tensor]  # what the discriminator reads
    description: Description | None  # set when it came with the maps for free

    def rows(self, index: slice) -> "Sight":
        description = self.description and Description(*(part[index] for part in self.description))
        return Sight([own[index] for own in self.maps], description)


class Backbone(nn.Module):
    region_dim: int
    pooled_dim: int

    def describe(self, pictures: Tensor) -> Description:
        raise NotImplementedError

    def stages_of(self, pictures: Tensor, sizes: Sequence[int]) -> list[Tensor]:
        """The pictures at each size that `forward` reads."""
        return [pictures]

    def forward(self, stages: list[Tensor], jitter: Jitter) -> Sight:
        raise NotImplementedError


class ProjectedBackbone(Backbone):
    """DINOv2 sees the whole picture, for shape and meaning; ResNet-18 sees a close-up, for texture."""

    VIEW, GRID, TAPS = 112, 8, (2, 5, 8)
    TOKEN_DIM, COLOUR_DIM = 384, 12
    WHOLE_CHANNELS = (147, 384, 384, 384)  # 7x7 pixel patches, then the taps
    DETAIL_CHANNELS = (64, 128, 256, 512)
    SUMMARY_DIMS = (384, 384, 256, 512)
    region_dim, pooled_dim = TOKEN_DIM + COLOUR_DIM, TOKEN_DIM

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype
        self.vit = dinov2(self.VIEW, self.TAPS[-1] + 1, dtype)
        self.resnet = resnet18(dtype)
        # The last maps are tiny beside their weights, which oneDNN repacks on each call, faster from this layout.
        self.resnet.layer4.to(memory_format=torch.contiguous_format)
        self.resnet.layer4.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())

    def see_whole(self, pictures: Tensor, jitter: Jitter) -> tuple[list[Tensor], Description]:
        whole = view(pictures, jitter.whole, jitter.tone, self.VIEW)
        taps = tapped(self.vit, whole, self.TAPS)
        pixels = 2 * halved(whole)  # doubled to about unit variance, like the tokens
        colours = F.pixel_unshuffle(2 * F.avg_pool2d(whole, 7), 2).to(self.dtype)
        patches = F.pixel_unshuffle(pixels, 7).to(self.dtype, memory_format=torch.channels_last)
        maps = [patches, *(to_maps(tap[:, 1:].contiguous(), self.GRID) for tap in taps)]
        return maps, Description(torch.cat([taps[-1][:, 1:], to_rows(colours)], -1), taps[-1][:, 0])

    def see_detail(self, pictures: Tensor, jitter: Jitter) -> list[Tensor]:
        detail = view(pictures, jitter.detail, jitter.tone, pictures.shape[-1] // 2)
        return list(self.resnet(imagenet_input(detail, self.dtype)))

    @staticmethod
    def pixels(sight: Sight) -> Tensor:
        """The view of the whole picture, at half its size."""
        return F.pixel_shuffle(sight.maps[0].float(), 7) / 2

    @staticmethod
    def summaries(sight: Sight) -> list[Tensor]:
        """Features of the picture as a whole, of SUMMARY_DIMS each."""
        assert sight.description
        means = (x.float().mean((2, 3)) for x in (sight.maps[2], *sight.maps[-2:]))
        return [F.rms_norm(x, x.shape[1:], eps=1e-6) for x in (sight.description.pooled.float(), *means)]

    def describe(self, pictures: Tensor) -> Description:
        return self.see_whole(pictures.float(), Jitter.none(len(pictures), pictures.device))[1]

    def forward(self, stages: list[Tensor], jitter: Jitter) -> Sight:
        pictures = stages[-1].to(torch.float32, memory_format=torch.contiguous_format)
        maps, description = self.see_whole(pictures, jitter)
        return Sight(maps + self.see_detail(pictures, jitter), description)


class InceptionBackbone(Backbone):
    """AttnGAN's: the discriminators read pixels, and only the matcher reads Inception-v3."""

    region_dim, pooled_dim = 768, 2048

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype
        self.inception = frozen(INCEPTION, dtype, features_only=True, out_indices=(3, 4))  # Mixed_6e, Mixed_7c

    def describe(self, pictures: Tensor) -> Description:
        resized = F.interpolate(pictures.float(), size=299, mode="bilinear")
        regions, last = self.inception(resized.to(self.dtype, memory_format=torch.channels_last))
        return Description(to_rows(regions), last.mean((2, 3)))

    def stages_of(self, pictures: Tensor, sizes: Sequence[int]) -> list[Tensor]:
        pictures = pictures.contiguous(memory_format=torch.channels_last)
        return [F.avg_pool2d(pictures, sizes[-1] // size) for size in sizes[:-1]] + [pictures]

    def forward(self, stages: list[Tensor], jitter: Jitter) -> Sight:
        return Sight(stages, None)
