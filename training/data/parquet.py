"""Hugging Face Parquet shards, with the photos' bytes inside."""

import io
import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from crdcgan.training.data.columns import Columns, values
from crdcgan.training.data.records import Listing, Record
from crdcgan.training.data.tree import Tree

SHARD = r".*\.parquet"


def _open(path: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)  # streamed: a row group can be gigabytes
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from None


def _rows(shard: pq.ParquetFile, columns: list[str]) -> Iterator[dict[str, Any]]:
    for batch in shard.iter_batches(64, columns=columns):
        yield from batch.to_pylist()


def _photo_column(path: Path, shard: pq.ParquetFile) -> str:
    for column in shard.schema_arrow:
        if column.type in (pa.binary(), pa.large_binary()):
            return column.name
        if pa.types.is_struct(column.type) and column.type.get_field_index("bytes") >= 0:
            return column.name
    raise ValueError(f"{path} has no column of image bytes; its columns are {', '.join(shard.schema_arrow.names)}.")


def _class_names(shard: pq.ParquetFile, column: str) -> dict[str, str]:
    """The `datasets` library stores classes as numbers, and their names in the file's metadata."""
    info = json.loads((shard.schema_arrow.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    feature = info.get("features", {}).get(column, {})
    feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
    return {str(number): name for number, name in enumerate(feature.get("names", []))}


def read_parquet(tree: Tree, split: str) -> Listing:
    listing = Listing("Parquet")
    for path in tree.in_split(tree.named(SHARD), split):
        shard = _open(path)
        _photo_column(path, shard)
        _, captions, labels = Columns.among(shard.schema_arrow.names)
        if not captions:
            raise ValueError(f'{path} has no "text" column; its columns are {", ".join(shard.schema_arrow.names)}.')
        names = _class_names(shard, labels[0]) if labels else {}
        for number, row in enumerate(_rows(shard, captions + labels[:1])):
            own = tuple(names.get(label, label) for label in values(row[c] for c in labels[:1]) if label != "-1")
            listing.add(Record(path, values(row[c] for c in captions), own, row=number), "its text is empty")
    return listing


def photo_sources(records: Sequence[Record]) -> Iterator[Path | io.BytesIO]:
    """Something to open for each record, in order, in one pass over each shard."""
    for path, own in groupby(records, lambda record: record.path):
        rows = [record.row for record in own]
        if rows[0] is None:
            yield from [path] * len(rows)
            continue
        shard, wanted = _open(path), set(rows)
        column = _photo_column(path, shard)
        for number, row in enumerate(_rows(shard, [column])):
            if number in wanted:
                cell = row[column]
                yield io.BytesIO((cell["bytes"] if isinstance(cell, dict) else cell) or b"")
