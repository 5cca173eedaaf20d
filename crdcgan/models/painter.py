"""The compact editor: finds the subject and its parts, chooses their colours from the text, and keeps their shading."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.attention import WordAttention
from crdcgan.models.backbones import imagenet_input
from crdcgan.models.config import GeneratorConfig
from crdcgan.models.editors import Edit, Editor, luminance
from crdcgan.models.layers import LEAK
from crdcgan.models.text import Text

PART_DIM = 6
PART_NOISE = 0.35
SHADE_FLOOR = 0.1  # added to luminance before dividing by it, or a black subject's noise would become texture
LIGHTNESS_NOISE, HUE_NOISE = 0.15, 0.07


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)


def _leaky(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    conv = _conv(inputs, outputs, kernel)
    nn.init.kaiming_normal_(conv.weight, LEAK)
    return nn.Sequential(conv, nn.LeakyReLU(LEAK, inplace=True))


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(maps, like.shape[2:], mode="bilinear")


def _weighted_cells(photos: Tensor, weights: Tensor) -> Tensor:
    """Weighted RGB and the weight itself, in cells of 8 px."""
    return F.avg_pool2d(F.pad(photos, (0, 0, 0, 0, 0, 1), value=1) * (weights + 0.002), 8)


def _spread(cells: Tensor) -> Tensor:
    return F.avg_pool2d(cells, 3, 1, 1) + cells / 4


def _colour(cells: Tensor) -> Tensor:
    return cells[:, :3] / cells[:, 3:]


def _trimmed(mask: Tensor, photos: Tensor) -> Tensor:
    """Drops border pixels that are more like the background beside them than the subject, which would glow."""
    core = (4 * _resized(F.avg_pool2d(F.avg_pool2d(mask, 2), 5, 1, 2, count_include_pad=False), mask) - 3).relu()
    from_subject, from_background = (
        (photos - _resized(_colour(_spread(_weighted_cells(photos, side))), photos)).abs().sum(1, keepdim=True)
        for side in (core + 0.05 * mask, (1 - 4 * mask).relu())
    )
    likeness = (2.5 * (from_background + 0.03) / (from_subject + from_background + 0.05) - 0.6).clamp(0, 1)
    return mask * torch.maximum(likeness, core)


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = _conv(inputs, outputs, 3, outputs // inputs), _conv(outputs, outputs)
        self.downsample = nn.Sequential(*([_conv(inputs, outputs, 1, 2)] if outputs != inputs else []))

    def forward(self, x: Tensor) -> Tensor:
        return (self.conv2(self.conv1(x).relu_()) + self.downsample(x)).relu_()


class ResNetStart(nn.Module):
    """The first five blocks of ResNet-18 with norms folded, named as timm names them. Filled once, never trained."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = _conv(3, 64, 7, 2)
        self.layer1 = nn.Sequential(BasicBlock(64, 64), BasicBlock(64, 64))
        self.layer2 = nn.Sequential(BasicBlock(64, 128), BasicBlock(128, 128))
        self.layer3 = nn.Sequential(BasicBlock(128, 256))
        self.requires_grad_(False)

    def forward(self, photos: Tensor) -> list[Tensor]:
        maps = [self.conv1(imagenet_input(2 * photos.float() - 1, photos.dtype)).relu_()]
        maps.append(self.layer1(F.max_pool2d(maps[0], 3, 2, 1)))
        maps.append(self.layer2(maps[1]))
        return [*maps, self.layer3(maps[2])]


class SubjectFinder(nn.Module):
    """A U-Net on those features. Returns mask logits at half the photo's side and parts at an eighth."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.resnet = ResNetStart()
        widths = (width // 2, width, 2 * width, 3 * width)
        self.lateral = nn.ModuleList(_conv(64 << max(level - 1, 0), own, 1) for level, own in enumerate(widths))
        self.context = nn.ModuleList(_leaky(3 * width, 3 * width) for _ in range(3))
        self.overall = _conv(3 * width, 3 * width, 1)
        self.narrow = nn.ModuleList(_leaky(widths[level + 1], widths[level]) for level in range(3))
        self.refine = nn.ModuleList(_leaky(own, own) for own in widths[:3])
        self.mask, self.coarse_mask, self.parts = (
            _conv(widths[0], 1),
            _conv(widths[2], 1, 1),
            _conv(widths[2], PART_DIM, 1),
        )

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor]:
        maps = [F.group_norm(conv(x), 1) for conv, x in zip(self.lateral, self.resnet(photos), strict=True)]
        x = maps[3]
        for conv in self.context:
            x = x + conv(x + self.overall(x.mean((2, 3), keepdim=True))) / 2
        for level in (2, 1, 0):
            x = maps[level] = self.refine[level](maps[level] + _resized(self.narrow[level](x), maps[level]))
        return self.mask(x) + _resized(self.coarse_mask(maps[2]), x), self.parts(maps[2])


class PaintingEditor(Editor):
    """The colours see only the parts, never the photo's own colours, so real photos and captions can teach them.

    A gate sees both, and decides where the text asks for something that the photo lacks.
    """

    noise_size = 4

    def __init__(self, config: GeneratorConfig, text_dim: int) -> None:
        super().__init__(config)
        inner = 2 * config.width
        self.finder = SubjectFinder(config.width)
        self.enter, self.mix = _leaky(PART_DIM, inner, 1), _leaky(inner, inner, 1)
        self.modulation = nn.Linear(text_dim, 2 * inner)
        self.words = nn.ModuleList(WordAttention(inner, text_dim) for _ in range(2))
        self.colour = nn.Sequential(_leaky(inner, inner, 1), _conv(inner, 3, 1))
        self.compare = _leaky(9, inner, 1)
        self.gate = nn.Sequential(_leaky(2 * inner, inner, 1), _leaky(inner, inner), last := _conv(inner, 1, 1))
        nn.init.zeros_(last.weight)
        nn.init.ones_(last.bias)  # type: ignore[arg-type]

    @torch.no_grad()
    def see(self, photos: Tensor) -> list[Tensor]:
        """The mask, the parts, the subject's local colour and its local luminance."""
        logits, parts = self.finder(photos)
        photos = photos.float().contiguous()
        # Steeper than the probability, and exactly zero on clear background, which is then left untouched.
        mask = _trimmed((2 * _resized(logits.float(), photos).sigmoid() - 0.4).clamp(0, 1), photos)
        weighted = _weighted_cells(photos, mask)
        inside, overall = weighted[:, 3:], weighted.sum((2, 3), keepdim=True)
        parts = parts - ((parts * inside).sum((2, 3), keepdim=True) / overall[:, 3:]).to(parts.dtype)
        # Between the local and the overall luminance, so that a dark wing stays darker without staying black.
        shade = luminance((_colour(_spread(weighted)) + _colour(overall)) / 2)
        return [mask, parts, _colour(weighted), _resized(shade, mask)]

    def paint(self, parts: Tensor, text: Text) -> tuple[Tensor, Tensor, Tensor]:
        """Each place's colour as logits, the features behind it, and the word attention."""
        sentence = F.rms_norm(text.sentence, text.sentence.shape[1:], eps=1e-6)
        scale, shift = self.modulation(sentence).to(parts.dtype)[..., None, None].chunk(2, 1)
        if self.training:  # or the photo's colours could be read from faint traces in the parts
            parts = parts + PART_NOISE * (torch.randn_like(parts) + torch.randn_like(parts[..., :1, :1]))
        x, first = self.words[0](self.enter(parts), text)
        x, second = self.words[1](x + self.mix(x * (1 + scale) + shift), text)
        return self.colour(x).float(), x, (first + second) / 2

    def decide(self, parts: Tensor, current: Tensor, text: Text) -> tuple[Tensor, Tensor, Tensor]:
        """Each place's colour as logits, how much of it to use, and the word attention."""
        logits, features, attention = self.paint(parts, text)
        wanted = logits.sigmoid().detach()
        difference = torch.cat([wanted, current, (wanted - current).abs()], 1).mul(4).sub(1)
        compared = self.compare(difference.to(features.dtype, memory_format=torch.channels_last))
        return logits, self.gate(torch.cat([features, compared], 1)).float().sigmoid(), attention

    def forward(self, seen: list[Tensor], noise: Tensor, text: Text) -> Edit:
        mask, parts, current, shade = seen
        logits, gate, attention = self.decide(parts, current, text)
        shades = (LIGHTNESS_NOISE * noise[:, :1] + HUE_NOISE * noise[:, 1:]).float()[..., None, None]
        gate_and_colour = _resized(torch.cat([gate, (logits + shades).sigmoid()], 1).contiguous(), mask)
        removed = mask * gate_and_colour[:, :1]
        tint = removed * gate_and_colour[:, 1:] / (shade + SHADE_FLOOR)
        acted = attention * gate * F.avg_pool2d(mask, 8)
        return Edit(torch.cat([removed, tint, SHADE_FLOOR * tint], 1), acted)
