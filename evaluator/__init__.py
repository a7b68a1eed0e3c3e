"""Score concept bottleneck models on how faithful they are, and why.

The names in `__init__.pyi` are imported on first use, so that the command starts without torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
