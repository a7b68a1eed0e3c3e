"""What a method may see of a dataset."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Allowance:
    """The train split of `trained_on`, with its true labels or the label set `labels`, and what else is allowed."""

    trained_on: str = "task"
    labels: str | None = None
    unlabelled: bool = False
    """The task's train images, without labels."""
    classes: bool = True
    """Those of the training rows. Beside faulty concept labels, they give the true concepts away."""
    validation: bool = True
    """The validation split of `trained_on`, for a search."""
