"""Timing and memory helpers for the benchmarks."""

import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median

_REPORT_PEAK = "\nprint(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"


def milliseconds(work: Callable[[], object], repeats: int = 15, warm_up: int = 2) -> float:
    times = []
    for _ in range(warm_up + repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * median(times[warm_up:])


def in_fresh_process(code: str) -> tuple[float, float]:
    """The seconds and the peak resident megabytes (Linux only) of a Python process that runs `code`."""
    started = time.perf_counter()
    output = subprocess.run([sys.executable, "-c", code + _REPORT_PEAK], check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - started, int(output.split()[-1]) / 1000


def interleaved(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each measure, taken in turns, so that a slow spell of the machine falls on all alike."""
    return [median(own) for own in zip(*([measure() for measure in measures] for _ in range(rounds)), strict=True)]
