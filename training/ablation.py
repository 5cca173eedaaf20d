"""The paper's ablation on the compact model: `python training/ablation.py DATA OUT`. Run it again to go on."""

import argparse
import sys
from pathlib import Path

from crdcgan.training.configuration import read_preset, resolve
from crdcgan.training.evaluation.report import Report
from crdcgan.training.state import CHECKPOINT, read_checkpoint

from crdcgan import CRDCGANPipeline, cli
from crdcgan.figures import labelled_rows
from crdcgan.results import save_as

VARIANTS = ("attngan", "msgan", "d-cgan-s", "d-cgan-a", "rd-cgan", "cd-cgan", "crd-cgan")
COLUMNS = (
    "FID",
    "KID x 1000",
    "FD-DINOv2",
    "LPIPS across K",
    "R-precision %, independent",
    "Category consistency %",
)


def _run(*words: object) -> None:
    if status := cli.main([str(word) for word in words]):
        sys.exit(status)


def _train(run: Path, variant: str, seed: int, steps: int, args: argparse.Namespace, *origin: object) -> Path:
    options = ["--preset", f"compact/{variant}", "--seed", seed, "--steps", steps, *origin]
    options += [f"--set={setting}" for setting in ("report.score_every=0", *args.set)]
    _run("train", "--data", args.data / "train", "--out", run, *options, *["--resume"] * (run / CHECKPOINT).exists())
    if read_checkpoint(run / CHECKPOINT)["progress"]["step"] != steps:
        sys.exit(f"{run} is not at step {steps}. Run the same command again to go on.")
    return run / "model"


def _row(variant: str, seed: int, args: argparse.Namespace) -> tuple[Path, Report]:
    """Variants with the same K and seed go on from one supervised start, so that only their losses differ."""
    count = resolve(read_preset(f"compact/{variant}")).generator.count
    start = _train(args.out / f"start-k{count}-seed{seed}", "crd-cgan" if count > 1 else "attngan", seed, 0, args)
    model = _train(args.out / f"{variant}-seed{seed}", variant, seed, args.steps, args, "--from", start)
    if not (scores := model.with_name(f"scores-{args.steps}-{args.samples}.json")).exists():
        counts = ["--photos", args.samples, "--samples", args.samples]
        _run("evaluate", "--model", model, "--data", args.data, *counts, "--json", scores)
    return model, Report.read(scores)


def ablate(args: argparse.Namespace) -> None:
    runs = {variant: (variant, 0) for variant in args.variants}
    runs[f"{args.variants[-1]}, seed 1"] = args.variants[-1], 1
    rows = {name: _row(*run, args) for name, run in runs.items()}
    lines = [f"| Losses | {' | '.join(COLUMNS)} |", "|---" * (len(COLUMNS) + 1) + "|"]
    for name, (_, report) in rows.items():
        scores = {result.metric: f"{result.value:.3g}" for result in report.results}
        lines.append(f"| {name} | {' | '.join(scores.get(column, '') for column in COLUMNS)} |")
    (args.out / "table.md").write_text("\n".join(lines) + "\n")
    drawn = {name: CRDCGANPipeline.from_pretrained(model)(args.prompt, 5, seed=0) for name, (model, _) in rows.items()}
    save_as(labelled_rows(drawn), args.out / "sheet.jpg")
    print(*lines, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds train/ and test/")
    parser.add_argument("out", type=Path, help="gets the runs, table.md and sheet.jpg")
    parser.add_argument("--steps", type=int, default=1000, help="for each variant (default: 24,000 images)")
    parser.add_argument("--samples", type=int, default=2933, help="pictures and photos to compare")
    parser.add_argument("--variants", nargs="+", default=VARIANTS, help="the last also gets a second seed")
    parser.add_argument("--prompt", default="this small bird is yellow with black wings", help="for the sheet")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="as in train.py")
    ablate(parser.parse_args())
