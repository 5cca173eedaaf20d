"""AttnGAN's Python 2 pickles, read by an unpickler that admits data and no code."""

import codecs
import pickle
from collections import OrderedDict, defaultdict
from pathlib import Path
from typing import Any

import numpy as np


def _number(dtype: np.dtype, data: str | bytes) -> Any:
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype)[0].item()


def _numeric_dtype(name: str, *_: object) -> np.dtype:
    if (dtype := np.dtype(name, copy=True)).kind not in "biuf":
        raise pickle.UnpicklingError(f"it holds NumPy values of type {name}")
    return dtype


_ADMITTED = {
    ("numpy.core.multiarray", "scalar"): _number,
    ("numpy._core.multiarray", "scalar"): _number,
    ("numpy", "dtype"): _numeric_dtype,
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
    ("collections", "OrderedDict"): OrderedDict,
    ("collections", "defaultdict"): lambda *_: defaultdict(),
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ADMITTED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only plain data is admitted")
        return _ADMITTED[module, name]


def load_data_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _DataUnpickler(file, encoding="latin1").load()
        except (pickle.UnpicklingError, EOFError, ValueError, TypeError, IndexError, AttributeError) as error:
            raise ValueError(f"Cannot read {path}: {error}.") from None
