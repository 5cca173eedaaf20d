"""A missing optional dependency gives the install command, not a traceback."""

from importlib.util import find_spec

_MODULES = {
    "train": ("accelerate", "pyarrow", "scipy", "tensorboard", "timm", "torch_fidelity", "torchmetrics"),
    "demo": ("gradio",),
    "export": ("onnx", "onnxscript"),
}


class MissingExtraError(ImportError):
    pass


def require(extra: str) -> None:
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise MissingExtraError(
            f'This needs the "{extra}" extra ({", ".join(missing)} not found). '
            f'In a checkout of crdcgan, run: pip install ".[{extra}]"'
        )
