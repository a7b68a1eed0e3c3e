"""How often each 95% interval covers, and how often the verdict's one-sided limits are wrong.

A population of images is drawn for each kind of data. Tests are drawn from it with replacement, so the truth is exactly
the figure on the population. Set COVERAGE_SEED for other draws: the intervals were chosen on 0.
"""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from measuring import options
from torch import Tensor

from evaluator.metrics import causal, directions, estimates, interventions, leakage
from evaluator.metrics.concepts import correct
from evaluator.metrics.decoding import Groups, decode, exact_share
from evaluator.metrics.detection import Decisions, areas, average_precision
from evaluator.metrics.half_samples import Halved
from evaluator.metrics.intervals import of_average_precision, paired_difference
from evaluator.metrics.label_errors import error_correlations
from evaluator.metrics.limits import Estimate, Uncertain, mean_of_cells, proportion, share_of, stacked
from evaluator.metrics.undefined import Undefined
from evaluator.reports import label_measurements
from evaluator.scoring.families.responses import SCENES

SEED = int(os.environ.get("COVERAGE_SEED", "1"))
POPULATION = 20_000
SIZES = (30, 100, 500, 5000)
LEVELS: dict[str, tuple[float, ...]] = {
    "concepts": (3, 3, 12, 12, 12, 30, 112, 312),
    "grouped": (0, 1),
    "prevalence": (0.01, 0.1, 0.5),
    "known": (0.1, 0.3, 1),
    "separation": (1.2, 3, 5.5),
    "bunched": (0, 0.02),
    "class_noise": (0, 0.1),
}
"""`separation` is that of absent and present scores, in deviations. `bunched` images have every score inverted."""
RISKS = (1e-2, 1e-3, 1e-4, 1e-5)
FEWEST_TESTS = 150
"""Of a kind of data: one level, or two together."""
_CLASS_CONCEPTS = 3

Kind = dict[str, float]


@dataclass(frozen=True)
class Images:
    scores: Tensor
    truth: Tensor
    """With NaN where unknown."""
    classes: Tensor
    """With -1 where unknown."""
    complete: Tensor
    complete_classes: Tensor
    groups: Groups
    kind: Kind

    def rows(self, rows: Tensor) -> "Images":
        parts = {
            name: getattr(self, name)[rows] for name in ("scores", "truth", "classes", "complete", "complete_classes")
        }
        return replace(self, **parts)

    @property
    def is_population(self) -> bool:
        return len(self.scores) == POPULATION

    @property
    def best_labels(self) -> tuple[Tensor, Tensor]:
        """Concepts and classes. A figure that is biased on few labels needs all of the population's for its truth."""
        return (self.complete, self.complete_classes) if self.is_population else (self.truth, self.classes)


def class_of(concepts: Tensor) -> Tensor:
    return (concepts[:, :_CLASS_CONCEPTS] > 0.5).long() @ 2 ** torch.arange(_CLASS_CONCEPTS)


def population(kind: Kind, dice: np.random.Generator) -> Images:
    shape, rare = (POPULATION, int(kind["concepts"])), kind["prevalence"]
    truth, groups = dice.random(shape) < rare, []
    if kind["grouped"]:
        groups = np.arange(shape[1] // 3 * 3).reshape(-1, 3).tolist()
        chosen = dice.choice(3, (POPULATION, len(groups)), p=[rare, (1 - rare) / 2, (1 - rare) / 2])
        truth[:, : 3 * len(groups)] = np.eye(3)[chosen].reshape(POPULATION, -1)
    seen = truth ^ (dice.random((POPULATION, 1)) < kind["bunched"])
    scores = (seen - 0.5) * kind["separation"] * dice.uniform(0.9, 1.1, shape[1]) + dice.normal(size=shape)
    complete = torch.tensor(truth).float()
    classes = class_of(complete).numpy()
    classes = np.where(dice.random(POPULATION) < kind["class_noise"], dice.permutation(classes), classes)
    known_classes = torch.tensor(np.where(dice.random(POPULATION) < kind["known"], classes, -1))
    known = complete.masked_fill(torch.tensor(dice.random(shape) >= kind["known"]), torch.nan)
    return Images(torch.tensor(scores).float(), known, known_classes, complete, torch.tensor(classes), groups, kind)


class Summary(NamedTuple):
    """A figure that sums up those of the concepts or classes which a test has labels for."""

    figure: Uncertain | Estimate
    parts: np.ndarray
    summed_up: Callable[[np.ndarray], float] = np.mean


Figures = Iterator[tuple[str, Uncertain | Estimate | Summary]]


def concept_figures(images: Images) -> Figures:
    scores, truth = images.scores, images.truth
    decided, has = Decisions(scores > 0, truth), torch.ones(scores.shape[1], dtype=torch.bool)
    right = correct(scores > 0, truth, has)
    if right.isnan().all():
        return
    yield "acc_task", Summary(mean_of_cells(right.numpy()), decided.accuracy.value)
    yield "acc_task_worst", Summary(decided.accuracy.lowest(), decided.accuracy.value, np.min)
    yield "acc_exact", mean_of_cells(exact_share(decode(scores, has, images.groups), truth, images.groups).numpy())
    within_class = areas(scores, truth.masked_fill((images.classes < 0)[:, None], torch.nan), images.classes.clamp(0))
    for key, figures in {"auroc": areas(scores, truth), "f1": decided.f1, "auroc_within_class": within_class}.items():
        yield key, Summary(figures.mean, figures.each.value)
        yield f"each {key}", figures.each
    for key in ("accuracy", "balanced_accuracy", "precision", "recall"):
        yield f"each {key}", getattr(decided, key)
    positives = (truth == 1).sum(dim=0).numpy()
    yield "each average_precision", of_average_precision(average_precision(scores, truth).numpy(), positives)


def class_figures(images: Images) -> Figures:
    classes, has = images.classes, torch.ones(images.scores.shape[1], dtype=torch.bool)
    if (classes < 0).all():
        return

    def right(concepts: Tensor) -> Tensor:
        return (class_of(concepts) == classes).float().masked_fill(classes < 0, torch.nan)

    decoded = decode(images.scores, has, images.groups)
    by_rule, possible = right(decoded).numpy(), right(images.complete).numpy()
    yield "h_star", mean_of_cells(by_rule)
    yield "h_star / ceiling", share_of(by_rule, possible)
    yield "excess", paired_difference(by_rule - possible)
    in_classes = [by_rule[classes == number] for number in range(2**_CLASS_CONCEPTS)]
    each = stacked([mean_of_cells(cells) if len(cells) else proportion(0, 0) for cells in in_classes])
    yield "h_star_worst", Summary(each.lowest(), each.value, np.min)
    asked = interventions.questions([group for group in images.groups if max(group) < _CLASS_CONCEPTS], _CLASS_CONCEPTS)
    turns = interventions.random_turns(len(classes), int(asked.max()) + 1)[:, asked]
    answers, own = images.truth[:, :_CLASS_CONCEPTS], decoded[:, :_CLASS_CONCEPTS]
    curves = interventions.intervention_curves(lambda cells: right(answers.where(cells & ~answers.isnan(), own)), turns)
    yield "intervention", mean_of_cells(curves.mean(axis=0))


def of_halves(key: str, figures: Halved) -> Figures:
    yield key, Summary(figures.mean.figure, figures.value.numpy().reshape(-1))
    if figures.value.ndim:
        yield f"each {key}", figures.figure


def direction_figures(images: Images) -> Figures:
    """The reference shares half of the model's noise."""
    reference = 4 * images.complete + (images.scores - 3 * images.complete) / 2 + (100 * images.scores).sin()
    yield from of_halves("sim_scores", directions.agreement(images.scores, reference, images.truth))


def leaky(images: Images) -> Tensor:
    """Every second score also follows the concept before its own."""
    leaks = torch.arange(images.scores.shape[1]) % 2 == 1
    return images.scores + images.kind["leak"] * leaks * images.complete.roll(1, dims=1)


def leakage_figures(images: Images) -> Figures:
    scores, (truth, classes) = leaky(images), images.best_labels
    rows = classes >= 0
    classes = (classes + 8 * class_of(images.complete.flip(1)))[rows]
    if len(classes.unique()) > 1:
        no_losses = torch.full_like(scores[rows], torch.inf)
        yield from of_halves("leakage", leakage.leakage(scores[rows], no_losses, truth[rows], classes, 64))


def impurity_figures(images: Images) -> Figures:
    truth, _ = images.best_labels
    matrices, ideals = (leakage.purity(outputs[..., None], truth) for outputs in (leaky(images), truth))
    yield "impurity", leakage.impurity_over_folds(matrices, ideals, torch.ones(len(ideals[0]), dtype=torch.bool))[0]


def causal_figures(images: Images) -> Figures:
    """A changed concept hands its score on within its group. Other scores waver, and wrong ones turn round."""
    scores, truth = images.scores, images.complete
    scenes = torch.arange(len(scores) if images.is_population else min(SCENES, len(scores)))
    wavering = torch.where((scores > 0) == truth, scores + 0.3 * (5 * scores).sin(), -scores)[scenes]
    changes = causal.Changes(scores, truth, torch.ones(scores.shape[1], dtype=torch.bool), scenes, wavering)
    yield from of_halves("invariance", changes.drift())
    after = wavering.repeat(len(images.groups), 1, 1)
    for changed, group in zip(after, images.groups, strict=True):
        changed[:, group] = scores[scenes][:, group].roll(1, dims=1)
    removed = torch.cat([group[0] + truth[scenes][:, group].argmax(dim=1) for group in images.groups])
    changes = replace(changes, rows=scenes.repeat(len(after)), after=after.flatten(0, 1))
    yield from of_halves("sensitivity", changes.sensitivity(removed))
    yield from of_halves("cross_talk", changes.cross_talk(removed, images.groups))


def label_figures(images: Images) -> Figures:
    """The model's decisions stand for surrogate labels, and its scores for the activations."""
    errors = (images.scores > 0).float() - images.truth
    names = list(map(str, range(errors.shape[1])))
    rows = label_measurements.LabelledRows(names, images.truth, errors, range(len(errors)), {})
    with suppress(Undefined):
        rate = label_measurements.error_rate(rows)
        yield "error_rate", Estimate(rate.value, rate.low, rate.high)
        truth, _ = images.best_labels
        correlations = error_correlations(images.scores, truth, (images.scores > 0).float() - truth, permutations=0)
        for measure in (label_measurements.rho, label_measurements.rho_within):
            found = measure(correlations, rows)
            yield measure.__name__, Estimate(found.value, found.low, found.high)


def estimated_figures(images: Images) -> Figures:
    """Logits are the calibrated ones times the kind's `confidence`. The population gives the true figures."""
    kind, truth, groups = images.kind, images.complete, images.groups
    prior = torch.full_like(truth[0], kind["prevalence"])
    for group in groups:
        prior[group[1:]] = (1 - kind["prevalence"]) / 2
    logits = kind["confidence"] * (kind["separation"] * images.scores + prior.logit())
    decoded = decode(logits, torch.ones_like(prior, dtype=torch.bool), groups)
    chances = truth if images.is_population else estimates.concept_chances(logits, groups, logits=True)
    errors, shares = (
        estimates.estimated_errors(chances, logits > 0).mean(dim=0),
        estimates.least_shares(decoded, groups),
    )
    right = float(exact_share(decoded.to(chances), chances, groups).mean())
    yield "estimated_error", estimates.true_error(errors.mean(), shares.mean(), len(logits), is_floor=False)
    yield "estimated_h_star", estimates.true_accuracy(right, float(shares.mean()), len(logits), is_at_most=False)
    yield "each estimated_error", estimates.true_error(errors, shares, len(logits), is_floor=False)


class Tally:
    """For one figure: whether it was covered and how wide, by kind of data; and how often one-sided limits erred."""

    def __init__(self) -> None:
        self.by_kind: dict[tuple[tuple[str, float], ...], list[tuple[float, float]]] = defaultdict(list)
        self.one_sided: list[np.ndarray] = []

    def add(self, kind: Kind, figure: Uncertain | Estimate, truth: np.ndarray) -> None:
        defined = ~np.isnan(figure.value + truth)
        if not defined.any():
            return

        def misses(low: np.ndarray | float, high: np.ndarray | float) -> list[float]:
            return [np.mean(miss, where=defined) for miss in (truth < low - 1e-6, truth > high + 1e-6)]

        low, high = figure.limits() if isinstance(figure, Uncertain) else figure[1:]
        outcome = 1 - sum(misses(low, high)), np.mean(high - low, where=defined)
        for count in range(3):
            for levels in itertools.combinations(kind.items(), count):
                self.by_kind[levels].append(outcome)
        if isinstance(figure, Uncertain):
            self.one_sided.append(np.array([misses(*figure.limits(risk)) for risk in RISKS]))

    @property
    def coverage(self) -> float:
        return float(np.mean(self.by_kind[()], axis=0)[0])

    def line(self) -> str:
        means = {levels: np.mean(tests, axis=0) for levels, tests in self.by_kind.items()}
        common = [levels for levels, tests in self.by_kind.items() if len(tests) >= FEWEST_TESTS or not levels]
        worst = min(common, key=lambda levels: means[levels][0])
        widths = " ".join(f"{means.get((('rows', size),), [0, np.nan])[1]:.3f}" for size in SIZES)
        where = ", ".join(f"{name} {level}" for name, level in worst)
        return f"{len(self.by_kind[()]):>6}{self.coverage:>8.1%}{means[worst][0]:>8.1%}  {widths}  {where}"


def kinds(count: int, dice: np.random.Generator, **levels: tuple[float, ...]) -> list[Kind]:
    """Each level comes equally often."""
    columns = {name: dice.permutation(np.resize(values, count)).tolist() for name, values in (LEVELS | levels).items()}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def tallies(
    figures_of: Callable[[Images], Figures], of_kinds: list[Kind], dice: np.random.Generator, repeats: int
) -> dict[str, Tally]:
    """The largest tests are repeated less often."""
    found: dict[str, Tally] = defaultdict(Tally)
    for kind in of_kinds:
        images = population(kind, dice)
        true = dict(figures_of(images))
        for size in SIZES:
            for _ in range(int(np.clip(repeats * 20_000 // (size * kind["concepts"]), 1, repeats))):
                for key, figure in figures_of(images.rows(torch.tensor(dice.integers(POPULATION, size=size)))):
                    truth = true.get(key)
                    if isinstance(figure, Summary) and isinstance(truth, Summary):
                        parts = truth.parts[~np.isnan(figure.parts + truth.parts)]
                        value = figure.summed_up(parts) if len(parts) else np.nan
                        found[key].add(kind | {"rows": size}, figure.figure, np.array(value))
                    elif truth and not isinstance(figure, Summary):
                        found[key].add(kind | {"rows": size}, figure, np.array(truth.value))
    return found


def show(found: dict[str, Tally]) -> None:
    print(f"  {'target 93%':<26} tests  covers   worst  width at {SIZES} rows, and the worst kind of data")
    for key, tally in found.items():
        print(f"  {key:<26}{tally.line()}", flush=True)


def show_tails(found: dict[str, Tally]) -> None:
    print(f"  How often the lower / the upper limit is wrong, at the risks {RISKS}")
    for key, tally in found.items():
        if tally.one_sided:
            print(f"  {key:<26}" + "   ".join(f"{low:.5f} / {high:.5f}" for low, high in np.mean(tally.one_sided, 0)))


def concepts(scale: float) -> None:
    dice = np.random.default_rng(SEED)
    found = tallies(concept_figures, kinds(int(48 * scale), dice), dice, repeats=16)
    show(found)
    show_tails(found)


def classes(scale: float) -> None:
    dice = np.random.default_rng(SEED)
    found = tallies(class_figures, kinds(int(72 * scale), dice, concepts=(3,)), dice, repeats=20)
    show(found)
    show_tails(found)


def similarity(scale: float) -> None:
    dice = np.random.default_rng(SEED)
    show(tallies(direction_figures, kinds(int(48 * scale), dice, class_noise=(0,)), dice, repeats=16))


def leaks(scale: float) -> None:
    dice = np.random.default_rng(SEED)
    of_kinds = kinds(int(36 * scale), dice, concepts=(3, 3, 6, 6, 12, 12, 12, 30), leak=(0, 1, 4))
    show(tallies(leakage_figures, of_kinds, dice, repeats=8) | tallies(impurity_figures, of_kinds, dice, repeats=8))


def responses(scale: float) -> None:
    """Scenes that can be drawn again have groups, and every label is known."""
    dice = np.random.default_rng(SEED)
    of_kinds = kinds(int(36 * scale), dice, concepts=(6, 12, 30), grouped=(1,), known=(1,), class_noise=(0,))
    show(tallies(causal_figures, of_kinds, dice, repeats=10))


def labels(scale: float) -> None:
    dice = np.random.default_rng(SEED)
    show(tallies(label_figures, kinds(int(36 * scale), dice, concepts=(3, 12, 30), class_noise=(0,)), dice, repeats=8))


def without_labels(scale: float) -> None:
    """Bunched errors are made with confidence, which no estimate sees."""
    dice = np.random.default_rng(SEED)
    levels = {"concepts": (3, 6, 12, 30, 112), "separation": (1.2, 2, 3, 4, 5.5), "confidence": (0.5, 1, 2)}
    for bunched, count in ((0, 60), (0.1, 12)):
        print(f"  Where {bunched:.0%} of the images are wrong with confidence")
        of_kinds = kinds(int(count * scale), dice, **levels, bunched=(bunched,), known=(1,), class_noise=(0,))
        show(tallies(estimated_figures, of_kinds, dice, repeats=6))


if __name__ == "__main__":
    options(
        __doc__,
        {part.__name__: part for part in (concepts, classes, similarity, leaks, responses, labels, without_labels)},
    )
