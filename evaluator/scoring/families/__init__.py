"""The built-in metrics. Each is one function of an `Evaluation`, and none depends on another having run first."""

import pkgutil
from importlib import import_module

IN_DISPLAY_ORDER = (
    "true_rule",
    "heads",
    "coverage",
    "directions",
    "concepts",
    "estimates",
    "shift",
    "label_errors",
    "responses",
    "interventions",
    "leakage",
    "dictionaries",
)

# A module that is not listed comes last.
for family in (*IN_DISPLAY_ORDER, *(module.name for module in pkgutil.iter_modules(__path__))):
    import_module(f".{family}", __name__)
