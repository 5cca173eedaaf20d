"""Drawing and editing beside the plain baselines, and as a share of the convolution peak."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from inputs import PROMPT, mixed_prompts, noisy_photo
from plain_attngan import PlainGenerator, PlainTextEncoder
from timing import interleaved, milliseconds
from torch.utils.flop_counter import FlopCounterMode

from crdcgan import CRDCGANPipeline, TAGANPipeline
from crdcgan.base import Pipeline
from crdcgan.models.config import GeneratorConfig, ModelConfig, TextConfig
from crdcgan.models.model import build_generators
from crdcgan.models.text import TextEncoder

Work = Callable[[], object]
ROUNDS, PROMPTS = 3, 1000


def gigaflop(work: Work) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() / 1e9


def timed(work: Work, device: torch.device, *counts: int) -> float:
    def finished() -> None:
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize()

    return milliseconds(finished, *counts)


def peak(pipe: Pipeline) -> float:
    """GFLOP per millisecond of a large 3x3 convolution, on the pipeline's device and in its dtype."""
    maps, kernel = (
        torch.randn(shape, device=pipe.device).to(pipe.dtype, memory_format=torch.channels_last)
        for shape in ((8 if pipe.device.type == "cpu" else 2048, 128, 32, 32), (128, 128, 3, 3))
    )
    work = partial(torch.conv2d, maps, kernel, padding=1)
    return gigaflop(work) / min(timed(work, pipe.device, 10) for _ in range(ROUNDS))


def row(name: str, pipe: Pipeline, ours: float, plain: float, work: float) -> None:
    name, best = f"{name}, {str(pipe.dtype).removeprefix('torch.')}", peak(pipe)
    share = f"{work / ours / best:4.0%} of {1000 * best:.0f} GFLOPS"
    print(f"{name:52} {ours:7.2f} ms, plain {plain:6.2f} ms: {plain / ours:5.1f}x, {share}", flush=True)


def compare(name: str, pipe: Pipeline, ours: Work, plain: Work, repeats: int) -> float:
    """Returns the baseline's milliseconds."""
    work = gigaflop(ours)
    times = interleaved(ROUNDS, partial(timed, ours, pipe.device, repeats), partial(timed, plain, pipe.device, 2, 1))
    row(name, pipe, times[0], times[1], work)
    return times[1]


@torch.inference_mode()
def drawing(model: str, device: str | None) -> None:
    pipe, prompts = CRDCGANPipeline.from_pretrained(model, device=device), mixed_prompts(PROMPTS)
    generator, encoder = PlainGenerator().eval().to(pipe.device), PlainTextEncoder().eval().to(pipe.device)

    def plain(k: int) -> None:
        tokens = torch.ones(k, 12, dtype=torch.long, device=pipe.device)
        generator(torch.randn(k, 200, device=pipe.device), *encoder(tokens))

    config = replace(pipe.config, generator=GeneratorConfig("attngan", 1, noise_dim=100))
    attngan = CRDCGANPipeline(replace(pipe.model, config=config, generators=build_generators(config)), device)
    compare("AttnGAN's shape, k=5", attngan, partial(attngan, PROMPT, 5), partial(plain, 5), 3)
    for dtype in dict.fromkeys([pipe.dtype, torch.float32]):
        pipe.to(dtype)
        plain_each = [
            compare(f"{model}, k={k}", pipe, partial(pipe, PROMPT, k), partial(plain, k), 15) / k for k in (1, 5)
        ]
        each, work = (
            timed(partial(pipe, prompts, 1), pipe.device, 1, 0) / PROMPTS,
            gigaflop(partial(pipe, PROMPT, 8)) / 8,
        )
        row(f"{model}, each of {PROMPTS:,} mixed prompts", pipe, each, min(plain_each), work)


@torch.inference_mode()
def forced_bfloat16(model: str) -> None:
    pipe = CRDCGANPipeline.from_pretrained(model, device="cpu", dtype="bfloat16")
    print(f"{model}, k=1, bfloat16 forced: {milliseconds(partial(pipe, PROMPT, 1), 1, 1):.1f} ms")


@torch.inference_mode()
def editing(model: str) -> None:
    shape = GeneratorConfig("tagan", 1, 128, 64, condition_dim=128, residual_blocks=4)
    config = ModelConfig(TextConfig(100, 300, 512, "gru"), shape)
    tagan, text = build_generators(config).eval(), TextEncoder(config.text).eval()(torch.ones(1, 12, dtype=torch.long))

    def plain() -> None:
        tagan(tagan.see(torch.rand(1, 3, 128, 128)), torch.randn(1, 128), text)

    editor = TAGANPipeline.from_pretrained(model, device="cpu")
    compare(f"{model}, 256 px (TAGAN: 128)", editor, partial(editor, noisy_photo(256, 256), PROMPT), plain, 15)
