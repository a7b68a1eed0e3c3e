"""The rows that tell a method which concepts go together."""

from torch import Tensor

from elements_gen import ElementsError

MIN_ROWS = 20


def complete_rows(labels: Tensor, method: str) -> Tensor:
    """A mask (n,) of the rows of `labels` (n, K) that have no NaN. With too few of them, `method` is refused."""
    complete = ~labels.isnan().any(dim=1)
    if complete.sum() < MIN_ROWS:
        raise ElementsError(
            f"{method} needs at least {MIN_ROWS} rows with a label for every concept, and got {int(complete.sum())}. "
            "Probe domains have none: train on another domain, or use pcbm."
        )
    return complete
