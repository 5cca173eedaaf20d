"""Scores with all that is needed to repeat them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from crdcgan.files import written_aside
from crdcgan.weights.card import plain


def shown(value: float | None) -> str:
    return "" if value is None else f"{value:.{3 if abs(value) < 1 else 2 if abs(value) < 10 else 1}f}"


@dataclass
class Result:
    metric: str
    value: float
    real: float | None  # the same measure for real photos
    network: str
    counts: str


@dataclass
class Report:
    subject: str
    data: str
    split: str
    seed: int
    settings: str
    results: list[Result] = field(default_factory=list)

    def markdown(self) -> str:
        rows = [f"| {r.metric} | {shown(r.value)} | {shown(r.real)} | {r.network} | {r.counts} |" for r in self.results]
        title = f"On the {self.split} split of {plain(self.data)}, seed {self.seed}, {self.settings}."
        return "\n".join(
            [title, "", "| Measure | Score | Real photos | Network | Counts |", "|---|---|---|---|---|", *rows]
        )

    def write(self, path: Path) -> None:
        with written_aside(path) as aside:
            aside.write_text(json.dumps(asdict(self), indent=2) + "\n")

    @classmethod
    def read(cls, path: Path) -> "Report":
        table = json.loads(path.read_text())
        return cls(**table | {"results": [Result(**result) for result in table["results"]]})
