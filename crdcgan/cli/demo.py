"""`crdcgan demo`."""

from argparse import Namespace

from crdcgan.cli.arguments import Commands, add_command, add_model_options
from crdcgan.extras import require


def demo(args: Namespace) -> None:
    """Serve a page for drawing and editing, on this computer only."""
    require("demo")
    from crdcgan import CRDCGANPipeline, TAGANPipeline
    from crdcgan.demo import serve

    pipe = CRDCGANPipeline.from_pretrained(args.model, device=args.device)
    serve(pipe, TAGANPipeline.from_pretrained(args.editor, device=args.device), args.port)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "demo", demo)
    add_model_options(parser, "birds")
    parser.add_argument("--editor", default="birds-edit", help="the editing model (default: %(default)s)")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
