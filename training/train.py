"""Train or fine-tune a model: `python training/train.py --help`. The same program as `crdcgan train`."""

import sys

from crdcgan.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
