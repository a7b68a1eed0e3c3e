"""Are a labeller's errors random, or systematic?"""

from collections.abc import Sequence
from typing import Any

import torch

from elements_gen import ElementsError

from ..devices import choose_device, exact_fp32
from ..diagnostics import RHO_KEYS, error_correlations, put_correlations, put_error_rate
from ..metrics.label_errors import PERMUTATIONS
from ..report import Report
from ..sheet import Sheet
from .arrays import MIN_ROWS, as_activations, as_labels, concept_names


@exact_fp32()
def diagnose_labels(
    activations: Any,
    true: Any,
    surrogate: Any,
    concepts: Sequence[str] | None = None,
    *,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Report:
    """From `activations` (n, d) and two sets of labels (n, K) of 0 and 1, with NaN where one is unknown."""
    chosen = choose_device(device)
    if not PERMUTATIONS <= permutations <= 9999:
        raise ElementsError(f"permutations must be between {PERMUTATIONS} and 9,999.")
    if hasattr(true, "columns") and hasattr(surrogate, "columns"):  # data frames match by name
        if set(true.columns) != set(surrogate.columns):
            raise ElementsError("The true and the surrogate labels must have the same columns.")
        if not true.index.equals(surrogate.index):
            raise ElementsError("The two data frames have different indexes. Reindex both to the activations' order.")
        surrogate = surrogate[list(true.columns)]
    values = as_activations(activations, "activations", chosen)
    truth, given = (
        as_labels(one, len(values), name, chosen) for one, name in ((true, "true"), (surrogate, "surrogate"))
    )
    if truth.shape != given.shape:
        raise ElementsError(
            f"true has {truth.shape[1]} concepts and surrogate {given.shape[1]}. They must be the same."
        )
    names, errors = concept_names(concepts, true, truth.shape[1]), given - truth
    checked = (~errors.isnan()).any(dim=1)
    if int(checked.sum()) < MIN_ROWS:
        raise ElementsError(f"Only {int(checked.sum())} rows have both labels. At least {MIN_ROWS} are needed.")
    values, truth, errors = values[checked], truth[checked], errors[checked]

    sheet = Sheet(names)
    for name, column, error in zip(names, truth.T, errors.T, strict=True):
        if len(seen := column[~error.isnan()].unique()) < 2:
            state = "has no checked row" if not len(seen) else f"is truly {int(seen[0])} in every checked row"
            sheet.notes.append(f"{name} {state}, so only some of its errors can show. Check rows of both kinds.")
    with sheet.measuring("error_rate", *RHO_KEYS):
        put_error_rate(sheet, truth, errors)
        put_correlations(sheet, error_correlations(values, truth, errors, permutations, seed))
    about = {"rows": len(values), "dimensions": values.shape[1], "permutations": permutations, "seed": seed}
    report = sheet.report("label diagnostic", chosen, about)
    if report.systematic is None:
        verdict = {"cause": "cannot say", "explanation": report.rho_p.reason}
    elif report.systematic:
        verdict = {
            "cause": "systematic labels",
            "explanation": "The errors follow the images, so a model will learn them.",
        }
    else:
        verdict = {"cause": "none found", "explanation": f"On {len(values):,} rows the errors pass for random ones."}
    return report.model_copy(update={"verdict": verdict})
