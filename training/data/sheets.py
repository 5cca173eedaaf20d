"""The Hugging Face image folder: photos listed in metadata.jsonl or metadata.csv."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crdcgan.training.data.columns import Columns, values
from crdcgan.training.data.records import Listing, Record
from crdcgan.training.data.tree import Tree, folded

from crdcgan.text_files import filled_lines, read_lines

SHEET = r"metadata\.(jsonl|csv|tsv)"
SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 20
NEEDED = 'a "file_name" and a "text"'
Rows = Iterator[tuple[int, dict[str, Any]]]


def _jsonl_rows(sheet: Path) -> Rows:
    for number, line in filled_lines(sheet):
        try:
            row = json.loads(line)
        except ValueError as error:
            raise ValueError(f"{sheet}, row {number}: not JSON ({error}). Write one object on each line.") from None
        if not isinstance(row, dict) or not Columns.among(row).files:
            raise ValueError(f"{sheet}, row {number}: each line needs an object with {NEEDED}.")
        yield number, row


def _find_header(sheet: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names. It is known by its names, so titles above it do no harm."""
    for number, line in zip(range(1, HEADER_WITHIN_LINES + 1), lines, strict=False):
        for separator in SEPARATORS:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if (columns := Columns.among(names)).files and columns.captions:
                # A repeated name gets trailing spaces, which keep its cells apart and are otherwise ignored.
                return number, separator, [name + " " * names[:i].count(name) for i, name in enumerate(names)]
    raise ValueError(f"{sheet} has no header row with {NEEDED} column.")


def _csv_rows(sheet: Path) -> Rows:
    lines = read_lines(sheet)
    try:
        offset, separator, names = _find_header(sheet, lines)
    except csv.Error as error:
        raise ValueError(f"{sheet}: {error}.") from None
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            number = offset + reader.line_num
            if "".join(cells[len(names) :]).strip():
                raise ValueError(
                    f"{sheet}, row {number}: more cells than columns. Quote text that holds {separator!r}."
                )
            if "".join(cells).strip() and cells != names:
                yield number, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise ValueError(f"{sheet}, row {offset + reader.line_num}: {error}. Check the quotation marks.") from None


def read_sheets(tree: Tree, split: str) -> Listing:
    listing, photos = Listing("image folder"), tree.in_split(tree.photos, split)
    by_stem = {(photo.parent, folded(photo.stem)): photo for photo in photos}
    found: dict[Path, tuple[tuple[str, ...], tuple[str, ...]]] = {}
    sheets = tree.named(SHEET)
    for sheet in sheets:
        if twins := [other.name for other in sheets if other.parent == sheet.parent and other != sheet]:
            raise ValueError(f"{sheet.parent} holds both {sheet.name} and {twins[0]}. Keep one.")
        if not any(sheet.parent in photo.parents for photo in photos):
            continue  # another split's
        for number, row in (_jsonl_rows if sheet.suffix.lower() == ".jsonl" else _csv_rows)(sheet):
            columns, where = Columns.among(row), f"{sheet}, row {number}"
            name = str(row[columns.files[0]] or "").strip() if columns.files else ""
            if photo := tree.find(sheet.parent, name):
                captions, labels = found.get(photo, ((), ()))  # a photo may have one row per caption
                try:
                    captions += values(row[column] for column in columns.captions)
                    found[photo] = captions, labels + values(row[column] for column in columns.labels[:1])
                except ValueError as error:
                    raise ValueError(f"{where}: {error}") from None
            else:
                similar = by_stem.get(((sheet.parent / name).parent, folded(Path(name).stem)))
                hint = f" (found {similar.name!r})" if similar else ""
                listing.problems.append(
                    f"{where}: {name!r} is not in {sheet.parent}{hint}. Fix the name or remove the row."
                )
    for photo in photos:
        listing.add(Record(photo, *found.get(photo, ((), ()))), "no row of the sheet gives it one")
    return listing
