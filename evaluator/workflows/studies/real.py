"""The paper's experiments on a dataset of one's own."""

from collections import Counter
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...bench.bench import Bench
from ...running.fits import plan_of
from ...views.charts import GREY, canvas, literal, style
from . import real_experiments as experiments
from .common import column, means, pearson
from .real_experiments import ACCURACIES, DIVERGENCES, LABEL_FIGURES
from .runner import Fit, Job, Line, Settings

METRICS = (*ACCURACIES, *DIVERGENCES)
ON_CONCEPTS, ON_CLASSES_TOO = ("pcbm", "pcbm-svm", "pattern-cav", "random"), ("joint", "class-readback")
STRENGTHS = (0.4, 0.7, 1.0)
ROW_COUNTS = (40, 80, 160, 320, 640)
UNTIED_SHARES = (0.15, 0.02, 0)
RULES_PER_SEED = 2
_MOST_WIDTH = 512


def jobs(bench: Bench, settings: Settings) -> list[Job]:
    """An experiment is left out if the dataset lacks what it needs: classes, images, or a second concept."""
    data, space, seeds = (
        bench.data,
        bench.vocabulary,
        range(settings.draw * 1000, settings.draw * 1000 + settings.seeds),
    )
    draws = range(seeds.start, seeds.start + RULES_PER_SEED * settings.seeds)
    train_rows, width = data.split("task", "train").rows, bench.activations("task", "test").shape[1]
    domains = [domain for domain in data.domains if data.has(domain, "train")]
    planned: list[Job] = [
        Fit(one, partial(experiments.from_domain, data.split(name, "train").rows))
        for name in domains
        for one in plan_of("pcbm", bench, trained_on=name).with_seeds(seeds)
    ]
    if has_classes := space.classes and data.has_classes("task"):
        widths = sorted(
            {len(space.concepts), *(2**power for power in (3, 5, 7, 9) if 2**power <= min(width, _MOST_WIDTH))}
        )
        planned += [(experiments.random_projection, {"width": K, "seed": seed}) for K in widths for seed in seeds]
    planned += [
        (experiments.built_in_method, {"method": method, "domain": domain, "seed": seed})
        for method in (*ON_CONCEPTS, *(ON_CLASSES_TOO if has_classes else ()))
        for domain in domains
        for seed in seeds
    ]
    counts = [count for count in ROW_COUNTS if count < train_rows]
    planned += [(experiments.few_rows, {"count": count, "seed": seed}) for count in counts for seed in seeds]
    if len(experiments.units(space)) > 1:
        for seed in draws:
            planned += [(experiments.label_errors, {"strength": strength, "seed": seed}) for strength in STRENGTHS]
            planned += [(experiments.confounded_rows, {"untied_share": share, "seed": seed}) for share in UNTIED_SHARES]
    if settings.label_rows and data.has_images:
        planned.append((experiments.real_labeller, {"model": settings.image_text_model, "rows": settings.label_rows}))
    return planned


def _part(rows: list[Line], name: str) -> list[Line]:
    return [row for row in rows if row["part"] == name]


def _training_sets(rows: list[Line]) -> dict[str, list[Line]]:
    """The probes whose error is estimated, by the kind of their training set. A domain's seeds count once."""
    kinds = {"domains": means(_part(rows, "domain"), ["name"], ["task_error", "estimated_error"])}
    for name in ("few rows", "confounded"):
        kinds[name] = [row for row in _part(rows, "subset") if row["name"] == name]
    return {name: [row for row in members if row["estimated_error"] is not None] for name, members in kinds.items()}


def _agreement(name: str, members: list[Line]) -> Line:
    true, estimated = column(members, "task_error"), column(members, "estimated_error")
    figures = {"error": true.mean(), "estimated": estimated.mean(), "mean gap": np.abs(true - estimated).mean()}
    return {"sets": name, "n": len(members), "r": pearson(estimated, true)} | {k: float(v) for k, v in figures.items()}


def _verdicts(rows: list[Line]) -> list[Line]:
    outcomes: dict[str, Counter[str]] = {}
    for row in [row for row in rows if "status" in row]:
        name = f"{row['name']} labels" if row["part"] == "labels" else row["name"]
        outcomes.setdefault(name, Counter())[row["cause"] if row["status"] == "unfaithful" else row["status"]] += 1
    return [
        {"models": name, "status, or first cause": ", ".join(f"{word} {n}" for word, n in counts.most_common())}
        for name, counts in outcomes.items()
    ]


def summary(rows: list[Line]) -> dict[str, list[Line]]:
    kinds, domains = _training_sets(rows), _part(rows, "domain")
    kinds["all"] = [row for members in kinds.values() for row in members]
    label_keys = ["h", "h_star", *LABEL_FIGURES[:-1], "systematic"]
    by_kind = sorted(_part(rows, "labels"), key=lambda row: row["name"])
    return {
        "random projections": means(_part(rows, "projection"), ["K"], ["h", "h_mlp", "h_star"]),
        "probes from each domain": means(domains, ["name", "rows"], ACCURACIES[:-1]),
        "the shift diagnostic": means(domains, ["name"], ["task_error", "estimated_error", *DIVERGENCES]),
        "label errors; `systematic` is the share called so": means(by_kind, ["name", "strength"], label_keys),
        "a real labeller": [
            {key: row[key] for key in ("name", "rows", *label_keys)} for row in _part(rows, "labeller")
        ],
        "the estimated error": [_agreement(name, members) for name, members in kinds.items() if members],
        "verdicts": _verdicts(rows),
    }


def _projections(panel: Axes, averaged: list[Line]) -> None:
    for number, (key, name) in enumerate({"h": "h", "h_star": "h*"}.items()):
        panel.plot(column(averaged, "K"), column(averaged, key), label=name, **style(number))
    panel.set_xscale("log", base=2)
    panel.set(title="Random projections", xlabel="random concepts", ylabel="class accuracy", ylim=(0, 1.03))


def _domains(panel: Axes, averaged: list[Line]) -> None:
    places = np.arange(len(averaged))
    for number, (key, name) in enumerate({"h": "h", "h_star": "h*"}.items()):
        panel.plot(column(averaged, key), places, linestyle="", label=name, **style(number))
    panel.set_yticks(places, [literal(row["name"]) for row in averaged])
    panel.set(title="Probes from each domain", xlabel="class accuracy", xlim=(0, 1.03), ylim=(len(places) - 0.5, -0.5))


def _labels(panel: Axes, rows: list[Line]) -> None:
    sets = {name: [row for row in _part(rows, "labels") if row["name"] == name] for name in ("random", "systematic")}
    if labeller := _part(rows, "labeller"):
        sets |= {f"{row['name'].rpartition('/')[2]}, {row['rows']} rows": [row] for row in labeller[:2]}
    for number, (name, members) in enumerate(sets.items()):
        points = column(members, "error_rate"), column(members, "h_star")
        panel.plot(*points, linestyle="", label=literal(name), alpha=0.8, **style(number))
    panel.set(title="Label errors", xlabel="share of wrong labels", ylabel="h*", xlim=(0, None), ylim=(0, 1.03))


def _estimates(panel: Axes, rows: list[Line]) -> None:
    for number, (name, members) in enumerate(_training_sets(rows).items()):
        points = column(members, "estimated_error"), column(members, "task_error")
        panel.plot(*points, linestyle="", label=name, alpha=0.8, **style(number))
    panel.axline((0, 0), slope=1, color=GREY, linewidth=1)
    panel.set(title="Error without labels", xlabel="estimated concept error", ylabel="true concept error")


def figure(rows: list[Line], summary: dict[str, list[Line]]) -> Figure:
    drawing, axes = canvas(10, 7.5, 2, 2)
    if summary["random projections"]:
        _projections(axes[0, 0], summary["random projections"])
    _domains(axes[0, 1], summary["probes from each domain"])
    _labels(axes[1, 0], rows)
    _estimates(axes[1, 1], rows)
    for panel in axes.flat:
        if any(np.isfinite(line.get_xydata()).all(axis=1).any() for line in panel.lines):
            panel.legend(frameon=False, fontsize=9)
        else:
            panel.set_visible(False)
    return drawing
