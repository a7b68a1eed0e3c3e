"""One figure of a report, which behaves as a number where it has one."""

import re
from numbers import Real
from typing import Any, SupportsFloat, cast

from pydantic import BaseModel, ConfigDict, model_serializer

from elements_gen import ElementsError

from .records import Remarks

NULL = "–"
_FILL_AND_WIDTH = re.compile(r"(?P<align>.?[<>^])?[-+ =z#0]*(?P<width>\d*)")


class Metric(BaseModel):
    """A value, perhaps with a 95% interval and notes of its own (such as `ties`); or null, with the reason.

    It converts with `float`, rounds, takes a format, and compares and computes with numbers and other metrics. A null
    one formats as a dash, and otherwise raises `ElementsError` with its reason. Two metrics are equal only if their
    intervals and notes are too.

    Args:
        value: The figure, or None.
        low: The lower end of its 95% interval, if it has one.
        high: The upper end.
        reason: Why there is no value.
    """

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, frozen=True)

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @model_serializer(mode="wrap")
    def _only_what_is_set(self, dump: Any) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value is not None or key == "value"}

    @property
    def remarks(self) -> Remarks:
        """What it stores beside its value, such as `ties`."""
        return cast(Remarks, self.model_extra or {})

    def note(self, key: str, default: Any = None) -> Any:
        """The remark under any `key`, or else `default`."""
        return self.remarks.get(key, default)

    @property
    def limit(self) -> str:
        """≥ if the value is only a lower limit, ≤ if only an upper one, and otherwise empty."""
        return "≥" if self.remarks.get("floor") else "≤" if self.remarks.get("at_most") else ""

    def text(self, digits: int = 3) -> str:
        """The value to `digits` decimals, or a dash."""
        return NULL if self.value is None else f"{round(self.value, digits) + 0.0:.{digits}f}"

    def variance_over_rows(self) -> tuple[float, float] | None:
        """Its variance and the degrees of freedom, for a figure of the training data that has an interval."""
        remarks = self.remarks
        return (remarks["standard_error"] ** 2, remarks["freedom"]) if "standard_error" in remarks else None

    def interval_text(self) -> str:
        """The 95% interval in words, or nothing."""
        return "" if self.low is None else f"{self.low:.3f} to {self.high:.3f}"

    def __str__(self) -> str:
        return self.limit + self.text()

    def __repr__(self) -> str:
        return f"Metric({', '.join(filter(None, [str(self), self.interval_text(), self.reason]))})"

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        if self.value is not None:
            return format(self.value, spec)
        layout = _FILL_AND_WIDTH.match(spec)
        assert layout
        return format(NULL, (layout["align"] or ">") + layout["width"])

    def __float__(self) -> float:
        if self.value is None:
            raise ElementsError(f"This metric is null, so it is no number. {self.reason or ''}".strip())
        return self.value

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Metric):
            return super().__eq__(other)
        if self.value is None and not isinstance(other, Real):
            return NotImplemented
        return float(self) == other

    def __hash__(self) -> int:
        return hash(self.value)

    # The other side is left as it is. If it is a metric, Python then asks it for the mirrored operation.
    def __lt__(self, other: Any) -> bool:
        return float(self) < other

    def __le__(self, other: Any) -> bool:
        return float(self) <= other

    def __gt__(self, other: Any) -> bool:
        return float(self) > other

    def __ge__(self, other: Any) -> bool:
        return float(self) >= other

    def __add__(self, other: SupportsFloat) -> float:
        return float(self) + float(other)

    def __sub__(self, other: SupportsFloat) -> float:
        return float(self) - float(other)

    def __rsub__(self, other: SupportsFloat) -> float:
        return float(other) - float(self)

    def __mul__(self, other: SupportsFloat) -> float:
        return float(self) * float(other)

    def __truediv__(self, other: SupportsFloat) -> float:
        return float(self) / float(other)

    def __rtruediv__(self, other: SupportsFloat) -> float:
        return float(other) / float(self)

    def __abs__(self) -> float:
        return abs(float(self))

    def __neg__(self) -> float:
        return -float(self)

    __radd__ = __add__
    __rmul__ = __mul__
