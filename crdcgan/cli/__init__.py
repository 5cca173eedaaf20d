"""The command line. Commands import what they need when they run, so that `--help` does not wait for torch."""

import sys
import warnings
from collections.abc import Sequence

from crdcgan import __version__
from crdcgan.cli import demo, edit, evaluate, generate, train, weights
from crdcgan.cli.arguments import Parser
from crdcgan.extras import MissingExtraError

COMMANDS = (generate, edit, train, evaluate, weights, demo)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="crdcgan", description="One caption to K diverse pictures, in milliseconds on a CPU.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        module.add_commands(commands)
    args = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            args.run(args)
    except (ValueError, OSError, ArithmeticError, MissingExtraError) as error:
        print("error:", " ".join(str(error).split("\n")), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0
