"""From a preset and overrides to checked settings."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crdcgan.training.settings import Settings

from crdcgan.schema import from_table, suggestion
from crdcgan.text_files import read_text

PRESETS = Path(__file__).parent / "presets"
DEFAULT_PRESET = "compact"
Table = dict[str, Any]


def preset_names() -> list[str]:
    return sorted(path.relative_to(PRESETS).with_suffix("").as_posix() for path in PRESETS.rglob("*.toml"))


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    result = dict(base)
    for key, value in changes.items():
        key = key.lower().replace("-", "_")
        nested = isinstance(value, Mapping) and isinstance(result.get(key, {}), Mapping)
        result[key] = merged(result.get(key, {}), value) if nested else value
    return result


def read_preset(name: str, folder: Path = Path(), within: tuple[Path, ...] = ()) -> Table:
    """A bundled preset or a TOML file, laid over the presets that its `base` names."""
    path = PRESETS / f"{name.lower()}.toml" if name.lower() in preset_names() else folder / name
    if not path.is_file():
        raise ValueError(f'"{name}" is neither a preset nor a file. {suggestion(name, preset_names())}')
    if path.resolve() in within:
        raise ValueError(f"{path} is its own base.")
    try:
        own = merged({}, tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None
    bases, table = own.pop("base", []), dict[str, Any]()
    for base in bases if isinstance(bases, list) else [bases]:
        table = merged(table, read_preset(str(base), path.parent, (*within, path.resolve())))
    return merged(table, own)


def parse_overrides(assignments: Sequence[str]) -> Table:
    """`["losses.diversity=2"]` as a table. A value that is not TOML is taken as text."""
    table: Table = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise ValueError(f'--set needs NAME=VALUE, such as losses.diversity=2, not "{assignment}".')
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text.strip()
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        table = merged(table, value)
    return table


def resolve(*tables: Mapping[str, Any]) -> Settings:
    """The defaults, overridden by each table in turn."""
    result = asdict(Settings())
    for table in tables:
        result = merged(result, table)
    return from_table(Settings, result)


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def differences(old: Settings, new: Settings) -> str:
    pairs = zip(flattened(asdict(old)), flattened(asdict(new)), strict=True)
    return "; ".join(f"{name} is {before!r}, not {after!r}" for (name, before), (_, after) in pairs if before != after)
