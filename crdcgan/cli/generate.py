"""`crdcgan generate`."""

from argparse import Namespace
from pathlib import Path

from crdcgan.cli.arguments import Commands, add_command, add_model_options


def generate(args: Namespace) -> None:
    """Draw pictures from a prompt, or from a file of prompts. Earlier pictures are never replaced."""
    from crdcgan.pipeline import CRDCGANPipeline

    pipe = CRDCGANPipeline.from_pretrained(
        args.model, device=args.device, with_discriminator=args.candidates is not None
    )
    options = {"seed": args.seed, "size": args.size, "truncation": args.truncation, "candidates": args.candidates}
    if args.prompts:
        from crdcgan.prompt_files import draw_prompt_file

        print(
            f"Wrote {draw_prompt_file(pipe, args.prompts, args.output, args.k, **options):,} pictures to {args.output}"
        )
    else:
        print(*pipe(args.prompt, args.k, **options).save(args.output), sep="\n")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "generate", generate)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("prompt", nargs="?")
    source.add_argument("--prompts", type=Path, metavar="FILE", help="UTF-8 text with one prompt on each line")
    option = parser.add_argument
    option("-k", type=int, help="pictures per prompt (default: one per generator)")
    option("-o", "--output", type=Path, default=Path(), metavar="DIR", help="default: the current folder")
    option("--seed", type=int, help="default: a fresh one, which each file's name shows")
    option("--size", type=int, help="64, 128 or 256")
    option("--truncation", type=float, default=1.0, help="below 1: more typical pictures, less variety")
    option("--candidates", type=int, help="draw this many per prompt and keep the k best")
    add_model_options(parser, "birds")
