"""The paper's generators: K independent copies of AttnGAN or StackGAN++."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from crdcgan.models.attention import WordContext
from crdcgan.models.config import GeneratorConfig
from crdcgan.models.generators import Drawing, Generators
from crdcgan.models.layers import ConvNorm, Gated, Residual
from crdcgan.models.text import Text


class LaterStage(nn.Module):
    """Joins the features with attended words (AttnGAN) or the tiled condition (StackGAN++), then doubles the side."""

    def __init__(self, config: GeneratorConfig, channels: int, text_dim: int) -> None:
        super().__init__()
        self.words = WordContext(channels, text_dim) if config.architecture == "attngan" else None
        self.join = nn.Identity() if self.words else Gated(channels + config.condition_dim, channels)
        inner, self.outputs = (2 * channels, channels) if self.words else (channels, channels // 2)
        self.residual = nn.Sequential(
            *(Residual(Gated(inner, inner), ConvNorm(inner, inner)) for _ in range(config.residual_blocks))
        )
        self.up = Gated(inner, self.outputs, up=True)

    def forward(self, x: Tensor, condition: Tensor, text: Text) -> tuple[Tensor, Tensor | None]:
        if self.words:
            context, attention = self.words(x, text)
        else:
            context, attention = condition.to(x.dtype)[..., None, None].expand(-1, -1, *x.shape[2:]), None
        joined = torch.cat([x, context], 1).contiguous(memory_format=torch.channels_last)
        return self.up(self.residual(self.join(joined))), attention


class StackedGenerator(nn.Module):
    def __init__(self, config: GeneratorConfig, text_dim: int) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.condition = nn.Sequential(nn.Linear(text_dim, 4 * config.condition_dim), nn.GLU(1))
        self.layout = nn.Sequential(
            nn.Linear(config.condition_dim + config.noise_dim, 512 * width, bias=False),
            nn.BatchNorm1d(512 * width),
            nn.GLU(1),
            nn.Unflatten(1, (16 * width, 4, 4)),
        )
        self.first = nn.Sequential(*(Gated(2 * units * width, units * width, up=True) for units in (8, 4, 2, 1)))
        self.later = nn.ModuleList()
        channels = [width]
        for _ in config.stages[1:]:
            self.later.append(stage := LaterStage(config, channels[-1], text_dim))
            channels.append(stage.outputs)
        self.heads = nn.ModuleList(nn.Conv2d(inputs, 3, 3, padding=1, bias=False) for inputs in channels)

    def forward(self, noise: Tensor, text: Text, sizes: Sequence[int]) -> Drawing:
        latent, condition_noise = noise.split([self.config.noise_dim, self.config.condition_dim], 1)
        mean, log_variance = self.condition(text.sentence).chunk(2, 1)
        condition = mean + (log_variance / 2).exp() * condition_noise
        x = self.first(self.layout(torch.cat([condition, latent], 1)).contiguous(memory_format=torch.channels_last))
        pictures, attention = [], None
        for stage, size in enumerate(size for size in self.config.stages if size <= sizes[-1]):
            if stage:
                x, attention = self.later[stage - 1](x, condition, text)
            if size in sizes:
                pictures.append(self.heads[stage](x).tanh())
        return Drawing(pictures, attention, (mean, log_variance))


class StackedGenerators(Generators):
    def __init__(self, config: GeneratorConfig, text_dim: int) -> None:
        super().__init__(config)
        self.members = nn.ModuleList(StackedGenerator(config, text_dim) for _ in range(config.count))
        self.largest_map = config.width * config.size**2
        self.noise_size = config.noise_dim + config.condition_dim

    def forward(self, noise: Tensor, generator: Tensor, text: Text, sizes: Sequence[int]) -> Drawing:
        if len(self.members) == 1:
            return self.members[0](noise, text, sizes)
        rows = {member: (generator == member).nonzero()[:, 0] for member in generator.unique().tolist()}
        drawings = [self.members[member](noise[own], text.rows(own), sizes) for member, own in rows.items()]
        order = torch.cat(list(rows.values())).argsort()

        def merged(parts: Sequence[Tensor]) -> Tensor:
            return torch.cat(list(parts))[order]

        pictures, attention, condition = zip(*drawings, strict=True)
        mean, log_variance = map(merged, zip(*condition, strict=True))
        return Drawing(
            [merged(stage) for stage in zip(*pictures, strict=True)],
            None if attention[0] is None else merged(attention),
            (mean, log_variance),
        )
