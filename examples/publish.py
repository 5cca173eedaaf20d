"""Publish a model and load it back: `python examples/publish.py MODEL me/my-model`, after `hf auth login`."""

import sys

from crdcgan import CRDCGANPipeline

model, repository = sys.argv[1:]
print(CRDCGANPipeline.from_pretrained(model).push_to_hub(repository, private=True))
print(CRDCGANPipeline.from_pretrained(repository).config.generator)
