"""Score concept bottleneck models on how faithful they are, and why.

The names in `__init__.pyi` are imported on first use, so that the command starts without torch.
"""

import lazy_loader

from elements_gen.common.lazy import DISPLAYS, Lazy

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

DISPLAYS["report"] = Lazy("evaluator.views.notebook:report_html")
DISPLAYS["reports"] = Lazy("evaluator.views.notebook:reports_html")
DISPLAYS["comparison"] = Lazy("evaluator.views.notebook:comparison_html")
