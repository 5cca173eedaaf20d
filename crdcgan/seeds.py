"""Random streams that are named by their purpose, so that none depends on another or on global state."""

import hashlib


def derive_seed(*parts: int | str) -> int:
    """A 53-bit seed (exact in JSON and JavaScript) that differs for every combination of `parts`."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 11
