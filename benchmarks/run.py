"""Every speed and memory figure: `python benchmarks/run.py [PART ...]`. `reading` needs 20 GB of temporary disk."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import drawing
import torch
from commands import commands
from scaling import JOBS, scaling

AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def run(code: str, **variables: str) -> None:
    """In a process of its own: libraries choose their instructions as they load, and training tunes the allocator."""
    subprocess.run([sys.executable, "-c", code], env=os.environ | variables, check=True)


def parts(args: argparse.Namespace, folder: Path) -> dict[str, Callable[[], None]]:
    held_back = f"import drawing; drawing.drawing({args.model!r}, 'cpu'); drawing.forced_bfloat16({args.model!r})"
    return {
        "drawing": partial(drawing.drawing, args.model, args.device),
        "editor": partial(drawing.editing, args.editor),
        "avx2": partial(run, held_back, **AVX2),
        "commands": partial(commands, args.model, args.editor, folder),
        **{name: partial(scaling, name, args.editor if name == "editing" else args.model, folder) for name in JOBS},
        "training": partial(run, f"import training_speed; training_speed.training({str(folder)!r})"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--model", default="birds")
    parser.add_argument("--editor", default="birds-edit")
    parser.add_argument("--device", help="for `drawing` (default: the fastest)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CRDCGAN_CACHE"] = str(Path(scratch, "cache"))
        os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # for the parts that run in new processes
        known = parts(args, Path(scratch))
        if set(args.parts) - known.keys():
            parser.error(f"the parts are {', '.join(known)}")
        print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
        for name, part in known.items():
            if name in args.parts or not args.parts:
                print(f"\n# {name}", flush=True)
                part()
