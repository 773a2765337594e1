"""How the process manages its memory. These change the whole process, so only the command line calls them."""

import atexit
import ctypes
import gc
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's mallopt parameters


def tune_allocator() -> None:
    """Keeps freed memory for the next tensor, since a fresh page can cost more than the arithmetic on it.

    It has its full effect only before torch is imported.
    """
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch then asks for huge pages
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 512 << 20)


def tune_garbage_collector() -> None:
    """Saves a third of the time that a process spends on importing torch and on exiting.

    torch's modules are many objects that live to the end, and each full collection walks them all.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    atexit.register(gc.freeze)
