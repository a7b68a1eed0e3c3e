"""Images whose concepts are known exactly: scenarios, scenes, pixels, label errors, dataset folders and the Hub.

The names in `__init__.pyi` are imported on first use, so that a program pays only for those that it needs.
"""

import lazy_loader

from .common.lazy import DISPLAYS, Lazy

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

DISPLAYS["scenario"] = Lazy("elements_gen.dataset.notebook:scenario_html")
DISPLAYS["dataset"] = Lazy("elements_gen.dataset.notebook:dataset_html")
