"""Teach `birds` to draw flowers from a few hundred captioned photos, within a quarter of an hour on two CPU cores.

python examples/fine_tune.py PHOTOS [more options of `crdcgan train`]
"""

import sys

from crdcgan import CRDCGANPipeline
from crdcgan.cli import main

photos, *options = sys.argv[1:]
if status := main(["train", "--data", photos, "--out", "runs/flowers", "--from", "birds", "--minutes", "12", *options]):
    sys.exit(status)

pipe = CRDCGANPipeline.from_pretrained("runs/flowers/model")
pipe([f"a {colour} flower" for colour in ("yellow", "pink", "white", "purple")], seed=0).grid().save("flowers.jpg")
