"""The terms of a verdict: the conditions of being faithful, and the causes of not being so."""

from typing import NamedTuple


class Line(NamedTuple):
    """A condition fails if its figure is proven to lie below the line, and holds if it is proven not to be bad."""

    title: str
    line: float
    clearly_bad: float


H_STAR = Line("h*", 0.95, 0.85)
"""As a share of the ceiling."""
MEAN_ACCURACY = Line("acc task", 0.96, 0.9)
OF_EACH_CONCEPT = {
    "auroc": Line("AUROC", 0.95, 0.85),
    "balanced_accuracy": Line("balanced accuracy", 0.9, 0.8),
    "f1": Line("F1", 0.8, 0.6),
}
FAILING_GROUP = 0.75
"""A group of images fails below this share of its own ceiling."""
WRONG_HEAD = 0.9
"""A model's own classes fail below this share of its h*."""
LEAST_EXCESS = 0.01
USELESS = 0.65
"""An AUROC below this is of no use for the concept."""

RISK_OF_CONCEPTS, RISK_OF_ONE = 0.01, 0.002
"""Of a wrong conviction: over all concepts, and in each of the five other conditions. They add up to 2%."""
RISK_OF_CLEARING = 0.01
"""In each condition. All must hold, so the risks do not add up."""


class Cause(NamedTuple):
    word: str
    """For a narrow column."""
    meaning: str


CAUSES = {
    "none found": Cause("–", "The model is faithful"),
    "missing concepts": Cause("missing", "It has no score for some concept"),
    "misnamed concepts": Cause("misnamed", "Its scores are good, but stand under the wrong names or signs"),
    "never learned": Cause("unlearned", "Its scores are no better than random directions"),
    "beyond the backbone": Cause(
        "backbone", "Probes with true labels do as badly on these activations, or the test's labels are wrong"
    ),
    "dead concepts": Cause("dead", "Some scores say next to nothing of their concept"),
    "systematic labels": Cause("labels", "Its training labels have errors that follow something in the image"),
    "offsets only": Cause("offsets", "Its scores rank the images well, and only their scale or threshold is off"),
    "tied concepts": Cause("tied", "It confuses things that mostly came together in training"),
    "shift": Cause("shift", "It works on the kind of images that it was trained on, and not on these"),
    "leakage": Cause("leakage", "Its head gets the class from something other than the concepts"),
    "noisy labels": Cause("noise", "Its training labels have more random errors than their number can outweigh"),
    "follows the class": Cause("class", "It infers concepts from the class, and does not see them in the image"),
    "wrong head": Cause("head", "Its concepts are right, and its own head makes the wrong class of them"),
    "weak fit": Cause(
        "fit", "Plain probes make clearly more of the same activations, with no shift or labels to blame"
    ),
    "unexplained": Cause("?", "None of the known causes has enough evidence"),
}
"""In the order in which they are named."""


def some(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
