"""The model card: what a model is, what it was trained on and how, and what it scores."""

import re

from crdcgan.models.config import ModelConfig


def _plain(text: str) -> str:
    """Users' text, kept from becoming Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|#&])", r"\\\1", " ".join(text.split()))


def model_card(config: ModelConfig, scores: str = "Not measured. Run `crdcgan evaluate`.") -> str:
    generator = config.generator
    lines = [
        "---\nlibrary_name: crdcgan\npipeline_tag: text-to-image\nlicense: other\n---\n",
        "# A crdcgan model\n",
        f"Draws {generator.size} px pictures from a caption with K = {generator.count} {generator.architecture} generators.",
        "Load it with `crdcgan.CRDCGANPipeline.from_pretrained`.\n",
        "## Data and terms\n",
    ]
    sources = dict.fromkeys((run.data, run.terms or "Terms not stated.") for run in config.runs)
    lines += [f"- {_plain(data)}. {_plain(terms)}" for data, terms in sources] or ["Not recorded."]
    lines += ["\nThe weights are bound by the terms of all the data above.\n", "## Training\n"]
    for run in config.runs:
        lines.append(f"{run.images:,} images in {run.minutes:g} minutes on {_plain(run.hardware)}:\n")
        lines.append(f"    {' '.join(run.command.split())}\n")
    return "\n".join([*lines, "## Scores\n", scores, ""])
