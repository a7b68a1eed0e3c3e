"""Functions that are named in a table, and imported only when they are called."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Lazy:
    """Stands for the function at `place`, which is written as `module:function`."""

    place: str

    def load(self) -> Callable[..., Any]:
        return pkgutil.resolve_name(self.place)

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


DISPLAYS: dict[str, Lazy] = {}
"""What makes Jupyter's HTML of each kind of object. Each package's `__init__` fills it, so no object knows a view."""
