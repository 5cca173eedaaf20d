"""Drawing and editing beside the plain baselines, in one run: `python benchmarks/inference.py`."""

import argparse
import random
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from plain_attngan import PlainGenerator, PlainTextEncoder
from timing import in_fresh_process, milliseconds

from crdcgan import CRDCGANPipeline, TAGANPipeline
from crdcgan.models.config import GeneratorConfig, ModelConfig, TextConfig
from crdcgan.models.model import build_generators
from crdcgan.models.text import TextEncoder

PROMPT = "this small bird is red with black wings and a short beak"


def row(name: str, ours: float, baseline: float) -> None:
    print(f"{name:58} {ours:8.1f} ms {baseline:8.1f} ms {baseline / ours:6.1f}x", flush=True)


def mixed_prompts(count: int) -> list[str]:
    chance, colours = random.Random(0), ["red", "yellow", "blue", "black", "white", "brown", "grey"]
    parts = ["wings", "belly", "crown", "tail", "throat", "beak", "breast", "nape"]
    phrases = (
        [f"{chance.choice(colours)} {part}" for part in chance.sample(parts, chance.randint(1, 8))]
        for _ in range(count)
    )
    return ["a bird with " + " and ".join(own) for own in phrases]


def drawing(name: str) -> None:
    generator, encoder = PlainGenerator().eval(), PlainTextEncoder().eval()

    def plain(k: int) -> None:
        generator(torch.randn(k, 200), *encoder(torch.ones(k, 12, dtype=torch.long)))

    baseline = {k: milliseconds(partial(plain, k), 7) for k in (1, 5)}
    pipe, prompts = CRDCGANPipeline.from_pretrained(name, device="cpu"), mixed_prompts(1000)
    for dtype in dict.fromkeys([pipe.dtype, torch.float32]):
        pipe.to(dtype)
        for k in baseline:
            row(f"{name}, k={k}, {dtype}", milliseconds(partial(pipe, PROMPT, k), 30), baseline[k])
        each = milliseconds(partial(pipe, prompts, 1), 1, 0) / len(prompts)
        row(f"{name}, each of 1,000 mixed prompts, {dtype}", each, min(baseline[1], baseline[5] / 5))

    config = replace(pipe.config, generator=GeneratorConfig("attngan", 1, noise_dim=100))
    attngan = CRDCGANPipeline(replace(pipe.model, config=config, generators=build_generators(config)), "cpu")
    row(
        f"AttnGAN's shape in the pipeline, k=5, {attngan.dtype}",
        milliseconds(partial(attngan, PROMPT, 5), 7),
        baseline[5],
    )


def editing(name: str) -> None:
    shape = GeneratorConfig("tagan", 1, 128, 64, condition_dim=128, residual_blocks=4)
    config = ModelConfig(TextConfig(100, 300, 512, "gru"), shape)
    tagan, text = build_generators(config).eval(), TextEncoder(config.text).eval()(torch.ones(1, 12, dtype=torch.long))
    baseline = milliseconds(lambda: tagan(tagan.see(torch.rand(1, 3, 128, 128)), torch.randn(1, 128), text), 7)
    editor = TAGANPipeline.from_pretrained(name, device="cpu")
    for width, height, repeats in ((256, 256, 30), (1280, 960, 5), (4000, 3000, 3)):
        photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
        row(
            f"{name}, {width} x {height}, against TAGAN at 128 px",
            milliseconds(partial(editor, photo, PROMPT), repeats, 1),
            baseline,
        )


def processes(model: str, editor: str, folder: Path) -> None:
    def command(*words: object) -> str:
        return f"from crdcgan.cli import main\nassert not main({[str(word) for word in words]})"

    (folder / "prompts.txt").write_text("\n".join(mixed_prompts(1000)))
    CRDCGANPipeline.from_pretrained(model)(PROMPT, 1, seed=0)[0].resize((4000, 3000)).save(folder / "large.jpg")
    for name, code in {
        "import torch": "import torch",
        "crdcgan generate -k 5": command("generate", PROMPT, "--model", model, "-o", folder),
        "crdcgan generate, 1,000 prompts to disk": command(
            "generate", "--prompts", folder / "prompts.txt", "-k", 1, "--model", model, "-o", folder
        ),
        "crdcgan edit, 12 megapixels, JPEG to JPEG": command(
            "edit", folder / "large.jpg", PROMPT, "--model", editor, "-o", folder / "edited.jpg"
        ),
    }.items():
        seconds, megabytes = in_fresh_process(code)
        print(f"{name:58} {seconds:8.2f} s  {megabytes:8.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="birds")
    parser.add_argument("--editor", default="birds-edit")
    args = parser.parse_args()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads. Columns: ours, plain float32, ratio.")
    with torch.inference_mode(), tempfile.TemporaryDirectory() as scratch:
        drawing(args.model)
        editing(args.editor)
        processes(args.model, args.editor, Path(scratch))
