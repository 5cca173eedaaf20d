"""TAGAN's generator (Nam et al. 2018, Table 1 of the supplement) and, without the long skip, SISGAN's."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.config import GeneratorConfig
from crdcgan.models.editors import Edit, Editor
from crdcgan.models.layers import LEAK, ConvNorm, Residual
from crdcgan.models.text import Text


def _rectified(inputs: int, outputs: int, **resampling: bool) -> nn.Sequential:
    return nn.Sequential(ConvNorm(inputs, outputs, **resampling), nn.ReLU(inplace=True))


class RedrawingEditor(Editor):
    """Draws the whole photo again. Its change is the difference, so that the pipeline can apply it at full size."""

    def __init__(self, config: GeneratorConfig, text_dim: int) -> None:
        super().__init__(config)
        width, top, self.noise_size = config.width, 8 * config.width, config.condition_dim
        self.condition = nn.Sequential(nn.Linear(text_dim, 2 * config.condition_dim), nn.LeakyReLU(LEAK))
        self.encoder = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1),
            nn.ReLU(inplace=True),
            *(_rectified(units * width, 2 * units * width, down=True) for units in (1, 2, 4)),
        )
        self.residual = nn.Sequential(
            _rectified(top + config.condition_dim, top),
            *(Residual(_rectified(top, top), ConvNorm(top, top)) for _ in range(config.residual_blocks)),
        )
        self.decoder = nn.Sequential(
            *(_rectified(2 * units * width, units * width, up=True) for units in (4, 2, 1)),
            nn.Conv2d(width, 3, 3, padding=1),
            nn.Tanh(),
        )

    def see(self, photos: Tensor) -> list[Tensor]:
        return [photos, self.encoder((2 * photos - 1).contiguous(memory_format=torch.channels_last))]

    def forward(self, seen: list[Tensor], noise: Tensor, text: Text) -> Edit:
        photos, encoded = seen
        mean, log_variance = self.condition(text.sentence).chunk(2, 1)
        condition = (mean + (log_variance / 2).exp() * noise).to(encoded.dtype)
        joined = torch.cat([encoded, condition[..., None, None].expand(-1, -1, *encoded.shape[2:])], 1)
        x = self.residual(joined.contiguous(memory_format=torch.channels_last))
        redrawn = self.decoder(x + encoded if self.config.architecture == "tagan" else x).float() / 2 + 0.5
        return Edit(F.pad(redrawn - photos, (0, 0, 0, 0, 4, 0)), None, (mean, log_variance))
