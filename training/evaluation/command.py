"""What `crdcgan evaluate` does with its arguments."""

from argparse import Namespace
from pathlib import Path

from crdcgan.training.data.readers import read_folder
from crdcgan.training.data.records import Listing, Record
from crdcgan.training.data.sheets import SHEET
from crdcgan.training.data.tree import Tree
from crdcgan.training.evaluation.comparison import Comparison
from crdcgan.training.evaluation.edits import measure_edits
from crdcgan.training.evaluation.models import measure_model
from crdcgan.training.evaluation.networks import Inception2015
from crdcgan.training.evaluation.pictures import measure_folder
from crdcgan.training.evaluation.report import Report
from crdcgan.training.evaluation.sets import PhotoSet
from crdcgan.training.memory import keep_freed_memory
from crdcgan.training.precision import Precision

from crdcgan.editing import TAGANPipeline
from crdcgan.hardware import best_device, checked_device
from crdcgan.pipeline import CRDCGANPipeline
from crdcgan.weights.folder import StoredModel
from crdcgan.weights.sources import locate

QUICK_PHOTOS, QUICK_LPIPS_SETS, LPIPS_SETS = 300, 4, 40


def _any_pictures(folder: Path) -> Listing:
    tree = Tree(folder.absolute())
    if tree.named(SHEET):
        return read_folder(folder)
    if not tree.photos:
        raise ValueError(f"{folder} holds no pictures.")
    return Listing("pictures", [Record(path, ()) for path in tree.photos])


def _other_split(folder: Path, test: PhotoSet, most: int | None) -> PhotoSet | None:
    try:
        listing = read_folder(folder, "train")
    except ValueError:
        return None
    return None if listing.records[0].name == test.photos.records[0].name else PhotoSet.of(listing, most)


def evaluate(args: Namespace) -> Report:
    if args.json and (args.json.is_dir() or not args.json.absolute().parent.is_dir()):
        raise ValueError(f"Cannot write the report to {args.json}. Name a file in a folder that exists.")
    keep_freed_memory()
    precision = Precision.choose(checked_device(args.device) if args.device else best_device(), args.precision)
    stored = None if args.pictures else StoredModel(locate(args.model))
    if args.inception_only and stored and stored.config.task == "editing":
        raise ValueError(f"{args.model} is an editor, which Inception does not measure. Leave out --inception-only.")
    older = Inception2015(args.inception_2015, precision.device) if args.inception_2015 else None
    most = args.photos or (QUICK_PHOTOS if args.quick else None)
    test = PhotoSet.of(read_folder(args.data, args.split), most)
    if len(test) < 2:
        raise ValueError(f"Evaluation needs at least 2 photos, and {args.data} has {len(test)}.")
    subject = stored.source.public_name if stored else args.pictures.absolute().name
    settings = f"networks in {str(precision.dtype).removeprefix('torch.')}"
    report = Report(subject, args.data.absolute().name, args.split, args.seed, settings)
    if stored and stored.config.task == "editing":
        editor = TAGANPipeline.from_pretrained(args.model, device=precision.device)
        report.settings, report.results = "strength 1", measure_edits(editor, test, args.seed)
        return report
    samples, lpips_sets = args.samples or (most if args.quick else None), QUICK_LPIPS_SETS if args.quick else LPIPS_SETS
    train = _other_split(args.data, test, most)
    against = Comparison(test, train, precision, args.seed, lpips_sets, older, args.inception_only)
    if stored:
        pipe = CRDCGANPipeline.from_pretrained(
            args.model, device=precision.device, with_discriminator=stored.has_discriminator
        )
        report.settings += f", truncation {args.truncation:g}" + (
            f", {args.candidates} candidates" if args.candidates else ""
        )
        report.results = measure_model(against, pipe, samples, truncation=args.truncation, candidates=args.candidates)
    else:
        if len(pictures := PhotoSet.of(_any_pictures(args.pictures), samples)) < 2:
            raise ValueError(f"Evaluation needs at least 2 pictures, and {args.pictures} has {len(pictures)}.")
        report.results = measure_folder(against, pictures)
    return report
