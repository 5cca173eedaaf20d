"""What a sheet's or a Parquet file's columns mean, and what their cells hold."""

import ast
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

FILE = r"(image|img|photo)?(file)?(name|path)|file|image|img|photo"
CAPTION = r"(text|caption|prompt|description|sentence)s?\d*"
LABEL = r"(label|class|category|classe|categorie)s?(name)?"


class Columns(NamedTuple):
    files: list[str]  # the likeliest first
    captions: list[str]
    labels: list[str]

    @classmethod
    def among(cls, names: Iterable[str]) -> "Columns":
        plain = {name: re.sub(r"[\W_]", "", name).lower() for name in names}
        files, captions, labels = (
            [n for n in plain if re.fullmatch(kind, plain[n])] for kind in (FILE, CAPTION, LABEL)
        )
        return cls(sorted(files, key=lambda name: (plain[name] != "filename", plain[name] == "name")), captions, labels)


def values(cells: Iterable[Any]) -> tuple[str, ...]:
    """The non-blank values in `cells`, each of which holds one, a list, or a list as JSON or pandas writes it."""
    found: list[str] = []
    for cell in cells:
        if isinstance(cell, str) and re.fullmatch(r"\[\s*(['\"].*['\"]|[\d, ]*)\s*\]", cell.strip(), re.DOTALL):
            try:
                cell = ast.literal_eval(cell.strip())
            except (SyntaxError, ValueError):
                raise ValueError(f"{cell[:60]} looks like a list, but its quotes do not match.") from None
        if isinstance(cell, dict):
            raise ValueError(f"expected text or a list of texts, found {str(cell)[:60]}.")
        if isinstance(cell, list):
            found += values(cell)
        elif cell is not None and cell == cell and (text := " ".join(str(cell).split())):  # NaN is pandas' blank
            found.append(text)
    return tuple(found)
