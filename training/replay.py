"""CUDA graphs. A step is thousands of small kernels, and a graph launches them all in one call."""

import gc
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")
PLAIN_CALLS = 3  # libraries choose their kernels and set up workspaces during these, which no recording may hold


class Replayed(Generic[Result]):
    """Runs `work` on GPU copies of CPU tensors, and after a few calls replays its kernels instead.

    Shapes must not change, `work` must neither read a value back nor touch a CPU tensor, and a call overwrites the
    result of the one before.
    """

    def __init__(self, work: Callable[..., Result], device: torch.device) -> None:
        self.work, self.device, self.calls = work, device, 0
        self.stream, self.graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
        self.inputs: list[Tensor] = []

    def __call__(self, *tensors: Tensor) -> Result:
        self.inputs = self.inputs or [torch.empty_like(tensor, device=self.device) for tensor in tensors]
        for own, tensor in zip(self.inputs, tensors, strict=True):
            own.copy_(tensor)
        self.calls += 1
        with torch.cuda.device(self.device):
            if self.calls <= PLAIN_CALLS:
                self.stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self.stream):
                    result = self.work(*self.inputs)
                torch.cuda.current_stream().wait_stream(self.stream)
                return result
            if self.calls == PLAIN_CALLS + 1:
                gc.collect()  # an old graph that was freed during the recording would break it
                with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                    self.result = self.work(*self.inputs)
            self.graph.replay()
        return self.result
