"""The fastest device and number format that this machine really supports."""

import os

import torch

REUSED_BYTES = 31 << 20  # just under the most that glibc ever takes from its heap
_ISAS_WITHOUT_BFLOAT16 = {"SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE", "AVX512_CORE_VNNI"}


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def best_dtype(device: torch.device) -> torch.dtype:
    if device.type != "cpu":
        return torch.float16
    # torch emulates bfloat16 on other CPUs, several times slower than float32.
    held_back = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in _ISAS_WITHOUT_BFLOAT16
    native = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and not held_back else torch.float32


def spare_page_faults() -> None:
    """Once glibc has freed a block this large, it reuses freed maps up to that size instead of mapping them anew."""
    torch.empty(REUSED_BYTES, dtype=torch.uint8)


def checked_device(name: str | torch.device) -> torch.device:
    try:
        probe = torch.zeros(1, device=name)
        probe.cpu()  # "meta" holds no values
        return probe.device
    except (RuntimeError, AssertionError, ImportError) as error:  # torch raises each of these for a missing device
        raise ValueError(
            f"Cannot use the device {str(name)!r}: {str(error).splitlines()[0].split('. ')[0][:200]}"
        ) from None


def checked_dtype(name: str | torch.dtype) -> torch.dtype:
    dtype = getattr(torch, name, None) if isinstance(name, str) else name
    if dtype not in (torch.float32, torch.bfloat16, torch.float16):
        raise ValueError(f"dtype must be float32, bfloat16 or float16, not {name}.")
    return dtype
