"""What each library's loader says of a published model."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import Tensor, nn

from elements_gen import ElementsError
from elements_gen.common.files import checksum

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

Call = Callable[[nn.Module, Tensor], Any]
"""From a model and its inputs to the output that serves as activations."""


def plain_call(module: nn.Module, inputs: Tensor) -> Any:
    return module(inputs)


@dataclass(frozen=True)
class Published:
    build: Callable[[int], nn.Module]
    """The model for inputs of a given side."""
    name: str
    sha256: str
    revision: str | None
    mean: tuple[float, ...]
    std: tuple[float, ...]
    native_size: int
    patch: int = 1
    bgr: bool = False
    call: Call = plain_call
    activations_version: int = 1
    """See `versions.py`."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that comes with one of this package's extras."""
    try:
        return import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        raise ElementsError(f'This needs {library}. In the checkout, run: pip install ".[{extra}]"') from None


def file_checksum(path: Path) -> str:
    if not path.is_file():
        raise ElementsError(f"{path} does not exist.")
    return checksum(path)
