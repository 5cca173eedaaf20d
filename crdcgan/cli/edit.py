"""`crdcgan edit`."""

from argparse import Namespace
from pathlib import Path

from crdcgan.cli.arguments import Commands, add_command, add_model_options


def edit(args: Namespace) -> None:
    """Change a photo as a caption says, at the photo's own size."""
    from crdcgan.editing import TAGANPipeline
    from crdcgan.results import save_as, save_new_pngs, writable_format

    if args.output:
        writable_format(args.output)
    editor = TAGANPipeline.from_pretrained(args.model, device=args.device)
    edits = editor(args.photo, args.prompt, args.k, seed=args.seed, strength=args.strength)
    if not args.output:
        print(*save_new_pngs(edits, Path(), [f"{args.photo.stem}-edited"] * len(edits)), sep="\n")
        return
    numbered = [args.output.with_stem(f"{args.output.stem}-{index}") for index in edits.indices]
    if args.k > 1 and (taken := [path for path in numbered if path.exists()]):
        raise ValueError(f"{taken[0]} exists, and only a file named by -o itself is replaced. Choose another name.")
    for image, path in zip(edits, numbered if args.k > 1 else [args.output], strict=True):
        save_as(image, path)
        print(path)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "edit", edit)
    option = parser.add_argument
    option("photo", type=Path)
    option("prompt")
    option("-o", "--output", type=Path, metavar="FILE", help="default: PHOTO-edited.png in the current folder")
    option("-k", type=int, default=1, help="number of edits; several are numbered FILE-0, FILE-1 and so on")
    option("--strength", type=float, default=1.0, help="0 returns the photo; at most 2")
    option("--seed", type=int)
    add_model_options(parser, "birds-edit")
