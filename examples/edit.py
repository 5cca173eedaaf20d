"""Recolour a photo by text: `python examples/edit.py [PHOTO]`. Without a photo, it draws one."""

import sys

from crdcgan import CRDCGANPipeline, TAGANPipeline

photo = sys.argv[1] if len(sys.argv) > 1 else CRDCGANPipeline.from_pretrained("birds")("a brown bird", seed=0)[0]
editor = TAGANPipeline.from_pretrained("birds-edit")

editor(photo, "this bird is blue with a white belly", k=3, seed=0).save("edits")
editor.attention(photo, "this bird is blue with a white belly").sheet().save("edit-words.png")
