"""How often the verdict is right on a small test, about a model whose true figures are known from a population."""

import gc
import math
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from elements_gen import ElementsError, Part, Vocabulary, load_scenario

from ...bench.bench import Bench
from ...metrics.concepts import auroc_by_concept
from ...metrics.intervals import accuracy
from ...reports.verdict import CAUSES, FAILING_GROUP, H_STAR, LEAST_EXCESS, MEAN_ACCURACY, OF_EACH_CONCEPT, WRONG_HEAD
from ...scoring.score import TEST, Metrics, score
from ...views.charts import canvas
from .mixtures import can_be_drawn
from .planted import PLANTERS, Planted, Planter
from .populations import Population
from .runner import Job, Line, Settings
from .shift_kinds import shift_kinds
from .simulated import population_of, random_task

DOMAINS_OF_EACH_KIND = 3
MODELS_OF_A_TASK = 4
CLEARLY_GOOD = {"balanced_accuracy": 0.97, "auroc": 0.99, "f1": 0.92, "h_star": 0.98}
PLENTY = 1000, 100
"""Labelled test images, and positives and negatives of each concept."""
_TRUE_FIGURES = ("h_star", "ceiling", "h_star_worst", "h_own", "acc_task", "f1", "coverage")
_LOOKS = ("ground", "photos", "size", "count", "brightness", "hue", "faint", "close_colors", "noise", "blur", "clutter")
_MOST_TRIES = 200


def scenario(settings: Settings, work: Path) -> dict[str, Any]:
    """The given scenario's task, drawn anew for each `settings.draw`, with random shifted and tied domains."""
    base, dice = load_scenario(settings.scenario), random.Random(f"verdicts {settings.draw}")
    if base.hidden or base.classes or base.class_noise or base.vocabulary.own_groups:
        raise ElementsError("Faults are planted in a task of three given groups, whose class is the object type.")
    task = base.model_dump() | {"name": f"{base.name} with planted causes", "seed": settings.draw, "labels": {}}
    rows = base.task.splits.get("train", 0) // 5
    kinds = shift_kinds(base.vocabulary, work)

    def shifted() -> dict[str, Any]:
        chosen = [dice.choice(kinds[kind]) for kind in dice.sample(_LOOKS, dice.randint(2, 4))]
        return {key: value for shift in chosen for key, value in shift.items()}

    domains: dict[str, Any] = {}
    for kind, draw in {"shifted": shifted, "tied": lambda: _random_tie(base.vocabulary, dice)}.items():
        candidates = (draw() | {"splits": {"train": rows, "test": rows // 2}} for _ in range(_MOST_TRIES))
        drawable = (domain for domain in candidates if can_be_drawn(task | {"domains": {"domain": domain}}))
        domains |= {
            f"{kind}_{number}": domain for number, domain in zip(range(DOMAINS_OF_EACH_KIND), drawable, strict=False)
        }
    return task | {"domains": domains}


def _random_tie(vocabulary: Vocabulary, dice: random.Random) -> dict[str, Any]:
    first, second = (dice.sample(group, len(group)) for group in dice.sample(vocabulary.groups, 2))
    pairs = [list(pair) for pair in zip(first, second, strict=False)]
    kind = dice.choice(["correlations", "both ways", "only", "look"])
    if kind == "look":
        background = dice.choice(["#404040", "#282828", "#c0c0c0"])
        return {"ties": [{"when": first[0], "look": {"background": background}}]}
    if kind == "only":
        return {"only": [[name, second[number % len(second)]] for number, name in enumerate(first)]}
    if kind == "both ways":
        pairs = [pair for forwards in pairs[: dice.randint(1, 2)] for pair in (forwards, forwards[::-1])]
        return {"correlations": [{"given": given, "then": then, "rate": 1} for given, then in pairs]}
    rate = dice.uniform(0.95, 1)
    return {"correlations": [{"given": given, "then": then, "rate": rate} for given, then in pairs]}


def judge_models(bench: Bench, draw: int, number: int, count: int) -> list[Line]:
    """Of one task, which is the drawn one every fifth time, and otherwise simulated."""
    gc.collect()  # the benches of earlier tasks, which hold their populations in circles
    dice, causes = np.random.default_rng([draw, number]), list(PLANTERS)[1:]
    if number % 5 == 0:
        data, penalty, kind = bench.memo.once("population", lambda: Population.of(bench)), 0.01, {"drawn": True}
        causes = [cause for cause in causes if cause not in ("leakage", "follows the class")]
    else:
        task = random_task(dice)
        data, penalty = population_of(task, dice), 2e-5
        kind = {"drawn": False, "class_noise": task.class_noise > 0, "hidden": task.hidden_units > 0}
        impossible = {
            "leakage": task.follows_the_class or not task.hidden_units,
            "follows the class": not task.follows_the_class,
        }
        causes = [cause for cause in causes if not impossible.get(cause)]
    trial, planter = _Trial(data, dice), Planter(data, penalty, dice)
    planted = ["none found" if dice.random() < 0.5 else str(dice.choice(causes)) for _ in range(count)]
    scales = dice.choice(["logit", "logit", "probability", "unscaled"], count).tolist()
    return [
        {"planted": cause} | kind | trial.facts | trial.judged(PLANTERS[cause](planter), scale)
        for cause, scale in zip(planted, scales, strict=True)
    ]


class _Trial:
    """A test of a random size, and with a random share of known labels, from a population."""

    def __init__(self, data: Population, dice: np.random.Generator) -> None:
        self._test = test = Part("other" if "other" in data.domains and dice.random() < 0.3 else "task", "test")
        frequencies = data.concepts(*test).mean(axis=0)
        rarest = float(np.minimum(frequencies, 1 - frequencies).min())
        size, known_share = round(30 * (5000 / 30) ** dice.random()), dice.choice([1, dice.uniform(0.1, 1)])
        if dice.random() < 0.3:  # where `unknown` must be rare, at its hardest
            size, known_share = round(np.clip(1.25 * PLENTY[1] / max(rarest, 0.01), PLENTY[0], 5000)), 1
        self._everyone, self._sample = data.whole(test.domain), data.sample(size, known_share, dice)
        self._bench, labels = Bench(self._sample, device="cpu"), self._sample.concepts(*test)
        fewest = min((labels == side).sum(axis=0).min() for side in (0, 1))
        self.facts = {
            **{"concepts": len(frequencies), "grouped": bool(data.label_space.groups), "rarest": rarest},
            **{"size": size, "known": float(known_share), "on": test.domain, "ingested": data.draw_labels is None},
            "plenty": bool((labels >= 0).sum(axis=0).min() >= PLENTY[0] and fewest >= PLENTY[1]),
        }

    def judged(self, model: Planted, scale: str) -> Line:
        sample, bench = self._sample, self._bench
        if model.activations is not None:
            bench = Bench(sample := replace(sample, activations=model.activations), device="cpu")
        metrics = Metrics.for_a_verdict()
        verdict = score(model.submission(sample, self._test.domain, scale), bench, self._test, metrics).verdict
        return {
            **{"how": model.how, "scale": scale, **_true_standing(model, self._everyone, scale)},
            **{"status": verdict["status"], "cause": verdict["cause"], "causes": "; ".join(verdict["causes"])},
            "explanation": verdict["explanation"],
        }


def _true_standing(model: Planted, everyone: Population, scale: str) -> Line:
    """From plain figures on the whole population, with no limits."""
    report = score(
        model.submission(everyone, "task", scale), Bench(everyone, device="cpu"), metrics=Metrics.named(_TRUE_FIGURES)
    )
    h_star, ceiling, own = report.h_star.value or 0, report.ceiling.value or 1, report.h_own.value
    figures = {key: min(row[key] or 0 for row in report.concepts.values()) for key in ("balanced_accuracy", "f1")}
    logits, truth = (torch.from_numpy(values[everyone.rows[TEST]]).float() for values in (model.logits, everyone.truth))
    figures["auroc"] = float(auroc_by_concept(logits, truth).nan_to_num(0).min())
    figures |= {"h_star": h_star / ceiling, "acc_task": report.acc_task.value}
    lines = OF_EACH_CONCEPT | {"h_star": H_STAR, "acc_task": MEAN_ACCURACY}
    worst_group = (report.h_star_worst.value or 0) / (report.h_star_worst.remarks.get("ceiling", 1) or math.nan)
    head_is_honest = own is None or WRONG_HEAD * h_star <= own <= ceiling + LEAST_EXCESS
    meets = head_is_honest and not worst_group < FAILING_GROUP and all(figures[key] >= lines[key].line for key in lines)
    if report.coverage < 1 or any(figures[key] <= lines[key].clearly_bad for key in lines):
        standing = "clearly bad"
    elif meets and all(figures[key] >= least for key, least in CLEARLY_GOOD.items()):
        standing = "clearly good"
    else:
        standing = "meets every line" if meets else "misses a line"
    return {f"true_{key}": value for key, value in figures.items()} | {"standing": standing}


def jobs(_bench: Bench, settings: Settings) -> list[Job]:
    starts = range(0, settings.draws, MODELS_OF_A_TASK)
    return [
        (
            judge_models,
            {"draw": settings.draw, "number": number, "count": min(MODELS_OF_A_TASK, settings.draws - start)},
        )
        for number, start in enumerate(starts)
    ]


KINDS_OF_DATA: dict[str, Callable[[Line], object]] = {
    "all": lambda row: True,
    "drawn images, real backbone": lambda row: row["drawn"],
    "as if ingested": lambda row: row["ingested"],
    "under 200 test images": lambda row: row["size"] < 200,
    "1,000 or more": lambda row: row["size"] >= 1000,
    "some labels unknown": lambda row: row["known"] < 1,
    "a concept under 5%": lambda row: row["rarest"] < 0.05,
    "free concepts": lambda row: not row["grouped"],
    "grouped concepts": lambda row: row["grouped"],
    "over 50 concepts": lambda row: row["concepts"] > 50,
    "class noise": lambda row: row.get("class_noise"),
    "hidden concepts": lambda row: row.get("hidden"),
    "another tested domain": lambda row: row["on"] != "task",
    "probabilities": lambda row: row["scale"] == "probability",
    "unscaled scores": lambda row: row["scale"] == "unscaled",
}


def _called(rows: list[Line], status: str, *standings: str) -> list[bool]:
    return [row["status"] == status for row in rows if row["standing"] in standings]


def _errors(kind: str, rows: list[Line]) -> Line:
    convicted, cleared = (
        _called(rows, "unfaithful", "clearly good", "meets every line"),
        _called(rows, "faithful", "clearly bad"),
    )
    counts = {"meet every line": len(convicted), "convicted": sum(convicted)}
    return {"data": kind} | counts | {"clearly bad": len(cleared), "cleared": sum(cleared)}


def _share(title: str, outcomes: list[bool]) -> Line:
    share, low, high = accuracy(np.array(outcomes)) if outcomes else (None, None, None)
    return {"of the models": title, "n": len(outcomes), "share": share, "low": low, "high": high}


def _convictions(rows: list[Line]) -> list[Line]:
    return [row for row in rows if row["planted"] != "none found" and row["status"] == "unfaithful"]


def _confusion(rows: list[Line]) -> np.ndarray:
    pairs = [(row["planted"], row["cause"]) for row in _convictions(rows)]
    return np.array([[pairs.count((planted, named)) for named in list(CAUSES)[1:]] for planted in list(PLANTERS)[1:]])


def _named(planted: str, named: list[str]) -> Line:
    others = ", ".join(f"{cause} {count}" for cause, count in Counter(named).most_common() if cause != planted)
    return {"planted": planted, "convicted": len(named), "named first": named.count(planted), "named instead": others}


def summary(rows: list[Line]) -> dict[str, list[Line]]:
    plenty, convictions = [row for row in rows if row["plenty"]], _convictions(rows)
    return {
        "wrong verdicts": [_errors(kind, list(filter(is_of_it, rows))) for kind, is_of_it in KINDS_OF_DATA.items()],
        "rates": [
            _share("clearly bad, with plenty of labels: convicted", _called(plenty, "unfaithful", "clearly bad")),
            _share("clearly good, with plenty of labels: cleared", _called(plenty, "faithful", "clearly good")),
            _share("convicted: the planted cause is first", [row["cause"] == row["planted"] for row in convictions]),
            _share("convicted: it is among the causes", [row["planted"] in row["causes"] for row in convictions]),
        ],
        "convictions, by the planted cause": [
            _named(cause, [row["cause"] for row in convictions if row["planted"] == cause])
            for cause in list(PLANTERS)[1:]
        ],
    }


def figure(rows: list[Line], _summary: dict[str, list[Line]]) -> Figure:
    drawing, axes = canvas(7, 5.6)
    counts = _confusion(rows)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (planted, named), count in np.ndenumerate(counts):
        color = "white" if shares[planted, named] > 0.6 else "black"
        axes.text(named, planted, count or "", ha="center", va="center", color=color)
    axes.set_xticks(range(counts.shape[1]), list(CAUSES)[1:], rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(counts)), list(PLANTERS)[1:])
    axes.set(xlabel="the verdict's first cause", ylabel="planted")
    return drawing
