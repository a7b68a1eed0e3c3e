"""How often the verdict names the cause that was planted."""

import random
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from elements_gen import ElementsError, Vocabulary, load_scenario

from ...bench.bench import Bench
from ...metrics.intervals import accuracy
from ...reports.verdict import CAUSES
from ...running.fits import fit
from ...scoring.score import score
from ...views.charts import canvas
from .mixtures import can_be_drawn
from .planted import PLANTERS, Planter
from .runner import Job, Line, Settings
from .shift_kinds import shift_kinds

COSTLY = 0.05
"""A fault counts if it costs this much of h* or of concept accuracy."""
DOMAINS_OF_EACH_KIND = 8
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


def judge_model(bench: Bench, draw: int, number: int) -> list[Line]:
    dice = random.Random(f"model {draw} {number}")
    cause = dice.choice(["none found", *PLANTERS])  # twice as many clean models, for their own error rate
    planter = Planter(bench, dice)
    planted = PLANTERS[cause](planter)
    report = score(planted.submission, bench)
    clean = bench.memo.once("clean report", lambda: score(fit("pcbm", bench), bench))
    cost = max((clean.metric(key).value or 0) - (report.metric(key).value or 0) for key in ("h_star", "acc_task"))
    return [
        {"planted": cause, "how": planted.how, "cost": cost, "h_star": report.h_star.value}
        | {"status": report.verdict["status"], "cause": report.verdict["cause"]}
        | {"causes": "; ".join(report.verdict["causes"]), "explanation": report.verdict["explanation"]}
    ]


def jobs(_bench: Bench, settings: Settings) -> list[Job]:
    return [(judge_model, {"draw": settings.draw, "number": number}) for number in range(settings.draws)]


def _counted(rows: list[Line]) -> list[Line]:
    """The clean models, and those whose fault is costly."""
    return [row for row in rows if row["planted"] == "none found" or row["cost"] >= COSTLY]


def _share(title: str, outcomes: list[bool]) -> Line:
    share, low, high = accuracy(np.array(outcomes)) if outcomes else (None, None, None)
    return {"of the models": title, "n": len(outcomes), "share": share, "low": low, "high": high}


def _confusion(rows: list[Line]) -> np.ndarray:
    pairs = [(row["planted"], row["cause"]) for row in _counted(rows)]
    return np.array([[pairs.count((planted, named)) for named in PLANTERS] for planted in PLANTERS])


def summary(rows: list[Line]) -> dict[str, list[Line]]:
    clean = [row for row in rows if row["planted"] == "none found"]
    faulty = [row for row in _counted(rows) if row["planted"] != "none found"]
    named = [CAUSES[cause].word for cause in PLANTERS]
    return {
        "rates": [
            _share("faulty: the planted cause comes first", [row["cause"] == row["planted"] for row in faulty]),
            _share("faulty: it is among the causes", [row["planted"] in row["causes"] for row in faulty]),
            _share("faulty: called faithful", [row["status"] == "faithful" for row in faulty]),
            _share("clean: called faithful", [row["status"] == "faithful" for row in clean]),
        ],
        "planted against named": [
            {"planted": planted} | dict(zip(named, counts, strict=True))
            for planted, counts in zip(PLANTERS, _confusion(rows).tolist(), strict=True)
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
    axes.set_xticks(range(len(PLANTERS)), PLANTERS, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(PLANTERS)), ["nothing", *list(PLANTERS)[1:-1], "random labels"])
    axes.set(xlabel="the verdict's first cause", ylabel="planted")
    return drawing
