"""COCO 2014 and 2017: captions, and labels from the instance annotations."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from crdcgan.training.data.columns import values
from crdcgan.training.data.records import Listing, Record
from crdcgan.training.data.tree import Tree

from crdcgan.text_files import read_text

CAPTIONS = r"captions_(train|val)\d{4}\.json"
_USED_KEYS = {"images", "annotations", "categories", "id", "image_id", "category_id", "caption", "file_name", "name"}


def _load(path: Path) -> Any:
    # Outlines are dropped as they are parsed: they are nine tenths of an instance file.
    return json.loads(read_text(path), object_hook=lambda table: {k: v for k, v in table.items() if k in _USED_KEYS})


def read_coco(tree: Tree, split: str) -> Listing:
    part = "train" if split == "train" else "val"  # COCO's test photos have no captions
    files = tree.named(rf"captions_{part}\d{{4}}\.json")
    if len(files) != 1:
        raise ValueError(f"{tree.root} should hold one captions_{part}YEAR.json, and holds {len(files)}.")
    path, name = files[0], files[0].stem.split("_")[1]
    listing, photos = Listing(f"COCO {name}"), {photo.name.lower(): photo for photo in tree.photos}
    captions, labels = defaultdict(list), defaultdict(list)
    try:
        table = _load(path)
        for annotation in table["annotations"]:
            captions[annotation["image_id"]].append(annotation["caption"])
        images = [(image["id"], image["file_name"]) for image in table["images"]]
        if instances := tree.find(path.parent, f"instances_{name}.json"):
            table = _load(path := instances)
            categories = {category["id"]: category["name"] for category in table["categories"]}
            for annotation in table["annotations"]:
                labels[annotation["image_id"]].append(categories[annotation["category_id"]])
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is not a COCO annotation file ({error!r}).") from None
    for number, file_name in images:
        if photo := photos.get(file_name.lower()):
            listing.add(Record(photo, values(captions[number]), tuple(labels[number])), f"{files[0].name} has none")
        else:
            listing.problems.append(f'{files[0]}: "{file_name}" is not in {tree.root}.')
    return listing
