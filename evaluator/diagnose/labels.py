"""Are a labeller's errors random, or systematic?"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError
from elements_gen.tables.names import match_names

from ..metrics.label_errors import PERMUTATIONS, error_correlations
from ..reports import label_measurements
from ..reports.builder import ReportBuilder
from ..reports.label_measurements import LabelledRows
from ..reports.records import Provenance, Verdict
from ..reports.report import Report
from ..runtime.devices import choose_device, exact_fp32
from .arrays import MIN_ROWS, as_activations, as_labels, concept_names, is_pandas

_BEYOND_DOUBT = 1e-7


@exact_fp32()
def diagnose_labels(
    activations: Any,
    true: Any,
    surrogate: Any,
    concepts: Sequence[str] | None = None,
    *,
    ids: Sequence[str] | None = None,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Report:
    """Test whether the errors of a labeller follow the images.

    Args:
        activations: (n, d).
        true: Checked labels (n, K): 0 and 1, or -1 and 1, with NaN where one is unknown.
        surrogate: The labels in question, likewise. Two data frames match by their columns' names.
        concepts: The K names, if `true` is no data frame.
        ids: What the report calls the rows. By default, their numbers.
        permutations: How many the p-value rests on.
        seed: Of the permutations.
        device: Where to compute.

    Returns:
        A report, whose verdict is "systematic labels", "none found" or "cannot say".
    """
    chosen = choose_device(device)
    if not PERMUTATIONS <= permutations <= 9999:
        raise ElementsError(f"permutations must be between {PERMUTATIONS} and 9,999.")
    _check_indexes(activations, true, surrogate)
    if hasattr(true, "columns") and hasattr(surrogate, "columns"):
        surrogate = _with_columns_of(true, surrogate)
    values = as_activations(activations, "activations", chosen)
    truth = as_labels(true, len(values), "true", chosen)
    given = as_labels(surrogate, len(values), "surrogate", chosen)
    if truth.shape != given.shape:
        raise ElementsError(
            f"true has {truth.shape[1]} concepts and surrogate {given.shape[1]}. They must be the same."
        )
    names = concept_names(concepts, true if hasattr(true, "columns") else surrogate, truth.shape[1])
    if ids is not None and len(ids) != len(values):
        raise ElementsError(f"There are {len(ids):,} ids for {len(values):,} rows.")
    errors = given - truth
    checked = (~errors.isnan()).any(dim=1)
    if int(checked.sum()) < MIN_ROWS:
        raise ElementsError(f"Only {int(checked.sum())} rows have both labels. At least {MIN_ROWS} are needed.")
    values, truth, errors = values[checked], truth[checked], errors[checked]

    builder = ReportBuilder(names)
    for name, column, error in zip(names, truth.T, errors.T, strict=True):
        if len(seen := column[~error.isnan()].unique()) < 2:
            state = "has no checked row" if not len(seen) else f"is truly {int(seen[0])} in every checked row"
            builder.notes.append(f"{name} {state}, so only some of its errors can show. Check rows of both kinds.")
    row_numbers = checked.nonzero()[:, 0].tolist()
    rows = LabelledRows(names, truth, errors, [ids[row] for row in row_numbers] if ids else row_numbers, {})
    correlations = error_correlations(values, truth, errors, permutations, seed)
    builder.measure("error_rate", lambda: label_measurements.error_rate(rows))
    builder.measure("rho", lambda: label_measurements.rho(correlations, rows))
    builder.measure("rho_within", lambda: label_measurements.rho_within(correlations, rows))
    builder.measure("rho_p", lambda: label_measurements.rho_p(correlations, rows, values))
    provenance = Provenance(rows=len(values), dimensions=values.shape[1], permutations=permutations, seed=seed)
    report = builder.report("label diagnostic", chosen, provenance)
    return report.model_copy(update={"verdict": _verdict(report, rows, values)})


def _verdict(report: Report, rows: LabelledRows, activations: Tensor) -> Verdict:
    if report.error_rate.value == 0:
        return Verdict(cause="none found", explanation=f"On {len(activations):,} rows no label is wrong.")
    if report.systematic:
        faults = label_measurements.label_faults(report)
        followed = f" Above all, {faults[0]}." if faults else ""
        return Verdict(cause="systematic labels", explanation=f"A model will learn these errors.{followed}")
    if report.systematic is None:
        return Verdict(cause="cannot say", explanation=report.rho_p.reason or "")
    if rules := label_measurements.label_rules(rows, level=_BEYOND_DOUBT):
        explanation = f"The errors do not follow these activations, but {rules[0]['words']}. Try another backbone."
        return Verdict(cause="cannot say", explanation=explanation)
    if (activations == activations[0]).all():
        return Verdict(cause="cannot say", explanation="The activations do not vary, so no error could follow them.")
    return Verdict(cause="none found", explanation=f"On {len(activations):,} rows the errors pass for random ones.")


def _check_indexes(activations: Any, true: Any, surrogate: Any) -> None:
    """Rows go by position, so indexes may not say otherwise."""
    if is_pandas(true) and is_pandas(surrogate) and not true.index.equals(surrogate.index):
        raise ElementsError("The two data frames have different indexes. Reindex both to the activations' order.")
    for labels in filter(is_pandas, (true, surrogate) if is_pandas(activations) else ()):
        if not labels.index.equals(activations.index) and set(labels.index) == set(activations.index):
            raise ElementsError("The labels list the activations' index in another order. Reindex them to that.")


def _with_columns_of(true: Any, surrogate: Any) -> Any:
    true_names, surrogate_names = ([str(name) for name in frame.columns] for frame in (true, surrogate))
    positions = match_names(true_names, surrogate_names, "surrogate")
    if None in positions or len(true_names) != len(surrogate_names):
        lone = ", ".join(sorted(set(true_names) ^ set(surrogate_names))[:10])
        raise ElementsError(f"The true and the surrogate labels must have the same columns. They differ in {lone}.")
    return surrogate[[surrogate.columns[position] for position in positions]]
