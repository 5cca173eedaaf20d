"""The one record type that every reader produces."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Record:
    path: Path  # the photo, or the Parquet file that holds it
    captions: tuple[str, ...]
    labels: tuple[str, ...] = ()
    box: tuple[float, float, float, float] | None = None  # the subject: left, top, width, height
    row: int | None = None  # within a Parquet file

    @property
    def name(self) -> str:
        return str(self.path) if self.row is None else f"{self.path}, row {self.row + 1}"


@dataclass
class Listing:
    """What a reader found, and each thing that it had to leave out, with the cause."""

    layout: str
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def add(self, record: Record, cause_of_no_caption: str) -> None:
        if record.captions:
            self.records.append(record)
        else:
            self.problems.append(f"{record.name}: no caption ({cause_of_no_caption}).")


def label_groups(records: Sequence[Record]) -> list[int]:
    """A number per photo, equal for photos with the same labels. An unlabelled photo is a group of its own."""
    numbers: dict[object, int] = {}
    return [numbers.setdefault(record.labels or index, len(numbers)) for index, record in enumerate(records)]
