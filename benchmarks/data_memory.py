"""Time and peak memory of reading a set and passing over it once: `python benchmarks/data_memory.py [PHOTOS ...]`.

The default sizes are a tenth of COCO and all of it; the larger needs 17 GB of temporary disk.
"""

import io
import json
import sys
import tempfile
from pathlib import Path

from PIL import Image
from timing import in_fresh_process

READ = """
import os, pathlib, torch
os.environ["CRDCGAN_CACHE"] = {cache!r}
from crdcgan.training.data.batches import Corpus
from crdcgan.training.data.cache import PhotoCache
from crdcgan.training.data.readers import read_folder
from crdcgan.training.settings import DataSettings
corpus = Corpus(PhotoCache(read_folder(pathlib.Path({photos!r})), 256), DataSettings())
for rows in torch.randperm(len(corpus.photos)).split(16):
    corpus.photos.pixels[rows.tolist()]
"""


def generate(folder: Path, count: int) -> None:
    Image.radial_gradient("L").convert("RGB").save(photo := io.BytesIO(), "JPEG")
    folder.mkdir()
    with (folder / "metadata.jsonl").open("w") as sheet:
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(photo.getvalue())
            captions = [f"view {view} of a grey circle on the table in room {number % 5000}" for view in range(5)]
            print(json.dumps({"file_name": f"{number}.jpg", "text": captions, "label": number % 80}), file=sheet)


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (8_300, 83_000)):
        with tempfile.TemporaryDirectory() as scratch:
            generate(Path(scratch, "photos"), count)
            seconds, megabytes = in_fresh_process(READ.format(cache=f"{scratch}/cache", photos=f"{scratch}/photos"))
        print(
            f"{count:7,} photos, {count * 256 * 256 * 3 / 1e9:5.1f} GB of pixels: {seconds:5.0f} s, {megabytes:5.0f} MB"
        )
