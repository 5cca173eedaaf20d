"""Training steps beside a plain AttnGAN step."""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import timm
import torch
from crdcgan.training.losses.adversarial import realness_loss
from crdcgan.training.losses.matching import matching_loss
from inputs import write_set
from plain_attngan import PlainDiscriminator, PlainGenerator, PlainTextEncoder
from timing import milliseconds
from torch import nn
from torch.nn import functional as F

from crdcgan.cli import main
from crdcgan.models.matcher import Embedding
from crdcgan.models.text import Text

BATCH, SIZES = 20, (64, 128, 256)  # AttnGAN's for birds
NO_PREPARATION = ["matcher.steps=0", "sketch.steps=0", "report.score_every=0", "report.calibration_batches=1"]


def plain_rate() -> float:
    """Eager float32: each stage's discriminator is updated, then run again for the generator's update."""
    generator, encoder, judges = PlainGenerator(), PlainTextEncoder(), [PlainDiscriminator(size) for size in SIZES]
    inception = timm.create_model("inception_v3", features_only=True, out_indices=(3, 4)).eval().requires_grad_(False)
    to_words, to_sentence = nn.Linear(768, 256), nn.Linear(2048, 256)
    optimisers = [torch.optim.Adam(network.parameters(), 2e-4, (0.5, 0.999)) for network in (*judges, generator)]

    def update(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    def step() -> None:
        with torch.no_grad():
            words, sentence = encoder(torch.randint(5450, (BATCH, 18)))
        fakes = generator(torch.randn(BATCH, 200), words, sentence)
        for judge, optimiser, pictures in zip(judges, optimisers, fakes, strict=False):
            real, fake = judge.trunk(torch.rand_like(pictures)), judge.trunk(pictures.detach())
            logits = [judge.plain(real), judge.judge(real, sentence), -judge.plain(fake), -judge.judge(fake, sentence)]
            update(optimiser, realness_loss(torch.cat([*logits, -judge.judge(real[:-1], sentence[1:])])))
        seen = [(judge, judge.trunk(pictures)) for judge, pictures in zip(judges, fakes, strict=True)]
        fooled = realness_loss(torch.cat([torch.cat([j.plain(x), j.judge(x, sentence)]) for j, x in seen]))
        regions, pooled = inception(F.interpolate(fakes[-1], 299, mode="bilinear"))
        embedding = Embedding(to_words(regions.flatten(2).mT), to_sentence(pooled.mean((2, 3))))
        text = Text(words, sentence, torch.ones(BATCH, 18, dtype=torch.bool))
        update(optimisers[-1], fooled + 5 * matching_loss(embedding, text, torch.arange(BATCH)))

    return 1000 * BATCH / milliseconds(step, 1, 1)


def preset_rate(photos: str, preset: str, steps: int, *settings: str) -> float:
    """As the run's own log has it, loading batches included."""
    with tempfile.TemporaryDirectory() as run:
        overrides = [f"--set={setting}" for setting in (*NO_PREPARATION, "report.log_every=1", *settings)]
        if status := main(
            ["train", "--data", photos, "--out", run, "--preset", preset, "--steps", str(steps), *overrides]
        ):
            sys.exit(status)
        rates = [json.loads(line)["images_per_second"] for line in Path(run, "log.jsonl").read_text().splitlines()]
    return median(rates[steps // 3 :])


def training(folder: str) -> None:
    photos = str(write_set(Path(folder, "trained"), 64))
    rates = {
        "plain AttnGAN, 256 px": (plain := plain_rate()),  # first, before the trainer tunes the process's allocator
        "compact, 128 px": preset_rate(photos, "compact", 21, "generator.size=128"),
        "compact, 256 px": preset_rate(photos, "compact", 21),
        "attngan, 256 px": preset_rate(photos, "attngan", 3),
    }
    for name, rate in rates.items():
        print(f"{name:24} {rate:6.1f} images/s {rate / plain:6.1f}x")
