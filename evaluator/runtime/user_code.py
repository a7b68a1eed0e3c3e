"""Importing the user's own methods and metrics, where the user names them. A submission can name none."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

from elements_gen import ElementsError


def import_user_module(source: str) -> ModuleType:
    """Import `source`, which is a `.py` file or the name of a module that may lie in the working folder."""
    if source.endswith(".py"):
        folder, module = Path(source).parent.resolve(), Path(source).stem
    else:
        folder, module = Path.cwd(), source
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ElementsError(f"{source} cannot be imported: there is no module {error.name}.") from None
    finally:
        sys.path.remove(str(folder))
