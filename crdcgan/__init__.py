"""One caption to K diverse pictures, in milliseconds on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crdcgan.editing import TAGANPipeline
    from crdcgan.pipeline import CRDCGANPipeline

__version__ = "0.1.0"
__all__ = ["CRDCGANPipeline", "TAGANPipeline"]

_MODULES = {"CRDCGANPipeline": "pipeline", "TAGANPipeline": "editing"}


def __getattr__(name: str) -> Any:
    # Lazy, so that the command line starts without torch.
    if name not in _MODULES:
        raise AttributeError(f"module 'crdcgan' has no attribute {name!r}")
    return getattr(import_module(f"crdcgan.{_MODULES[name]}"), name)
