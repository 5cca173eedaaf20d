"""Layouts with one text file of captions per photo: side by side, CUB-200-2011 and Oxford-102."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from crdcgan.training.data.columns import values
from crdcgan.training.data.records import Listing, Record
from crdcgan.training.data.tree import Tree, folded

from crdcgan.pickles import load_data_pickle
from crdcgan.text_files import filled_lines

CUB_INDEX = r"image_class_labels\.txt"
OXFORD_CLASS_FOLDER = r"class_(\d+)"
OXFORD_TEST_CLASSES = range(1, 21)


def _add(listing: Listing, record: Record, caption_file: Path | None) -> None:
    try:
        captions = values(line for _, line in filled_lines(caption_file)) if caption_file else ()
    except (OSError, ValueError) as error:
        listing.add(record, str(error).rstrip("."))
    else:
        cause = f"{caption_file.name} is empty" if caption_file else f"there is no {record.path.stem}.txt"
        listing.add(replace(record, captions=captions), cause)


def _by_stem(paths: Iterable[Path]) -> dict[str, Path]:
    return {folded(path.stem): path for path in paths}


def _pickled_split(tree: Tree, split: str) -> set[str] | None:
    """The stems that AttnGAN's train/filenames.pickle or test/filenames.pickle lists, if the folder has them."""
    if not (pickles := tree.named(r"filenames\.pickle")):
        return None
    return {folded(Path(name).name) for path in tree.in_split(pickles, split) for name in load_data_pickle(path)}


def read_side_by_side(tree: Tree, split: str) -> Listing:
    listing = Listing("photos with caption files")
    for photo in tree.in_split(tree.photos, split):
        caption_file = tree.find(photo.parent, f"{photo.stem}.txt") or tree.find(photo.parent, f"{photo.name}.txt")
        _add(listing, Record(photo, ()), caption_file)
    return listing


def _cub_table(tree: Tree, folder: Path, name: str) -> dict[str, str]:
    path = tree.find(folder, name)
    rows = (line.partition(" ") for _, line in filled_lines(path)) if path else ()
    return {number: value.strip() for number, _, value in rows}


def read_cub(tree: Tree, split: str) -> Listing:
    folder = tree.named(CUB_INDEX)[0].parent
    names, boxes, training = (
        _cub_table(tree, folder, f"{n}.txt") for n in ("images", "bounding_boxes", "train_test_split")
    )
    stems, texts = _pickled_split(tree, split), _by_stem(tree.named(r".*\.txt"))
    listing = Listing(f"CUB-200-2011 ({'official' if stems is None else 'AttnGAN'} {split} split)")
    for number, name in names.items():
        stem = folded(Path(name).stem)
        if not (stem in stems if stems is not None else (training.get(number, "1") == "1") == (split == "train")):
            continue
        if not (photo := tree.find(folder / "images", name)):
            listing.problems.append(f'{folder / "images.txt"}: "{name}" is not in {folder / "images"}.')
            continue
        box = None
        if number in boxes:
            left, top, width, height = map(float, boxes[number].split())
            box = (left, top, width, height)
        _add(listing, Record(photo, (), (re.sub(r"^\d+\.", "", photo.parent.name),), box), texts.get(stem))
    return listing


def oxford_caption_files(tree: Tree) -> list[Path]:
    return [path for path in tree.named(r"image_\d+\.txt") if re.fullmatch(OXFORD_CLASS_FOLDER, path.parent.name)]


def read_oxford(tree: Tree, split: str) -> Listing:
    stems, texts = _pickled_split(tree, split), _by_stem(oxford_caption_files(tree))
    listing = Listing(f"Oxford-102 ({split} split{', classes 1-20 being the test split' if stems is None else ''})")
    for photo in tree.photos:
        stem = folded(photo.stem)
        number = int(texts[stem].parent.name.split("_")[1]) if stem in texts else 0
        if stem in stems if stems is not None else (number in OXFORD_TEST_CLASSES) != (split == "train"):
            _add(listing, Record(photo, (), (f"class{number}",)), texts.get(stem))
    return listing
