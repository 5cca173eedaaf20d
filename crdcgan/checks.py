"""Checks of the arguments that both pipelines take."""

import secrets
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

MAX_PICTURES_PER_PROMPT = 10_000
MAX_PIXELS_PER_CALL = 50_000 * 256 * 256  # 13 GB of PIL images
MAX_SEED = 2**64 - 1


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be between {low} and {high:,}, not {value}.")
    return int(value)


def real_number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not low <= float(value) <= high:
        raise ValueError(f"{name} must be between {low:g} and {high:g}, not {value}.")
    return float(value)


def prompt_list(prompt: str | Iterable[str]) -> list[str]:
    if isinstance(prompt, bytes) or not isinstance(prompt, Iterable):
        raise TypeError(f"prompt must be a string or a list of strings, not {type(prompt).__name__}.")
    if not (prompts := [prompt] if isinstance(prompt, str) else list(prompt)):
        raise ValueError("The list of prompts is empty.")
    return prompts


def seed_list(seed: int | Iterable[int] | None, prompts: int) -> list[int]:
    if seed is None:
        return [secrets.randbits(32) for _ in range(prompts)]
    seeds = list(seed) if isinstance(seed, Iterable) and not isinstance(seed, str) else [seed] * prompts
    if len(seeds) != prompts:
        raise ValueError(f"There are {len(seeds)} seeds for {prompts} prompts. Give one seed, or one per prompt.")
    return [whole_number("seed", value, 0, MAX_SEED) for value in seeds]


def index_list(k: int | None, indices: Sequence[int] | None, default_k: int) -> list[int]:
    if indices is None:
        return list(range(whole_number("k", default_k if k is None else k, 1, MAX_PICTURES_PER_PROMPT)))
    if k is not None:
        raise ValueError("Give k or indices, not both.")
    if not isinstance(indices, Iterable):
        raise TypeError(f"indices must be a list, such as [3], not {indices!r}.")
    whole_number("The number of indices", len(indices), 1, MAX_PICTURES_PER_PROMPT)
    return [whole_number("An index", index, 0, 2**32) for index in indices]


def output_fits(output_type: str, pictures: int, pixels: int) -> None:
    if output_type not in ("pil", "np", "pt"):
        raise ValueError(f'output_type must be "pil", "np" or "pt", not {output_type!r}.')
    pixels *= 1 if output_type == "pil" else 6  # floats, and one copy of them
    if pictures * pixels > MAX_PIXELS_PER_CALL:
        raise ValueError(
            f"One call returns at most {MAX_PIXELS_PER_CALL // pixels:,} pictures of this size, not {pictures:,}. "
            "Make several calls, or stream to disk with `crdcgan generate --prompts`."
        )
