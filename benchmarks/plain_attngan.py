"""AttnGAN's networks in plain eager float32, written from the paper: the baseline for every speed figure.

Modules carry the names of the released checkpoints, so the tests of `crdcgan convert` use them too.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn


def conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)


def up_block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Upsample(scale_factor=2), conv(inputs, 2 * outputs), nn.BatchNorm2d(2 * outputs), nn.GLU(1))


def residual_block(width: int) -> nn.ModuleDict:
    layers = conv(width, 2 * width), nn.BatchNorm2d(2 * width), nn.GLU(1), conv(width, width), nn.BatchNorm2d(width)
    return nn.ModuleDict({"block": nn.Sequential(*layers)})


class PlainTextEncoder(nn.Module):
    def __init__(self, words: int = 5450) -> None:
        super().__init__()
        self.encoder = nn.Embedding(words, 300)
        self.rnn = nn.LSTM(300, 128, batch_first=True, bidirectional=True)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        words, (final, _) = self.rnn(self.encoder(tokens))
        return words, torch.cat(tuple(final), 1)


class PlainGenerator(nn.ModuleDict):
    def __init__(self, width: int = 32, blocks: int = 2) -> None:
        first = {"fc": nn.Sequential(nn.Linear(200, 512 * width, bias=False), nn.BatchNorm1d(512 * width), nn.GLU(1))}
        first |= {f"upsample{n + 1}": up_block(width * 16 >> n, width * 8 >> n) for n in range(4)}
        parts = {"ca_net": nn.ModuleDict({"fc": nn.Linear(256, 400)}), "h_net1": nn.ModuleDict(first)}
        for stage in (2, 3):
            parts[f"h_net{stage}"] = nn.ModuleDict(
                {
                    "att": nn.ModuleDict({"conv_context": nn.Conv2d(256, width, 1, bias=False)}),
                    "residual": nn.ModuleList(residual_block(2 * width) for _ in range(blocks)),
                    "upsample": up_block(2 * width, width),
                }
            )
        heads = {f"img_net{n}": nn.ModuleDict({"img": nn.Sequential(conv(width, 3), nn.Tanh())}) for n in (1, 2, 3)}
        super().__init__(parts | heads)

    def forward(self, noise: Tensor, words: Tensor, sentence: Tensor) -> list[Tensor]:
        """`noise` is (batch, 200): the latent vector, then the conditioning augmentation's."""
        mean, log_variance = nn.functional.glu(self.ca_net.fc(sentence)).chunk(2, 1)
        condition = mean + (log_variance / 2).exp() * noise[:, 100:]
        x = self.h_net1.fc(torch.cat([condition, noise[:, :100]], 1)).view(len(noise), -1, 4, 4)
        for n in range(1, 5):
            x = self.h_net1[f"upsample{n}"](x)
        pictures = [self.img_net1.img(x)]
        for stage, head in ((self.h_net2, self.img_net2), (self.h_net3, self.img_net3)):
            keys = stage.att.conv_context(words.mT[..., None])[..., 0]
            attention = (x.flatten(2).mT @ keys).softmax(2)
            x = torch.cat([x, (keys @ attention.mT).view(x.shape)], 1)
            for residual in stage.residual:
                x = x + residual.block(x)
            x = stage.upsample(x)
            pictures.append(head.img(x))
        return pictures


class PlainDiscriminator(nn.Module):
    def __init__(self, size: int, width: int = 64) -> None:
        super().__init__()
        channels = [width << level for level in range(size.bit_length() - 3)]
        layers = [nn.Conv2d(3, width, 4, 2, 1, bias=False), nn.LeakyReLU(0.2)]
        for a, b in pairwise(channels):
            layers += [nn.Conv2d(a, b, 4, 2, 1, bias=False), nn.BatchNorm2d(b), nn.LeakyReLU(0.2)]
        for a, b in pairwise(reversed(channels[3:])):
            layers += [conv(a, b), nn.BatchNorm2d(b), nn.LeakyReLU(0.2)]
        self.trunk, top = nn.Sequential(*layers), 8 * width
        self.plain = nn.Conv2d(top, 1, 4)
        self.joint = nn.Sequential(conv(top + 256, top), nn.BatchNorm2d(top), nn.LeakyReLU(0.2), nn.Conv2d(top, 1, 4))

    def judge(self, features: Tensor, sentence: Tensor) -> Tensor:
        return self.joint(torch.cat([features, sentence[..., None, None].expand(-1, -1, 4, 4)], 1))
