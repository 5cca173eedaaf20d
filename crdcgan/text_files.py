"""Reading the text files that users write."""

from collections.abc import Iterator
from pathlib import Path


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, each ending in a newline whichever way it was saved."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line in file:
                if "\0" in line:  # UTF-16 with no byte order mark is valid UTF-8
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    return "".join(read_lines(path))


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    return ((number, line.strip()) for number, line in enumerate(read_lines(path), 1) if line.strip())
