"""A folder's files, found by name whatever the letter case, slash or Unicode form."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

PHOTO_SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SPLIT_OF = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval"), "test"),
}


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def split_named(name: str) -> str | None:
    """The split that a folder ("train", "val2017") or a shard ("test-00000-of-00002.parquet") is named after."""
    shard = re.fullmatch(r"([a-z]+)(\d{4}|([-_][\w-]+)?\.parquet)?", name.lower())
    return SPLIT_OF.get(shard[1]) if shard else None


class Tree:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise ValueError(f"{root} is not a folder.")
        self.root = root
        self.files: list[Path] = []
        visited = set()
        for folder, subfolders, names in os.walk(root, followlinks=True):
            if (real := os.path.realpath(folder)) in visited:  # a link back up the tree
                subfolders.clear()
                continue
            visited.add(real)
            subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
            self.files += (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        self.photos = [path for path in self.files if path.suffix.lower() in PHOTO_SUFFIXES]
        self._by_name = defaultdict(list)
        for path in self.files:
            self._by_name[folded(path.as_posix())].append(path)

    def find(self, folder: Path, name: str) -> Path | None:
        wanted = Path(os.path.normpath(folder / name.strip().replace("\\", "/")))
        matches = self._by_name.get(folded(wanted.as_posix()), [])
        return wanted if wanted in matches else matches[0] if len(matches) == 1 else None

    def named(self, pattern: str) -> list[Path]:
        return [path for path in self.files if re.fullmatch(pattern, path.name, re.IGNORECASE)]

    def in_split(self, paths: list[Path], split: str) -> list[Path]:
        """The paths of one split or, when no folder or shard is named after a split, all of them."""
        splits = [next(filter(None, map(split_named, path.relative_to(self.root).parts)), None) for path in paths]
        if not any(splits):
            return paths
        if split not in splits and not (split == "train" and None in splits):
            found = " and ".join(sorted(set(filter(None, splits))))
            raise ValueError(f"{self.root} has no {split} split, only {found}. Name the folder that you mean.")
        return [path for path, own in zip(paths, splits, strict=True) if (own or "train") == split]
