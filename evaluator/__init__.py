"""Score concept bottleneck models on how faithful they are, and why.

Names are imported on first use, so that the command and the pytest plugin start without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from elements_gen import ElementsError

    from .bench import Bench
    from .comparison import compare
    from .diagnose.labels import diagnose_labels
    from .diagnose.shift import diagnose_shift, rank_auxiliary_sets
    from .evaluation import evaluate
    from .fitting.linear import Linear
    from .labellers.labelling import label
    from .main_job import benchmark
    from .methods.runner import fit, fit_seeds, oracle
    from .pages.model import write_page
    from .report import Metric, Report
    from .submissions.importers import import_checkpoint
    from .submissions.projection import Projection
    from .submissions.submission import Submission, read_submission

_HOMES = {
    "elements_gen": ["ElementsError"],
    ".bench": ["Bench"],
    ".comparison": ["compare"],
    ".diagnose.labels": ["diagnose_labels"],
    ".diagnose.shift": ["diagnose_shift", "rank_auxiliary_sets"],
    ".evaluation": ["evaluate"],
    ".fitting.linear": ["Linear"],
    ".labellers.labelling": ["label"],
    ".main_job": ["benchmark"],
    ".methods.runner": ["fit", "fit_seeds", "oracle"],
    ".pages.model": ["write_page"],
    ".report": ["Metric", "Report"],
    ".submissions.importers": ["import_checkpoint"],
    ".submissions.projection": ["Projection"],
    ".submissions.submission": ["Submission", "read_submission"],
}
__all__ = [
    "Bench",
    "ElementsError",
    "Linear",
    "Metric",
    "Projection",
    "Report",
    "Submission",
    "benchmark",
    "compare",
    "diagnose_labels",
    "diagnose_shift",
    "evaluate",
    "fit",
    "fit_seeds",
    "import_checkpoint",
    "label",
    "oracle",
    "rank_auxiliary_sets",
    "read_submission",
    "write_page",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
