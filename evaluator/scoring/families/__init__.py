"""The built-in metrics. Each is one function of an `Evaluation`, and none depends on another having run first.

The registry reads their `@metric` lines from the source, so this file must import none of them.
"""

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
