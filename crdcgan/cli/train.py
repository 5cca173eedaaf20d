"""`crdcgan train`."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path

from crdcgan.cli.arguments import Commands, add_command, at_least
from crdcgan.extras import require


def train(args: Namespace) -> None:
    """Train a model on captioned photos, or fine-tune one."""
    require("train")
    import_module("crdcgan.training.launch").launch(args)


def add_commands(commands: Commands) -> None:
    option = add_command(commands, "train", train).add_argument
    option("--data", type=Path, required=True, metavar="DIR", help="captioned photos, in any layout of docs/data.md")
    option("--out", type=Path, required=True, metavar="RUN", help="the run folder; RUN/model is the latest model")
    option("--preset", metavar="NAME", help="a preset's name or a TOML file (default: compact)")
    option("--from", dest="origin", metavar="MODEL", help="start from this model's weights")
    option("--average", nargs="+", default=[], metavar="MODEL", help="first average --from's generators with these")
    option("--set", action="append", default=[], metavar="NAME=VALUE", help="override a setting; may be repeated")
    option("--seed", type=at_least(0))
    option("--steps", type=at_least(0), help="stop when the run has made this many steps in all")
    option("--minutes", type=at_least(0.001, float), help="stop this long after starting, preparation included")
    option("--resume", action="store_true", help="go on from RUN's checkpoint, exactly")
    option("--dry-run", action="store_true", help="print what was found and the resolved settings, then stop")
