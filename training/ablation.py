"""The paper's ablation on the compact model: `python training/ablation.py DATA OUT`. Run it again to go on."""

import argparse
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from crdcgan.training.configuration import read_preset, resolve
from crdcgan.training.data.readers import read_folder
from crdcgan.training.evaluation.comparison import Comparison
from crdcgan.training.evaluation.models import measure_model
from crdcgan.training.evaluation.report import Report, shown
from crdcgan.training.evaluation.sets import PhotoSet
from crdcgan.training.precision import Precision
from crdcgan.training.state import CHECKPOINT, read_checkpoint
from torch import nn

from crdcgan import CRDCGANPipeline, cli
from crdcgan.figures import labelled_rows
from crdcgan.hardware import best_device
from crdcgan.models.compact import CompactGenerators
from crdcgan.results import save_as
from crdcgan.weights.folder import StoredModel, save_model
from crdcgan.weights.sources import locate

VARIANTS = ("attngan", "msgan", "d-cgan-s", "d-cgan-a", "rd-cgan", "cd-cgan", "crd-cgan")
COLUMNS = (
    "FID",
    "KID x 1000",
    "FD-DINOv2",
    "LPIPS across K",
    "R-precision %, independent",
    "Category consistency %",
)
LPIPS_SETS = 20


def _train(run: Path, variant: str, seed: int, steps: int, args: argparse.Namespace, *origin: object) -> Path:
    words = ["train", "--data", args.data / "train", "--out", run, "--preset", f"compact/{variant}", *origin]
    words += ["--seed", seed, "--steps", steps, *["--resume"] * (run / CHECKPOINT).exists()]
    words += [f"--set={setting}" for setting in ("report.score_every=0", *args.set)]
    if status := cli.main([str(word) for word in words]):
        sys.exit(status)
    if read_checkpoint(run / CHECKPOINT)["progress"]["step"] != steps:
        sys.exit(f"{run} is not at step {steps}. Run the same command again to go on.")
    return run / "model"


def _narrowed(start: Path, variant: str, out: Path) -> Path:
    """The start, keeping as many of its generators as `variant` has."""
    count = resolve(read_preset(f"compact/{variant}")).generator.count
    model = StoredModel(locate(start)).load(with_discriminator=True)
    assert isinstance(model.generators, CompactGenerators)
    model.generators.identity = nn.Embedding.from_pretrained(model.generators.identity.weight[:count])
    model.config = replace(model.config, generator=replace(model.config.generator, count=count))
    save_model(model, folder := out / f"start-k{count}")
    return folder


def _scores(model: Path, pipe: CRDCGANPipeline, against: Comparison, args: argparse.Namespace) -> Report:
    if not (path := model.with_name(f"scores-{args.steps}-{args.samples}.json")).exists():
        results = measure_model(against, pipe, args.samples)
        Report(model.parent.name, args.data.absolute().name, "test", against.seed, "truncation 1", results).write(path)
    return Report.read(path)


def _table(reports: dict[str, Report]) -> str:
    rows: dict[str, Mapping[str, float | None]] = {
        name: {result.metric: result.value for result in own.results} for name, own in reports.items()
    }
    rows["Real photos"] = {result.metric: result.real for own in reports.values() for result in own.results}
    lines = [f"| Losses | {' | '.join(COLUMNS)} |", "|---" * (len(COLUMNS) + 1) + "|"]
    for name, scores in rows.items():
        lines.append(f"| {name} | {' | '.join(shown(scores.get(column)) for column in COLUMNS)} |")
    return "\n".join(lines) + "\n"


def ablate(args: argparse.Namespace) -> None:
    """Every run goes on from one supervised start, so that only its losses and its seed set it apart."""
    test, train = (PhotoSet.of(read_folder(args.data, split), args.samples) for split in ("test", "train"))
    against = Comparison(test, train, Precision.choose(best_device()), 0, LPIPS_SETS)
    runs = {variant: (variant, 0) for variant in args.variants}
    runs[f"{args.variants[-1]}, seed 1"] = args.variants[-1], 1
    start, reports, drawn = _train(args.out / "start", "crd-cgan", 0, 0, args), {}, {}
    for name, (variant, seed) in runs.items():
        origin = _narrowed(start, variant, args.out)
        model = _train(args.out / f"{variant}-seed{seed}", variant, seed, args.steps, args, "--from", origin)
        pipe = CRDCGANPipeline.from_pretrained(model, device=against.precision.device)
        reports[name], drawn[name] = _scores(model, pipe, against, args), pipe(args.prompt, 5, seed=0)
    (args.out / "table.md").write_text(table := _table(reports))
    save_as(labelled_rows(drawn), args.out / "sheet.jpg")
    print(table, end="")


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
