"""Benches that a worker keeps between jobs. No two of its threads hold the same one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ...backbones.loading import BackboneName
from ...bench.bench import Bench


@dataclass(frozen=True)
class BenchRecipe:
    data: str
    backbone: BackboneName | None
    device: str
    run: str
    """Differs between runs, since the folder or the weights behind the same names may have changed."""


_idle: list[tuple[BenchRecipe, Bench]] = []
_idle_lock = threading.Lock()


@contextmanager
def borrowed_bench(recipe: BenchRecipe) -> Iterator[Bench]:
    """An idle bench of this recipe, or else a new one. Those of earlier runs are let go."""
    with _idle_lock:
        _idle[:] = [(made_from, bench) for made_from, bench in _idle if made_from == recipe]
        bench = _idle.pop()[1] if _idle else None
    if bench is None:
        bench = Bench(recipe.data, recipe.backbone, device=recipe.device)
    yield bench
    with _idle_lock:
        _idle.append((recipe, bench))
