import json
import os
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image, ImageDraw

from crdcgan import CRDCGANPipeline, TAGANPipeline
from crdcgan.cli import main

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT.parent / "shared" / "data" / "samples"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the data set samples are not beside the checkout")
QUICK = [
    "matcher.steps=2",
    "sketch.steps=2",
    "sketch.batch=4",
    "batch.photos=2",
    "batch.captions=2",
    "report.calibration_batches=1",
    "report.score_every=0",
    "report.log_every=1",
]
SMALL = ["generator.width=2", "discriminator.width=6", "text.embedding_dim=8", "text.feature_dim=8"]
TINY = [*QUICK, *SMALL, "generator.size=64", "generator.noise_dim=4", "generator.poses=8", "matcher.word_vectors=''"]


def sets(values):
    return [f"--set={value}" for value in values]


def write_discs(folder, count=12, colours=("red", "blue", "yellow")):
    """A small Hugging Face image folder of coloured discs."""
    folder.mkdir(parents=True)
    rows = []
    for number in range(count):
        colour, photo = colours[number % len(colours)], Image.new("RGB", (96, 80), (20 * number % 200, 120, 90))
        ImageDraw.Draw(photo).ellipse((18 + number, 18, 62 + number, 62), colour)
        photo.save(folder / f"{number}.png")
        rows.append(
            {"file_name": f"{number}.png", "text": [f"a {colour} disc", f"this disc is {colour}"], "label": colour}
        )
    (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def train(data, out, *options, settings=TINY):
    return main(["train", "--data", str(data), "--out", str(out), *sets(settings), *map(str, options)])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["CRDCGAN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def discs(tmp_path_factory):
    return write_discs(tmp_path_factory.mktemp("data") / "discs")


@pytest.fixture(scope="session")
def pipe():
    return CRDCGANPipeline.from_pretrained("birds", device="cpu")


@pytest.fixture(scope="session")
def editor():
    return TAGANPipeline.from_pretrained("birds-edit", device="cpu")
