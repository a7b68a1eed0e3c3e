"""Surrogate labels: the true ones after a list of deliberate errors."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..common.errors import SettingError
from ..common.fields import OneOrMore, Share, Strict, Word, lowered
from ..common.rng import Stream
from ..concepts.vocabulary import Vocabulary
from ..scenes.scenes import Scenes
from ..settings.patterns import matching
from .conditions import Condition

PILOT_ROWS = 20_000

_KINDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "flip": np.logical_not,
    "add": np.ones_like,
    "drop": np.zeros_like,
    "swap": np.fliplr,
}


class Step(Strict):
    kind: Annotated[Literal["flip", "add", "drop", "swap"], BeforeValidator(lowered)]
    concepts: Annotated[OneOrMore[Word], Field(min_length=1)] | None = None
    """The labels that this step may change; all by default. A swap takes two."""
    rate: Share = 1.0
    """The chance for each eligible label; for a swap, for each image."""
    when: Condition | None = None

    @model_validator(mode="after")
    def _concepts_suit_kind(self) -> "Step":
        concepts = self.concepts or ()
        if len(set(concepts)) < len(concepts):
            raise SettingError("names a concept twice. Name each once.", "concepts")
        if self.kind == "swap" and len(concepts) != 2:
            raise SettingError("must name two concepts to swap, such as [square, circle].", "concepts")
        return self


class LabelSet(Strict):
    """Steps applied in order. A list is short for `steps`."""

    steps: tuple[Step, ...] = Field(max_length=64)
    error_rate: Share | None = None
    """Scale all the steps' rates by one factor so that this share of labels is expected to be wrong."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return {"steps": value} if isinstance(value, list | tuple) else value

    def check(self, vocabulary: Vocabulary) -> None:
        for number, step in enumerate(self.steps):
            try:
                for concept in step.concepts or ():
                    vocabulary.column(concept)
            except SettingError as error:
                raise error.under("steps", number, "concepts") from None
            for path, condition in step.when.walk("steps", number, "when") if step.when else ():
                matching(condition, vocabulary, *path)

    def corrupter(self, scenes: Scenes, stream: Stream) -> Callable[[float], np.ndarray]:
        """A function from the factor on the rates to surrogate labels (n, K). It reuses one set of draws."""
        prepared = []
        for number, step in enumerate(self.steps):
            columns = [scenes.vocabulary.column(name) for name in step.concepts or scenes.vocabulary.concepts]
            bits = stream.bits(f"step {number}", scenes.rows, len(scenes.vocabulary.concepts))
            eligible = step.when.holds(scenes)[:, None] if step.when else True
            prepared.append((step, columns, bits[:, :1] if step.kind == "swap" else bits[:, columns], eligible))

        def corrupt(factor: float) -> np.ndarray:
            labels = scenes.concepts.copy()
            for step, columns, bits, eligible in prepared:
                struck = (bits < step.rate * factor * 2.0**32) & eligible
                labels[:, columns] = np.where(struck, _KINDS[step.kind](labels[:, columns]), labels[:, columns])
            return labels

        return corrupt

    def calibrate(self, pilot: Scenes) -> float:
        """The smallest factor on the rates that gives `error_rate` on the `pilot` scenes."""
        assert self.error_rate is not None
        corrupt = self.corrupter(pilot, Stream(0, "pilot", "errors"))

        def error_rate(factor: float) -> float:
            return int((corrupt(factor) != pilot.concepts).sum()) / pilot.concepts.size

        # Steps can undo each other, so the rate need not rise with the factor: scan, then bisect. Each step's
        # saturation is a kink, and the scan visits them all.
        rates = {step.rate for step in self.steps if step.rate} or {1.0}
        factors = sorted({share / 16 / rate for share in range(17) for rate in (min(rates), max(rates))})
        factors = sorted({*factors, *(1 / rate for rate in rates)})
        low, best = 0.0, (0.0, 0.0)
        for high in factors:
            best = max(best, (error_rate(high), -high))
            if best[0] >= self.error_rate:
                break
            low = high
        else:
            if self.error_rate - best[0] <= 0.001:  # the pilot's own error, and the rounding of the figure below
                return -best[1]
            raise SettingError(
                f"asks for {self.error_rate:.1%} wrong labels, but these steps reach at most {best[0]:.1%}. "
                "Ask for less, or widen the steps.",
                "error_rate",
            )
        for _ in range(16):
            middle = (low + high) / 2
            low, high = (low, middle) if error_rate(middle) >= self.error_rate else (middle, high)
        return high
