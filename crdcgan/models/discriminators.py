"""The one discriminator that all K generators face, on frozen features or, as in the paper, on pixels."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from crdcgan.models.backbones import ProjectedBackbone
from crdcgan.models.layers import LEAK, ConvNorm, to_rows


class Discriminator(nn.Module):
    """`forward` reads the maps once; the result is then judged alone and under any number of sentences."""

    def plain_logits(self, hidden: list[Tensor]) -> list[Tensor]:
        """One (batch, n) tensor per head that ignores the caption."""
        return []

    def conditional_logits(self, hidden: list[Tensor], sentence: Tensor) -> list[Tensor]:
        """One (batch, n) tensor per head that reads the caption."""
        raise NotImplementedError


def normed_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.GroupNorm(1, outputs), nn.LeakyReLU(LEAK, inplace=True))


class RandomMixing(nn.Module):
    """Projected GAN's fixed random mixing across channels and scales: heads cannot ignore part of the features."""

    def __init__(self, channels: tuple[int, ...], outputs: tuple[int, ...]) -> None:
        super().__init__()
        self.across = nn.ModuleList(nn.Conv2d(*pair, 1, bias=False) for pair in zip(channels, outputs, strict=True))
        self.down = nn.ModuleList(nn.Conv2d(deep, shallow, 1, bias=False) for shallow, deep in pairwise(outputs))
        for weight in self.parameters():
            nn.init.kaiming_normal_(weight, nonlinearity="linear").requires_grad_(False)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        mixed = [F.group_norm(conv(x), 1) for conv, x in zip(self.across, maps, strict=True)]
        for level in reversed(range(len(self.down))):
            deeper = self.down[level](mixed[level + 1])
            mixed[level] = mixed[level] + F.interpolate(deeper, size=mixed[level].shape[2:])
        return mixed


def _mixed_channels(width: int) -> tuple[int, ...]:
    return 2 * width // 3, width, 4 * width // 3, 2 * width


def resnet_mixing(width: int) -> RandomMixing:
    return RandomMixing(ProjectedBackbone.DETAIL_CHANNELS, _mixed_channels(width))


def resnet_heads(width: int) -> nn.ModuleList:
    """One for each of `resnet_mixing`'s maps."""
    mixed = _mixed_channels(width)
    return nn.ModuleList(
        [
            nn.Sequential(normed_conv(mixed[0], mixed[0], 3, 2), normed_conv(mixed[0], width, 3, 2)),
            nn.Sequential(normed_conv(mixed[1], width, 3, 2), normed_conv(width, width, 3, 2)),
            nn.Sequential(normed_conv(mixed[2], width, 3, 2), normed_conv(width, width, 1)),
            nn.Sequential(normed_conv(mixed[3], width, 1), normed_conv(width, width, 3)),
        ]
    )


class Verdict(nn.Module):
    """Per-position logits: a plain term plus the projection of the features on the sentence."""

    def __init__(self, width: int, text_dim: int) -> None:
        super().__init__()
        self.plain = spectral_norm(nn.Linear(width, 1))
        self.sentence = spectral_norm(nn.Linear(text_dim, width, bias=False))

    def forward(self, rows: Tensor, sentence: Tensor) -> Tensor:
        direction = self.plain.weight + self.sentence(sentence)
        return (rows @ direction[..., None])[..., 0].float() + self.plain.bias


class ProjectingDiscriminator(Discriminator):
    """Judges each head's rows with a `Verdict` of its own."""

    verdicts: nn.ModuleList

    def conditional_logits(self, hidden: list[Tensor], sentence: Tensor) -> list[Tensor]:
        sentence = F.normalize(sentence, dim=1)
        return [verdict(rows, sentence) for verdict, rows in zip(self.verdicts, hidden, strict=True)]


class ProjectedDiscriminator(ProjectingDiscriminator):
    """Small heads on the frozen backbones: local ones on every map, and one that sees the whole picture."""

    def __init__(self, width: int, text_dim: int) -> None:
        super().__init__()
        narrow = 2 * width // 3
        self.mixing = resnet_mixing(width)
        self.whole = nn.ModuleList(
            nn.Sequential(normed_conv(channels, width, 1), normed_conv(width, width, 3))
            for channels in ProjectedBackbone.WHOLE_CHANNELS
        )
        self.detail = resnet_heads(width)
        self.overall = nn.Sequential(
            normed_conv(2 * width, narrow, 3, 2),
            nn.Conv2d(narrow, width, 4, bias=False),
            nn.GroupNorm(1, width),
            nn.LeakyReLU(LEAK),
        )
        self.verdicts = nn.ModuleList(Verdict(width, text_dim) for _ in range(len(self.whole) + len(self.detail) + 1))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        split = len(self.whole)
        whole = [head(x) for head, x in zip(self.whole, maps[:split], strict=True)]
        detail = [head(x) for head, x in zip(self.detail, self.mixing(maps[split:]), strict=True)]
        return [to_rows(x) for x in (*whole, *detail, self.overall(torch.cat(whole[-2:], 1)))]


def leaky(inputs: int, outputs: int, *, down: bool = False) -> nn.Sequential:
    return nn.Sequential(ConvNorm(inputs, outputs, down=down), nn.LeakyReLU(LEAK, inplace=True))


class StagedDiscriminator(Discriminator):
    """AttnGAN's and StackGAN++'s: one network per stage, down to 8 x width channels at 4x4."""

    def __init__(self, width: int, text_dim: int, stages: tuple[int, ...]) -> None:
        super().__init__()
        self.trunks = nn.ModuleList(self._trunk(width, size) for size in stages)
        self.plain = nn.ModuleList(nn.Conv2d(8 * width, 1, 4) for _ in stages)
        self.conditional = nn.ModuleList(
            nn.Sequential(leaky(8 * width + text_dim, 8 * width), nn.Conv2d(8 * width, 1, 4)) for _ in stages
        )

    @staticmethod
    def _trunk(width: int, size: int) -> nn.Sequential:
        channels = [width << level for level in range(size.bit_length() - 3)]
        return nn.Sequential(
            nn.Conv2d(3, width, 4, 2, 1, bias=False),
            nn.LeakyReLU(LEAK, inplace=True),
            *(leaky(inputs, outputs, down=True) for inputs, outputs in pairwise(channels)),
            *(leaky(inputs, outputs) for inputs, outputs in pairwise(reversed(channels[3:]))),
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [trunk(pictures) for trunk, pictures in zip(self.trunks, maps, strict=True)]

    def plain_logits(self, hidden: list[Tensor]) -> list[Tensor]:
        return [head(x).flatten(1).float() for head, x in zip(self.plain, hidden, strict=True)]

    def conditional_logits(self, hidden: list[Tensor], sentence: Tensor) -> list[Tensor]:
        tiled = sentence.to(hidden[0].dtype)[..., None, None].expand(-1, -1, 4, 4)
        joined = (torch.cat([x, tiled], 1).contiguous(memory_format=torch.channels_last) for x in hidden)
        return [head(x).flatten(1).float() for head, x in zip(self.conditional, joined, strict=True)]
