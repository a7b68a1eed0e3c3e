"""Surrogate labels: the true ones after a list of deliberate errors."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..common.errors import SettingError, within_setting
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
    """Steps applied in order. A list is short for `steps`.

    Args:
        steps: The errors to make.
        error_rate: The share of labels that should come out wrong. Without it, each step keeps its rate.
    """

    steps: tuple[Step, ...] = Field(max_length=64)
    error_rate: Share | None = None
    """Scale all the steps' rates by one factor so that this share of labels is expected to be wrong."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        """Read a bare list as `steps`.

        Args:
            value: What the user wrote.

        Returns:
            A mapping of the fields, or `value` itself if it is no list.
        """
        return {"steps": value} if isinstance(value, list | tuple) else value

    def check(self, vocabulary: Vocabulary) -> None:
        """Raise `SettingError` if a step names an unknown concept.

        Args:
            vocabulary: The concepts that exist.
        """
        for number, step in enumerate(self.steps):
            with within_setting("steps", number, "concepts"):
                for concept in step.concepts or ():
                    vocabulary.column(concept)
            if step.when:
                for path, condition in step.when.walk("steps", number, "when"):
                    matching(condition, vocabulary, *path)

    def corrupter(self, scenes: Scenes, stream: Stream) -> Callable[[float], np.ndarray]:
        """Prepare the errors for some scenes.

        Args:
            scenes: The true scenes.
            stream: Decides which labels are struck.

        Returns:
            A function from a factor on the rates to surrogate labels (n, K). Every call uses the same draws.
        """
        prepared = []
        for number, step in enumerate(self.steps):
            columns = [scenes.vocabulary.column(name) for name in step.concepts or scenes.vocabulary.concepts]
            bits = stream.bits(f"step {number}", scenes.rows, len(scenes.vocabulary.concepts))
            eligible = step.when.holds(scenes)[:, None] if step.when else True
            draws = bits[:, :1] if step.kind == "swap" else bits[:, columns]
            prepared.append((step, columns, draws, eligible))

        def corrupt(factor: float) -> np.ndarray:
            labels = scenes.concepts.copy()
            for step, columns, draws, eligible in prepared:
                struck = (draws < step.rate * factor * 2.0**32) & eligible
                labels[:, columns] = np.where(struck, _KINDS[step.kind](labels[:, columns]), labels[:, columns])
            return labels

        return corrupt

    def calibrate(self, pilot: Scenes) -> float:
        """Work out how to reach `error_rate`, which must be set. Raises `SettingError` if the steps cannot.

        Args:
            pilot: Scenes on which to count wrong labels.

        Returns:
            The smallest factor on the rates that reaches it.
        """
        assert self.error_rate is not None
        corrupt = self.corrupter(pilot, Stream(0, "pilot", "errors"))

        def error_rate(factor: float) -> float:
            return int((corrupt(factor) != pilot.concepts).sum()) / pilot.concepts.size

        return _smallest_factor(error_rate, self.error_rate, self._factors_to_scan())

    def _factors_to_scan(self) -> list[float]:
        """Even grids up to where the highest and the lowest rate reach 1, and the kink where each rate does."""
        rates = {step.rate for step in self.steps if step.rate} or {1.0}
        grids = {sixteenths / 16 / rate for sixteenths in range(17) for rate in (min(rates), max(rates))}
        kinks = {1 / rate for rate in rates}
        return sorted(grids | kinks)


def _smallest_factor(error_rate: Callable[[float], float], target: float, factors: list[float]) -> float:
    """Steps can undo each other, so the rate need not rise with the factor: scan `factors`, and then bisect."""
    previous = best_factor = best_rate = 0.0
    for factor in factors:
        rate = error_rate(factor)
        if rate >= target:
            return _bisect(error_rate, target, previous, factor)
        if rate > best_rate:
            best_factor, best_rate = factor, rate
        previous = factor
    if target - best_rate <= 0.001:  # the pilot's own error, and the rounding of the figure below
        return best_factor
    raise SettingError(
        f"asks for {target:.1%} wrong labels, but these steps reach at most {best_rate:.1%}. "
        "Ask for less, or widen the steps.",
        "error_rate",
    )


def _bisect(error_rate: Callable[[float], float], target: float, low: float, high: float) -> float:
    for _ in range(16):
        middle = (low + high) / 2
        if error_rate(middle) >= target:
            high = middle
        else:
            low = middle
    return high
