"""Running out of memory, as each library reports it. The command line imports this, so it imports no torch."""

import re
import sys

_WORDS = (
    *("out of memory", "can't allocate memory", "cannot allocate memory", "not enough memory"),
    *("failed to allocate", "bad_alloc", "bad allocation"),
)


def is_out_of_memory(error: BaseException) -> bool:
    """Python and CUDA have a type for it. The CPU's allocator, MPS and ONNX Runtime say so in words."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return any(words in str(error).lower() for words in _WORDS)


def free_memory() -> int:
    """In bytes. Linux promises memory that it lacks, and then ends the process, so ask before a large request."""
    import psutil

    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if sys.platform == "linux" and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        return max(0, min(free, cap - psutil.Process().memory_info().vms))
    return free


def out_of_memory_message(error: BaseException) -> str:
    asked = ""
    if size := re.search(r"allocate (\d+) bytes|allocate ([\d.]+ [KMGTP]iB)", str(error)):
        asked = f" when {size[2] or f'{int(size[1]) / 2**30:,.2f} GiB'} more were asked for"
    return f"Memory ran out{asked}. Free some, or use fewer rows, smaller images or a smaller model."
