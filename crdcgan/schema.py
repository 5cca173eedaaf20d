"""Checked construction of dataclasses from JSON and TOML tables."""

import dataclasses
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")


def bounded(default: T, low: float, high: float) -> T:
    """A dataclass field whose value `from_table` keeps within [low, high]."""
    return dataclasses.field(default=default, metadata={"bounds": (low, high)})


def suggestion(name: str, known: Any) -> str:
    """The end of an error message about a mistyped `name`."""
    close = get_close_matches(name.lower(), list(known), n=1)
    return f'Did you mean "{close[0]}"?' if close else f"Known: {', '.join(sorted(known))}."


def from_table(cls: type[T], table: Any, path: str = "") -> T:
    """Build the dataclass `cls`, refusing unknown keys, wrong types and values out of bounds by name."""
    if not isinstance(table, Mapping):
        raise ValueError(f"{path.rstrip('.') or 'the top level'} must be a table, not {table!r}.")
    fields = {field.name: field for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
    hints = get_type_hints(cls)
    values = {}
    for key, value in table.items():
        if key not in fields:
            raise ValueError(f'"{path}{key}" is not a setting. {suggestion(key, fields)}')
        values[key] = _checked(hints[key], value, path + key)
        if bounds := fields[key].metadata.get("bounds"):
            low, high = bounds
            if not low <= values[key] <= high:
                raise ValueError(f"{path}{key} must be between {low:g} and {high:g}, not {value}.")
    return cls(**values)


def _checked(hint: Any, value: Any, name: str) -> Any:
    if dataclasses.is_dataclass(hint):
        return from_table(hint, value, name + ".")  # type: ignore[arg-type]
    if get_origin(hint) is Literal:
        if not any(type(value) is type(choice) and value == choice for choice in get_args(hint)):
            raise ValueError(f"{name} must be one of {', '.join(map(str, get_args(hint)))}, not {value!r}.")
        return value
    if get_origin(hint) is tuple:
        if not isinstance(value, list | tuple):
            raise ValueError(f"{name} must be a list, not {value!r}.")
        return tuple(_checked(get_args(hint)[0], item, name) for item in value)
    if hint is float and type(value) is int:
        return float(value)
    if type(value) is not hint:
        raise ValueError(f"{name} must be of type {hint.__name__}, not {value!r}.")
    return value
