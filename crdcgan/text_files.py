"""Reading the text files that users write."""

from collections.abc import Iterator
from pathlib import Path

MAX_LINE = 10_000_000  # characters


def _pieces(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, each ending in a newline whichever way it was saved; very long ones in pieces."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            while piece := file.readline(MAX_LINE):
                if "\0" in piece:  # UTF-16 with no byte order mark is valid UTF-8
                    raise UnicodeError
                yield piece
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    return "".join(_pieces(path))


def read_lines(path: Path) -> Iterator[str]:
    for number, line in enumerate(_pieces(path), 1):
        if len(line) == MAX_LINE:
            raise ValueError(f"{path}, line {number}: past the limit of {MAX_LINE:,} characters.")
        yield line


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    return ((number, line.strip()) for number, line in enumerate(read_lines(path), 1) if line.strip())
