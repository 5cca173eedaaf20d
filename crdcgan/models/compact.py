"""K generators that share every weight but one identity vector each, so they draw in one batched pass."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.attention import SelfAttention, WordAttention
from crdcgan.models.config import GeneratorConfig
from crdcgan.models.generators import Drawing, Generators
from crdcgan.models.layers import LEAK, ConvNorm, to_maps
from crdcgan.models.text import Text

WIDTHS = {4: 8, 8: 8, 16: 6, 32: 4, 64: 2, 128: 1}  # channels at each side, in units of the config's width
WORD_SIDES = (16, 32)
GRAIN_SIDES = (32, 64)
IDENTITY_DIM = 32


class StyledBlock(nn.Module):
    """Doubles the side. The style scales and shifts both convolutions; grain adds per-pixel noise between them."""

    def __init__(self, inputs: int, outputs: int, style_dim: int, grainy: bool) -> None:
        super().__init__()
        self.up = ConvNorm(inputs, outputs, up=True)
        self.refine = ConvNorm(outputs, outputs)
        self.modulation = nn.Linear(style_dim, 4 * outputs)
        self.grain = nn.Parameter(0.05 * torch.randn(outputs, 1, 1)) if grainy else None
        with torch.no_grad():
            self.modulation.weight.mul_(0.5)
            self.modulation.bias.copy_(torch.tensor([1.0, 0.0, 0.5, 0.0]).repeat_interleave(outputs))

    def forward(self, x: Tensor, style: Tensor, grain: Tensor | None) -> Tensor:
        scale, shift, refine_scale, refine_shift = self.modulation(style).to(x.dtype)[..., None, None].chunk(4, 1)
        x = (self.up(x) * scale).add_(shift)
        if self.grain is not None and grain is not None:
            x = x.addcmul_(grain.to(x.dtype), self.grain.to(x.dtype))
        x = F.leaky_relu_(x, LEAK)
        return x + F.leaky_relu_((self.refine(x) * refine_scale).add_(refine_shift), LEAK)


class PictureHead(nn.Module):
    """Features to a picture of twice their side, so that no feature map is ever as large as the picture."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, 12, 3, padding=1)
        with torch.no_grad():  # the four sub-pixels start equal, or they would start as a grid texture
            self.conv.weight.copy_(0.5 * self.conv.weight[:3].repeat_interleave(4, 0))
            nn.init.zeros_(self.conv.bias)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(self.conv(x), 2)


class CompactGenerators(Generators):
    """Noise alone lays the picture out; the caption only modulates it, which keeps the noise from being ignored."""

    def __init__(self, config: GeneratorConfig, text_dim: int) -> None:
        super().__init__(config)
        channels = {side: units * config.width for side, units in WIDTHS.items() if side < config.size}
        style_dim = 8 * config.width
        self.identity = nn.Embedding(config.count, IDENTITY_DIM)
        nn.init.normal_(self.identity.weight, std=0.2)
        self.layout = nn.Linear(config.noise_dim + IDENTITY_DIM, 16 * channels[4])
        self.style = nn.Sequential(
            nn.Linear(config.noise_dim + IDENTITY_DIM + text_dim, style_dim),
            nn.LeakyReLU(LEAK),
            nn.Linear(style_dim, style_dim),
            nn.LeakyReLU(LEAK),
        )
        self.blocks = nn.ModuleDict(
            {
                str(side): StyledBlock(channels[side // 2], channels[side], style_dim, side in GRAIN_SIDES)
                for side in channels
                if 4 < side < 128
            }
        )
        self.self_attention = SelfAttention(channels[8], 8, 3 * config.width)
        self.word_attention = nn.ModuleDict({str(side): WordAttention(channels[side], text_dim) for side in WORD_SIDES})
        if 128 in channels:  # unmodulated: at this side every pass over the map costs as much as the convolution
            self.finish = nn.Sequential(ConvNorm(channels[64], channels[128], up=True), nn.LeakyReLU(LEAK, True))
        self.heads = nn.ModuleDict({str(size): PictureHead(channels[size // 2]) for size in config.stages})
        self.noise_parts = [config.noise_dim, *(side * side for side in GRAIN_SIDES)]
        self.largest_map = max(side * side * count for side, count in channels.items())
        self.noise_size = sum(self.noise_parts)

    def forward(self, noise: Tensor, generator: Tensor, text: Text, sizes: Sequence[int]) -> Drawing:
        if not self.training and list(sizes) == [64] and self.config.size > 64:
            # The 64 px head serves the supervised start, but lies too early in the network to get colours right.
            larger = self.forward(noise, generator, text, [128])
            return larger._replace(pictures=[F.avg_pool2d(larger.pictures[0], 2)])
        latent, *grain_rows = noise.split(self.noise_parts, 1)
        grains = {side: to_maps(rows[..., None], side) for side, rows in zip(GRAIN_SIDES, grain_rows, strict=True)}
        latent = torch.cat([latent, self.identity(generator)], 1)
        style = self.style(torch.cat([latent, F.rms_norm(text.sentence, text.sentence.shape[1:], eps=1e-6)], 1))
        x = F.leaky_relu(to_maps(self.layout(latent).unflatten(1, (16, -1)), 4), LEAK)
        pictures, attention = [], None
        for side in (side for side in WIDTHS if 4 < side < sizes[-1]):
            x = self.finish(x) if side == 128 else self.blocks[str(side)](x, style, grains.get(side))
            if side == 8:
                x = self.self_attention(x)
            if side in WORD_SIDES:
                x, attention = self.word_attention[str(side)](x, text)
            if 2 * side in sizes:
                pictures.append(self.heads[str(2 * side)](x))
        return Drawing(pictures, attention)
