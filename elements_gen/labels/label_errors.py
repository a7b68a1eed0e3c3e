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
from .conditions import Condition

PILOT_ROWS = 20_000
UNKNOWN = -1

Corrupter = Callable[[float], np.ndarray]
"""From a factor on the rates to surrogate labels (n, K) of int8. Every call uses the same draws."""

_KINDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "flip": lambda labels: 1 - labels,
    "add": np.ones_like,
    "drop": np.zeros_like,
    "swap": np.fliplr,
    "forget": lambda labels: np.full_like(labels, UNKNOWN),
}


class Step(Strict):
    kind: Annotated[Literal["flip", "add", "drop", "swap", "forget"], BeforeValidator(lowered)]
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
        error_rate: The share of known labels that should come out wrong. Without it, each step keeps its rate.
    """

    steps: tuple[Step, ...] = Field(max_length=64)
    error_rate: Share | None = None
    """Scale the rates, but for those of `forget`, by one factor so that this share of known labels is wrong."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        """Read a bare list as `steps`."""
        return {"steps": value} if isinstance(value, list | tuple) else value

    def check(self, vocabulary: Vocabulary) -> None:
        """Raise `SettingError` if a step names an unknown concept, or all steps name only hidden ones.

        Args:
            vocabulary: The concepts that exist.
        """
        for number, step in enumerate(self.steps):
            with within_setting("steps", number, "concepts"):
                for concept in step.concepts or ():
                    vocabulary.place(concept)
            if step.when:
                step.when.check(vocabulary, "steps", number, "when")
        if self.steps and all(step.concepts and vocabulary.hidden.issuperset(step.concepts) for step in self.steps):
            raise SettingError("changes only hidden concepts, which have no labels. Name others, or remove it.")

    def corrupter(self, scenes: Scenes, stream: Stream) -> Corrupter:
        """Prepare the errors for some scenes.

        Args:
            scenes: The true scenes.
            stream: Decides which labels are struck.

        Returns:
            A function from a factor on the rates to surrogate labels (n, K): 0, 1, or -1 where they are forgotten.
            Every call uses the same draws.
        """
        names, everywhere = scenes.vocabulary.all_concepts, np.ones(len(scenes), dtype=bool)
        targets = []
        for step in self.steps:
            columns = [scenes.vocabulary.place(name) for name in step.concepts or names]
            targets.append((columns, step.when.holds(scenes) if step.when else everywhere))
        # Hidden concepts are struck too, and then left out. So hiding one changes no label of another.
        corrupt = self.prepared(scenes.all_concepts, targets, scenes.rows, stream)
        return lambda factor: corrupt(factor).compress(scenes.vocabulary.is_given, axis=1)

    def prepared(
        self, truth: np.ndarray, targets: list[tuple[list[int], np.ndarray]], rows: np.ndarray, stream: Stream
    ) -> Corrupter:
        """Prepare the errors for any true labels.

        Args:
            truth: 0, 1 or -1 (unknown) for each row and concept (n, K).
            targets: For each step, the columns that it may change, and whether its condition holds of each row (n,).
            rows: The rows' numbers (n,).
            stream: Decides which labels are struck.

        Returns:
            What `corrupter` does.
        """
        draws = []
        for number, (step, (columns, _)) in enumerate(zip(self.steps, targets, strict=True)):
            bits = stream.bits(f"step {number}", rows, truth.shape[1])
            draws.append(bits[:, :1] if step.kind == "swap" else bits[:, columns])

        def corrupt(factor: float) -> np.ndarray:
            labels = truth.astype(np.int8)
            for step, (columns, eligible), bits in zip(self.steps, targets, draws, strict=True):
                rate = step.rate if step.kind == "forget" else step.rate * factor
                before = labels[:, columns]
                is_known = before != UNKNOWN
                may_change = is_known.all(axis=1, keepdims=True) if step.kind == "swap" else is_known
                struck = (bits < rate * 2.0**32) & eligible[:, None] & may_change
                labels[:, columns] = np.where(struck, _KINDS[step.kind](before), before)
            return labels

        return corrupt

    def calibrate(self, pilot: Scenes) -> float:
        """Work out how to reach `error_rate`, which must be set. Raises `SettingError` if the steps cannot.

        Args:
            pilot: Scenes on which to count wrong labels.

        Returns:
            The smallest factor on the rates that reaches it.
        """
        return self.factor_for(self.corrupter(pilot, Stream(0, "pilot", "errors")), pilot.concepts)

    def factor_for(self, corrupt: Corrupter, truth: np.ndarray) -> float:
        """What `calibrate` does, for any true labels.

        Args:
            corrupt: The prepared errors.
            truth: The labels (n, K) that they were prepared for.

        Returns:
            The smallest factor on the rates that reaches `error_rate` among the labels that stay known.
        """
        assert self.error_rate is not None

        def error_rate(factor: float) -> float:
            labels = corrupt(factor)
            is_known = labels != UNKNOWN
            return int(((labels != truth) & is_known).sum()) / max(1, int(is_known.sum()))

        return _smallest_factor(error_rate, self.error_rate, self._factors_to_scan())

    def _factors_to_scan(self) -> list[float]:
        """Even grids up to where the highest and the lowest rate reach 1, and the kink where each rate does."""
        rates = {step.rate for step in self.steps if step.rate and step.kind != "forget"} or {1.0}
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
