"""TAGAN's discriminator: one plain head, and a classifier for each word at each of three scales."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crdcgan.models.backbones import ProjectedBackbone
from crdcgan.models.config import ModelConfig
from crdcgan.models.discriminators import Discriminator, leaky, normed_conv
from crdcgan.models.layers import LEAK
from crdcgan.models.text import Text, TextEncoder


def text_log_score(logits: Tensor, scale_logits: Tensor, words: Tensor, mask: Tensor) -> Tensor:
    """log of the product over words i of (sum over scales j of beta_ij f_ij) ^ alpha_i. Logits are (batch, i, j)."""
    words = words.float() * mask[..., None]
    mean_word = words.sum(1, keepdim=True) / mask.sum(1)[:, None, None]
    alpha = (words * mean_word).sum(2).masked_fill(~mask, -torch.inf).softmax(1)
    per_word = (scale_logits.float().log_softmax(2) + F.logsigmoid(logits.float())).logsumexp(2)
    return (alpha * per_word).sum(1)


class TextAdaptiveDiscriminator(Discriminator):
    """On pixels, as in Table 2 of TAGAN's supplement, or on the frozen backbone's maps and the frozen words."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, text_dim = config.discriminator.width, config.text.feature_dim
        self.projected = config.discriminator.architecture == "projected"
        if self.projected:
            channels = (width,) * 3
            patches, early, _, late = ProjectedBackbone.WHOLE_CHANNELS
            trunk = [normed_conv(inputs, width, 1) for inputs in (patches + late, early, late)]
            self.plain: nn.Module = nn.Sequential(normed_conv(width, width, 3), nn.Conv2d(width, 1, 1))
            self.scales = nn.ModuleList(normed_conv(width, width, 1) for _ in channels)
            self.reader: nn.Module = nn.Linear(text_dim, text_dim)
        else:
            channels = (4 * width, 8 * width, 8 * width)
            stem = nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(LEAK), leaky(width, 2 * width, down=True)
            trunk = [nn.Sequential(*stem, leaky(2 * width, 4 * width, down=True))]
            trunk += [leaky(4 * width, 8 * width, down=True), leaky(8 * width, 8 * width, down=True)]
            self.plain = nn.Conv2d(8 * width, 1, 4)
            self.scales = nn.ModuleList(leaky(own, own) for own in channels)
            self.reader = TextEncoder(config.text)
        self.trunk = nn.ModuleList(trunk)
        self.classifiers = nn.ModuleList(nn.Linear(text_dim, own + 1) for own in channels)  # a word's weights and bias
        self.scale_choice = nn.Linear(text_dim, len(channels))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        if self.projected:  # the finest scale pairs colours with the parts that they lie on
            inputs = (torch.cat([maps[0], maps[3]], 1), maps[1], maps[3])
            return [stage(x) for stage, x in zip(self.trunk, inputs, strict=True)]
        hidden = [maps[-1]]
        for stage in self.trunk:
            hidden.append(stage(hidden[-1]))
        return hidden[1:]

    def plain_logits(self, hidden: list[Tensor]) -> list[Tensor]:
        return [self.plain(hidden[-1]).flatten(1).float()]

    def pooled(self, hidden: list[Tensor]) -> list[Tensor]:
        return [F.pad(conv(x).mean((2, 3)), (0, 1), value=1) for conv, x in zip(self.scales, hidden, strict=True)]

    def read(self, tokens: Tensor, text: Text) -> Text:
        if self.projected:
            return text._replace(words=self.reader(text.words))
        with torch.autocast(tokens.device.type, enabled=False):
            return self.reader(tokens)

    def log_score(self, pooled: list[Tensor], text: Text) -> Tensor:
        """The log-probability that each picture fits its row of `text`, which comes from `read`."""
        logits = [classifier(text.words) @ v[..., None] for classifier, v in zip(self.classifiers, pooled, strict=True)]
        return text_log_score(torch.cat(logits, 2), self.scale_choice(text.words), text.words, text.mask)
