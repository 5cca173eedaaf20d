"""Bundle a model with the package: `python training/bundle.py MODEL NAME [--scores REPORT.json ...]`."""

import argparse
import json
from pathlib import Path

from crdcgan.training.evaluation.report import Report

from crdcgan.weights.card import model_card
from crdcgan.weights.folder import StoredModel, serialise, sha256, write_folder
from crdcgan.weights.manifest import MANIFEST, PACKAGE, named_models
from crdcgan.weights.sources import locate

TERMS = "non-commercial research and education only"


def bundle(source: str, name: str, scores: list[Path]) -> None:
    model = StoredModel(locate(source)).load(with_discriminator=True)
    tables = "\n\n".join(Report.read(path).markdown() for path in scores)
    model.card = model_card(model.config, tables) if scores else model_card(model.config)
    files, folder, config = serialise(model), f"pretrained/{name}", model.config
    write_folder(files, PACKAGE / folder)
    entry = {
        "task": config.task,
        "resolution": config.generator.size,
        "k": config.generator.count,
        "bundled": folder,
        "terms": TERMS,
        "files": {file: {"size": len(data), "sha256": sha256(data)} for file, data in sorted(files.items())},
    }
    MANIFEST.write_text(json.dumps({"models": dict(sorted((named_models() | {name: entry}).items()))}, indent=2) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("name")
    parser.add_argument("--scores", type=Path, nargs="+", default=[], help="from `evaluate --json`, for the card")
    args = parser.parse_args()
    bundle(args.model, args.name, args.scores)
