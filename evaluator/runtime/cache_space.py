"""The cache's folder: what it holds, how large it may grow, and clearing it.

Only files and folders that are named as we name them count, so whatever else lies in the folder is never deleted.
"""

import math
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

import elements_gen
from elements_gen import ElementsError
from elements_gen.common.errors import suggestion
from elements_gen.common.files import WORK

DEFAULT_LIMIT_GB = 10
TENSOR_KINDS = ("activations", "fits", "labeller", "cnn", "backbones", "graphs")
KINDS = (*TENSOR_KINDS, "datasets")

_TENSOR_FILE = re.compile(r"[0-9a-f]{40}\.safetensors|\.[0-9a-f]{32}\.partial")
_DAY = 24 * 3600

_spare_bytes: dict[tuple[Path, int], int] = {}
"""How much this process may still write to a cache, under a limit, before it measures the cache again."""


@dataclass(frozen=True)
class CacheEntry:
    kind: str
    path: Path
    size: int
    last_used: float

    @property
    def may_be_open(self) -> bool:
        """Tensors are read whole, but a run goes on reading a dataset, and writing a partial file."""
        return self.path.suffix != ".safetensors" and time.time() - self.last_used < _DAY

    def remove(self) -> None:
        if self.kind == "datasets":
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)


def cache_folder(*parts: str) -> Path:
    root = os.environ.get("ELEMENTS_CACHE") or platformdirs.user_cache_dir("elements-bench")
    return Path(root, *parts).expanduser()


def drawn_into_cache(scenario: "elements_gen.ScenarioSource", *parts: str) -> "elements_gen.Dataset":
    """The scenario's dataset in the cache's folder `parts`. Processes that want the same one wait for each other."""
    from filelock import FileLock

    folder = cache_folder(*parts)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        return elements_gen.generate(scenario, folder)


def limit_bytes() -> int:
    setting = os.environ.get("ELEMENTS_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if 0 <= float(setting) < math.inf:
            return int(float(setting) * 1e9)
    raise ElementsError(f"ELEMENTS_CACHE_GB is {setting!r}. Set it to a number of gigabytes, such as 20 or 0.5.")


def cache_entries() -> Iterator[CacheEntry]:
    """One that another process removes meanwhile is left out."""
    for kind in TENSOR_KINDS:
        for path in cache_folder(kind).glob("*"):
            if _TENSOR_FILE.fullmatch(path.name):
                with suppress(OSError):
                    status = path.stat()
                    yield CacheEntry(kind, path, status.st_size, status.st_mtime)
    for pattern in ("datasets/" + "[0-9a-f]" * 40, "benchmark-[0-9]/*"):
        for folder in cache_folder().glob(pattern):
            with suppress(OSError):
                last_used = (folder / WORK / "dataset").stat().st_mtime  # `generate` touches it at each use
                size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
                yield CacheEntry("datasets", folder, size, last_used)


def make_room(needed: int = 0) -> bool:
    """Remove what has gone unused for longest until `needed` more bytes fit. Gives whether they do."""
    limit = limit_bytes()
    if needed > limit:
        return False
    cache = cache_folder(), limit
    if 0 < needed <= _spare_bytes.get(cache, 0):
        _spare_bytes[cache] -= needed
        return True
    entries = sorted(cache_entries(), key=lambda entry: entry.last_used)
    free = limit - needed - sum(entry.size for entry in entries)
    removable = [entry for entry in entries if not entry.may_be_open]
    if needed and free + sum(entry.size for entry in removable) < 0:
        return False
    for entry in removable:
        if free >= 0:
            break
        with suppress(OSError):
            entry.remove()
            free += entry.size
    _spare_bytes[cache] = min(free, limit // 100)  # other processes write too
    return free >= 0


def clear(kind: str | None = None) -> int:
    """Remove every entry, or those of one kind. Gives the bytes freed."""
    if kind not in (None, *KINDS):
        raise ElementsError(f"The cache holds no {kind}. {suggestion(str(kind), KINDS)}")
    entries = [entry for entry in cache_entries() if kind in (None, entry.kind)]
    for entry in entries:
        entry.remove()
    return sum(entry.size for entry in entries)
