"""Pieces that several commands' parsers share."""

import argparse
from collections.abc import Callable
from typing import NoReturn, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def add_command(commands: Commands, name: str, run: Callable[[argparse.Namespace], None]) -> Parser:
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def at_least(lowest: float, kind: type = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (value := kind(text)) >= lowest:
            raise argparse.ArgumentTypeError(f"must be at least {lowest}, not {text}")
        return value

    return number


def add_model_options(parser: Parser, default: str) -> None:
    parser.add_argument("--model", default=default, help="a name, a folder or a Hub id (default: %(default)s)")
    parser.add_argument("--device", help="such as cpu or cuda (default: the fastest)")
