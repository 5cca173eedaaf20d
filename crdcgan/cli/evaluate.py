"""`crdcgan evaluate`, `study` and `votes`."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path

from crdcgan.cli.arguments import Commands, add_command, add_model_options, at_least
from crdcgan.extras import require


def evaluate(args: Namespace) -> None:
    """Measure a model, or a folder of pictures, against real photos."""
    require("train")
    report = import_module("crdcgan.training.evaluation.command").evaluate(args)
    print(report.markdown())
    if args.json:
        report.write(args.json)


def study(args: Namespace) -> None:
    """Build the paper's user study: a blind comparison page of several models."""
    require("train")
    import_module("crdcgan.training.evaluation.study").build_study(
        args.models, args.data, args.output, args.captions, args.seed
    )
    print(f"Send {args.output / 'page'} to the voters, and keep {args.output / 'key.json'} to yourself.")


def votes(args: Namespace) -> None:
    """Score a study's collected votes by the paper's Eq. 12."""
    require("train")
    for model, score in import_module("crdcgan.training.evaluation.study").score_votes(args.study, args.files).items():
        print(f"{score:.3f}  {model}")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", evaluate)
    option = parser.add_argument
    option("--data", type=Path, required=True, metavar="DIR", help="real photos, best with a train and a test split")
    option("--split", default="test", choices=("test", "validation", "train"))
    option("--pictures", type=Path, metavar="DIR", help="measure these pictures instead of a model")
    option("--samples", type=at_least(2), help="pictures to draw (default: one for every caption)")
    option("--photos", type=at_least(2), help="use at most this many real photos of each split")
    option("--quick", action="store_true", help="300 photos and pictures: for trends, not for publishing")
    option("--inception-only", action="store_true", help="FID, KID and IS alone, which is quicker")
    option("--seed", type=at_least(0), default=0)
    option("--truncation", type=float, default=1.0)
    option("--candidates", type=int, help="let the discriminator choose among this many per caption")
    option("--precision", default="auto", choices=("auto", "bfloat16", "float32"), help="of the measuring networks")
    option("--inception-2015", type=Path, metavar="FILE", help="torch-fidelity's weights, for FID by that network too")
    option("--json", type=Path, metavar="FILE", help="also write the report here")
    add_model_options(parser, "birds")

    option = add_command(commands, "study", study).add_argument
    option("models", nargs="+", metavar="MODEL")
    option("--data", type=Path, required=True, metavar="DIR", help="captions and photos come from its test split")
    option("-o", "--output", type=Path, required=True, metavar="DIR")
    option("--captions", type=at_least(1), default=40)
    option("--seed", type=at_least(0), default=0)

    option = add_command(commands, "votes", votes).add_argument
    option("study", type=Path, metavar="DIR", help="the study's folder")
    option("files", type=Path, nargs="+", metavar="FILE", help="one votes.json from each voter")
