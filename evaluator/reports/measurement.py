"""What a metric's function returns."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..metrics.detection import ByConcept
from ..metrics.half_samples import Halved
from ..metrics.intervals import accuracy, paired_difference
from ..metrics.limits import Uncertain, by_student
from ..metrics.undefined import Undefined
from .records import Detail, Remarks


@dataclass(frozen=True)
class Measurement:
    """A metric's value, with whatever else it adds to the report.

    Args:
        value: The figure.
        low: The lower end of its 95% interval.
        high: The upper end.
        per_image: A figure for each test image (n,), whose mean is the value. Comparisons pair them.
        per_concept: A figure for each concept (K,), with NaN where there is none.
        more_per_concept: Further such figures, by key.
        remarks: Plain data that is stored beside the value, such as `ties`.
        detail: Plain data for the report's `detail`.
        notes: Sentences for the report's `notes`.
    """

    value: float | Tensor
    low: float | None = None
    high: float | None = None
    per_image: np.ndarray | None = None
    per_concept: Tensor | Uncertain | None = None
    more_per_concept: dict[str, Tensor | Uncertain] = field(default_factory=dict)
    remarks: Remarks = field(default_factory=Remarks)
    detail: Detail = field(default_factory=Detail)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_concepts(cls, per_concept: Tensor, **fields: Any) -> "Measurement":
        """The mean of a figure for each concept (K,), leaving out NaN. `fields` are those of the class."""
        return cls(per_concept.nanmean(), per_concept=per_concept, **fields)

    @classmethod
    def by_concept(cls, figures: ByConcept, **fields: Any) -> "Measurement":
        """The mean of a figure for each concept. It and each of those have an interval."""
        if np.isnan(figures.mean.value):
            raise Undefined("No concept has both a positive and a negative among the labels that it needs.")
        return cls(*figures.mean.interval(), per_concept=figures.each, **fields)

    @classmethod
    def of_accuracy(cls, right: Tensor, *, on_test_rows: bool = True, **fields: Any) -> "Measurement":
        """An accuracy with its interval.

        Args:
            right: How far each image (n,) or each cell (n, K) is right, from 0 to 1. NaN is not scored.
            on_test_rows: Whether the rows are all of the test images, in their order.
            fields: Further fields of the class.
        """
        right = right.cpu()
        if right.isnan().all():
            raise Undefined("No row has a label to compare with.")
        value, low, high = accuracy(right.numpy())
        return cls(value, low, high, _image_figures(right) if on_test_rows else None, **fields)

    @classmethod
    def of_images(cls, per_image: Tensor, **fields: Any) -> "Measurement":
        """The mean of a figure for each test image (n,), with its interval. `fields` are those of the class."""
        figures = per_image.detach().cpu().double().numpy()
        if not np.isfinite(figures).all():
            raise Undefined("Its figure is NaN or infinite for some images.")
        if np.isin(figures, (0, 1)).all():
            return cls.of_accuracy(torch.from_numpy(figures), **fields)
        mean = float(figures.mean())
        if len(figures) < 2:
            return cls(mean, per_image=figures, **fields)
        standard_error = figures.std(ddof=1) / math.sqrt(len(figures))
        return cls(*by_student(mean, standard_error, len(figures) - 1).interval(), figures, **fields)

    @classmethod
    def of_differences(cls, differences: Tensor, **fields: Any) -> "Measurement":
        """The paired difference of two accuracies, with its interval over images.

        Args:
            differences: For each image (n,) or each cell (n, K), from -1 to 1. NaN is not scored.
            fields: Further fields of the class.
        """
        differences = differences.cpu()
        if differences.isnan().all():
            raise Undefined("No row has a label to compare with.")
        value, low, high = paired_difference(differences.numpy()).interval()
        return cls(value, low, high, _image_figures(differences), **fields)

    @classmethod
    def with_error(cls, figure: Uncertain, standard_error: float, freedom: float, **fields: Any) -> "Measurement":
        """A figure that has no part for each image. Comparisons use its `standard_error`, with so much `freedom`."""
        fields["remarks"] = fields.get("remarks", {}) | {"standard_error": standard_error, "freedom": freedom}
        return cls(*figure.interval(), **fields)

    @classmethod
    def of_half_samples(cls, figures: Halved, **fields: Any) -> "Measurement":
        """A figure, or the mean of one for each concept, with intervals from random halves of the rows."""
        figures = figures.on_cpu()
        if figures.value.ndim:
            fields["per_concept"] = figures.figure
        mean = figures.mean
        if not (mean.value + mean.standard_error).isfinite():
            return cls(mean.value, **fields)
        return cls.with_error(mean.figure, float(mean.standard_error), len(mean.in_halves) - 1, **fields)


def _image_figures(right: Tensor) -> np.ndarray:
    """Weighted so that their mean is the mean over concepts, which in a probe domain have unequal numbers of rows."""
    cells = right.reshape(len(right), -1).float()
    scored_rows = (~cells.isnan()).sum(dim=0)
    weighted = cells * (len(cells) / scored_rows)
    return (weighted.nansum(dim=1) / (scored_rows > 0).sum()).numpy()


def rounded(values: Any, digits: int = 6) -> Any:
    """A tensor as nested lists of rounded floats, with None for NaN."""
    if isinstance(values, Tensor | np.ndarray):
        array = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values, dtype=np.float64)
        return np.where(np.isfinite(array), array.round(digits) + 0.0, None).tolist()  # type: ignore[call-overload]
    if isinstance(values, list):
        return [rounded(value, digits) for value in values]
    return round(values, digits) + 0.0 if math.isfinite(values) else None
