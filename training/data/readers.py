"""Chooses the reader from what a folder holds."""

import os
from dataclasses import replace
from pathlib import Path

from crdcgan.training.data import caption_files, coco, parquet, sheets
from crdcgan.training.data.records import Listing
from crdcgan.training.data.tree import Tree, folded


def _read(tree: Tree, split: str) -> Listing:
    if tree.named(coco.CAPTIONS):
        return coco.read_coco(tree, split)
    if tree.named(caption_files.CUB_INDEX):
        return caption_files.read_cub(tree, split)
    if caption_files.oxford_caption_files(tree):
        return caption_files.read_oxford(tree, split)
    if tree.named(parquet.SHARD) and not tree.photos:
        return parquet.read_parquet(tree, split)
    listing = (sheets.read_sheets if tree.named(sheets.SHEET) else caption_files.read_side_by_side)(tree, split)
    folders = {record.path.parent for record in listing.records}
    if len(folders) > 1 and not any(record.labels for record in listing.records):
        top = Path(os.path.commonpath(folders))
        listing.records = [replace(r, labels=r.path.parent.relative_to(top).parts[-1:]) for r in listing.records]
    return listing


def read_folder(folder: Path, split: str = "train") -> Listing:
    """The captioned photos of `split`, or all of them when the folder has no splits."""
    listing = _read(Tree(Path(os.path.normpath(folder.absolute()))), split)
    if not listing.records:
        cause = f"The first problem: {listing.problems[0]}" if listing.problems else f"Read as: {listing.layout}."
        raise ValueError(f"{folder} holds no captioned photos. {cause}")
    listing.records = [
        replace(record, labels=tuple(sorted({" ".join(folded(x).replace("_", " ").split()) for x in record.labels})))
        for record in sorted(listing.records, key=lambda record: (folded(str(record.path)), record.row))
    ]
    return listing
