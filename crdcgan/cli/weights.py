"""`crdcgan models`, `push`, `convert` and `export`."""

from argparse import Namespace
from pathlib import Path

from crdcgan.cli.arguments import Commands, add_command
from crdcgan.weights.manifest import named_models


def models(args: Namespace) -> None:
    """List the named models."""
    for name, entry in named_models().items():
        megabytes = sum(file["size"] for file in entry["files"].values()) / 1e6
        place = "bundled" if "bundled" in entry else entry["repository"]
        shape = f"{entry['resolution']} px  K={entry['k']}  {megabytes:4.1f} MB"
        print(f"{name:13} {entry['task']:14} {shape}  {place}  {entry['terms']}")


def push(args: Namespace) -> None:
    """Upload a model, with its card, to the Hugging Face Hub."""
    from crdcgan.weights import hub
    from crdcgan.weights.folder import StoredModel, serialise
    from crdcgan.weights.sources import locate

    stored = StoredModel(locate(args.model))
    print(hub.push(serialise(stored.load(stored.has_discriminator)), args.repository, not args.public, None))


def convert(args: Namespace) -> None:
    """Turn AttnGAN's released files into a model folder."""
    from crdcgan.weights.conversion import convert_attngan
    from crdcgan.weights.folder import CONFIG, save_model

    if (args.output / CONFIG).exists():
        raise ValueError(f"{args.output} already holds a model. Remove it, or choose another folder.")
    save_model(convert_attngan(args.generator, args.text_encoder, args.captions), args.output)
    print(args.output)


def export(args: Namespace) -> None:
    """Write a model as ONNX, with its tokenizer."""
    from crdcgan.export import GRAPH, export_onnx
    from crdcgan.pipeline import CRDCGANPipeline

    export_onnx(CRDCGANPipeline.from_pretrained(args.model, device="cpu").model, args.output)
    print(args.output / GRAPH)


def add_commands(commands: Commands) -> None:
    add_command(commands, "models", models)

    option = add_command(commands, "push", push).add_argument
    option("model", help="a name or a folder")
    option("repository", help="such as me/my-birds; log in first with `hf auth login`")
    option("--public", action="store_true", help="make a new repository public (default: private)")

    option = add_command(commands, "convert", convert).add_argument
    option("--generator", type=Path, required=True, metavar="FILE", help="such as bird_AttnGAN2.pth")
    option("--text-encoder", type=Path, required=True, metavar="FILE", help="such as text_encoder200.pth")
    option("--captions", type=Path, required=True, metavar="FILE", help="captions.pickle")
    option("-o", "--output", type=Path, required=True, metavar="DIR")

    option = add_command(commands, "export", export).add_argument
    option("--model", default="birds", help="a name, a folder or a Hub id (default: %(default)s)")
    option("-o", "--output", type=Path, required=True, metavar="DIR")
