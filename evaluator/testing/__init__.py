"""Hypotheses as tests: assertions that understand noise, and the `Lab` that the `elements` fixture hands out.

Nothing is loaded until it is asked for, so that collecting tests does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .assertions import Inconclusive, Refuted, assert_equivalent, assert_greater, assert_less
    from .lab import Lab

__all__ = ["Inconclusive", "Lab", "Refuted", "assert_equivalent", "assert_greater", "assert_less"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".lab" if name == "Lab" else ".assertions", __name__), name)
