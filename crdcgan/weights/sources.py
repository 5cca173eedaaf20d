"""From what a user names to the place that holds the model's files."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from crdcgan.schema import suggestion
from crdcgan.weights.errors import ModelError
from crdcgan.weights.manifest import PACKAGE, named_models


@dataclass
class Source:
    name: str  # for messages
    public_name: str  # for picture files, which get shared: never a whole path
    fetch: Callable[[str], Path]  # raises FileNotFoundError for a file that is not there
    hashes: Mapping[str, str] = field(default_factory=dict)  # the manifest's


def _hub_files(repository: str, **options: Any) -> Callable[[str], Path]:
    from crdcgan.weights.hub import HubFiles  # the Hub client takes a tenth of a second to import

    return HubFiles(repository, **options)


def _own_file(folder: Path, name: str) -> Path:
    """Refuses links out of the folder: a card linked to a private file would be read, then saved or pushed."""
    path, home = (folder / name).resolve(), folder.resolve()
    if home.parent.name == "snapshots":  # the Hub's cache links each file to a blob elsewhere in the cache
        home = home.parents[2] if home.parents[1].name.startswith("models--") else home
    if not path.is_relative_to(home) or (path.exists() and not path.is_file()):
        raise ModelError(f"{name} of {folder} is a link out of the folder, or not a file. Put the file itself there.")
    return path


def locate(name: str | PathLike[str], **hub_options: Any) -> Source:
    """A manifest name wins over a folder of that name ("birds" may well hold pictures); "./birds" is the folder."""
    if not isinstance(name, str | PathLike):
        raise TypeError(f"A model is named by a string or a path, not {type(name).__name__}.")
    models = named_models()
    if isinstance(name, str) and (entry := models.get(name)):
        hashes = {file: listed["sha256"] for file, listed in entry["files"].items()}
        if "bundled" in entry:
            return Source(name, name, (PACKAGE / entry["bundled"]).joinpath, hashes)
        return Source(
            name, name, _hub_files(entry["repository"], **hub_options | {"revision": entry["revision"]}), hashes
        )
    if str(name) and (folder := Path(name).expanduser().absolute()).is_dir():
        if not (folder / "config.json").exists() and (folder / "model" / "config.json").exists():
            raise ModelError(f"{name} has no config.json: it is a run folder, whose model is {Path(name, 'model')}.")
        return Source(str(name), folder.name, partial(_own_file, folder))
    if isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return Source(name, name, _hub_files(name, **hub_options))
    raise ModelError(f'"{name}" is not a model name, a folder or a Hub id. {suggestion(str(name), models)}')
