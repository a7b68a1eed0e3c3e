"""Hypotheses as tests: assertions that understand noise, and the `Lab` that the `elements` fixture hands out.

The names in `__init__.pyi` are imported on first use, so that collecting tests does not import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
