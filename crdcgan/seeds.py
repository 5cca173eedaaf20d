"""Random streams that are named by their purpose, so that none depends on another or on global state."""

import hashlib

import numpy as np


def derive_seed(*parts: int | str) -> int:
    """A 53-bit seed (exact in JSON and JavaScript) that differs for every combination of `parts`."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 11


def picture_noise(seed: int, index: int, size: int) -> tuple[np.ndarray, bool]:
    """A picture's standard normal noise, and a coin toss. NumPy promises never to change RandomState's values."""
    values = np.random.RandomState(np.random.PCG64([index, seed])).standard_normal(size + 1).astype(np.float32)
    return values[1:], bool(values[0] > 0)
