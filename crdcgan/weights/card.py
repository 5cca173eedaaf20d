"""The model card: what a model is, what it was trained on and how, and what it scores."""

import re

from crdcgan.models.config import PIPELINE_OF, ModelConfig


def plain(text: str) -> str:
    """Users' text, kept from becoming Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|#&])", r"\\\1", " ".join(text.split()))


def model_card(config: ModelConfig, scores: str = "Not measured. Run `crdcgan evaluate`.") -> str:
    generator = config.generator
    if generator.edits:
        tag, purpose = "image-to-image", f"Edits a photo by text, with the {generator.architecture} architecture."
    else:
        tag, purpose = (
            "text-to-image",
            f"{generator.count} {generator.architecture} generators draw {generator.size} px pictures from a caption.",
        )
    lines = [
        f"---\nlibrary_name: crdcgan\npipeline_tag: {tag}\nlicense: other\n---\n",
        "# A crdcgan model\n",
        f"{purpose} Load it with `crdcgan.{PIPELINE_OF[config.task]}.from_pretrained`.\n",
        "## Data and terms\n",
    ]
    sources = dict.fromkeys((run.data, run.terms or "Terms not stated.") for run in config.runs)
    lines += [f"- {plain(data)}. {plain(terms)}" for data, terms in sources] or ["Not recorded."]
    lines += ["\nThe weights are bound by the terms of all the data above.\n", "## Training\n"]
    if len(config.runs) > 1:
        lines.append("Each run went on from the one before it, with the code and the defaults of its time.\n")
    for run in config.runs:
        lines.append(
            f"{run.images:,} images on {plain(run.hardware)} ({run.minutes:g} minutes, any pauses included):\n"
        )
        lines.append(f"    {' '.join(run.command.split())}\n")
    return "\n".join([*lines, "## Scores\n", scores, ""])
