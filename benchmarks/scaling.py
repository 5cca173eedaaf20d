"""Each job at a usual size and at ten times it, in a process that imports only what the job needs."""

import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from inputs import PROMPT, mixed_prompts, noisy_photo, write_set
from timing import in_fresh_process, milliseconds

import crdcgan

Work = Callable[[], object]


def editing(model: str, folder: Path, size: int) -> Work:
    height = round((750 * size) ** 0.5)
    return partial(crdcgan.TAGANPipeline.from_pretrained(model), noisy_photo(4 * height // 3, height), PROMPT)


def scoring(model: str, folder: Path, size: int) -> Work:
    pipe = crdcgan.CRDCGANPipeline.from_pretrained(model, with_discriminator=True)
    pictures = pipe(PROMPT, size).images
    pipe.score(pictures[:1], PROMPT)
    return partial(pipe.score, pictures, PROMPT)


def attention(model: str, folder: Path, size: int) -> Work:
    pipe, prompts = crdcgan.CRDCGANPipeline.from_pretrained(model), mixed_prompts(size)
    return lambda: [pipe.attention(prompt).sheet().size for prompt in prompts]


def onnx(model: str, folder: Path, size: int) -> Work:
    import numpy as np
    import onnxruntime

    if not (graph := folder / "onnx" / "model.onnx").exists():
        subprocess.run([sys.executable, "-m", "crdcgan", "export", "--model", model, "-o", graph.parent], check=True)
    session, random = onnxruntime.InferenceSession(graph), np.random.default_rng(0)
    noise = random.standard_normal((size, session.get_inputs()[1].shape[1]), np.float32)
    inputs = {"tokens": random.integers(2, 99, (size, 12)), "noise": noise, "index": np.arange(size)}
    return partial(session.run, None, inputs | {"mirror": noise[:, 0] > 0})


def evaluation(model: str, folder: Path, size: int) -> Work:
    from crdcgan.cli import main

    data = write_set(folder / f"evaluated-{size}" / "test", size).parent
    return partial(main, ["evaluate", "--model", model, "--data", str(data), "--quick", "--samples", str(size)])


def reading(model: str, folder: Path, size: int) -> Work:
    import torch
    from crdcgan.training.data.batches import Corpus
    from crdcgan.training.data.cache import PhotoCache
    from crdcgan.training.data.readers import read_folder
    from crdcgan.training.settings import DataSettings

    def read() -> None:
        corpus = Corpus(PhotoCache(read_folder(photos), 256), DataSettings())
        for rows in torch.randperm(len(corpus.photos)).split(16):
            corpus.photos.pixels[rows.tolist()]

    photos = write_set(folder / f"read-{size}", size)
    return read


# The job, its usual size and unit, and its repeats: one that fills a cache runs once.
JOBS = {
    "editing": (editing, 1200, "thousand pixels", 3),
    "scoring": (scoring, 20, "pictures", 1),
    "attention": (attention, 10, "sheets", 1),
    "onnx": (onnx, 5, "pictures", 3),
    "evaluation": (evaluation, 30, "photos", 1),
    "reading": (reading, 8300, "photos", 1),
}


def measure(name: str, model: str, folder: str, size: int) -> None:
    warnings.simplefilter("ignore")
    job, _, _, repeats = JOBS[name]
    Path(folder, "milliseconds").write_text(str(milliseconds(job(model, Path(folder), size), repeats, 0)))


def scaling(name: str, model: str, folder: Path) -> None:
    _, usual, unit, _ = JOBS[name]
    for size in (usual, 10 * usual):
        _, megabytes = in_fresh_process(f"import scaling; scaling.measure(*{(name, model, str(folder), size)!r})")
        seconds = float((folder / "milliseconds").read_text()) / 1000
        print(f"{f'{name}, {size:,} {unit}':52} {seconds:7.3f} s {megabytes:6.0f} MB", flush=True)
