"""The device and number format of a run. Weights are always float32; bfloat16 needs no loss scaling."""

from dataclasses import dataclass

import torch

from crdcgan.hardware import best_dtype


@dataclass(frozen=True)
class Precision:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: torch.device, name: str = "auto", launcher: str = "no") -> "Precision":
        """`launcher` is what `accelerate launch --mixed_precision` asked for."""
        if launcher not in ("no", "bf16"):
            raise ValueError(f"Mixed precision is bfloat16 here, not {launcher}. Launch with bf16, or with none.")
        if name == "auto" and launcher == "bf16":
            name = "bfloat16"
        if name != "auto":
            return cls(device, getattr(torch, name))
        if device.type == "cpu":
            return cls(device, best_dtype(device))
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return cls(device, torch.bfloat16 if native else torch.float32)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)
