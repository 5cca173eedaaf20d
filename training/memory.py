"""Sparing each step the page faults of its large tensors."""

import ctypes
import mmap
import os
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@cache  # a second reservation could take the heap past the physical memory, and Linux would then refuse to fork
def keep_freed_memory() -> None:
    """Makes glibc keep freed tensors in its heap instead of handing them back, and back that heap with huge pages."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    libc.valloc.restype = ctypes.c_void_p
    reach = ctypes.c_size_t(os.sysconf("SC_PHYS_PAGES") // 2 * mmap.PAGESIZE)  # addresses only: no page is touched
    if start := libc.valloc(reach):
        libc.madvise(ctypes.c_void_p(start), reach, mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))
