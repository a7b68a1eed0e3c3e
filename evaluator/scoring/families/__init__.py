"""The built-in metrics. Each is one function of an `Evaluation`, and none depends on another having run first."""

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
)

for family in IN_DISPLAY_ORDER:
    import_module(f".{family}", __name__)
