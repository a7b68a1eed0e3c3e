"""Label errors: what each kind does to h*, and how well the diagnostic tells random from systematic."""

import random
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from elements_gen import GROUPS, ElementsError, LabelSet, Stream, Vocabulary

from ...bench.bench import Bench
from ...diagnose.labels import diagnose_labels
from ...fitting.probes import fit_probes
from ...metrics.decoding import decode, exact_share
from ...metrics.intervals import accuracy
from ...metrics.label_errors import error_gradient
from ...views.charts import canvas, literal, style
from .common import add_model_labels, column, drawn_dataset, means, pearson
from .common import base_scenario as scenario  # noqa: F401
from .runner import Job, Row, Settings

RANDOM_KINDS = {"flip": "random flips", "drop": "random misses", "add": "random false alarms"}
RATES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25)
POWER_RATES = (0.01, 0.02, 0.05)
KEYS = ("error_rate", "h_star", "rho", "rho_within")


def random_rule(vocabulary: Vocabulary, dice: random.Random) -> list[dict[str, Any]]:
    """One to five steps, each of a random kind, on random concepts of one group, cued by a concept of another."""
    groups, steps = [(name, group) for name, group in zip(GROUPS, vocabulary.groups, strict=True) if len(group) > 1], []
    if len(groups) < 2:
        raise ElementsError("Systematic rules need two groups of at least two concepts each.")
    for _ in range(dice.randint(1, 5)):
        (_, targets), (cue_group, cues) = dice.sample(groups, 2)
        kind = dice.choice(["flip", "add", "drop", "swap"])
        concepts = dice.sample(targets, 2 if kind == "swap" else dice.randint(1, 2))
        steps.append(
            {"kind": kind, "concepts": concepts, "rate": dice.uniform(0.5, 1), "when": {cue_group: dice.choice(cues)}}
        )
    return steps


def _corrupted(bench: Bench, steps: list[dict[str, Any]], rate: float | None, name: str, seed: int) -> Tensor:
    scenes = bench.memo.once(("scenes", "train"), lambda: bench.data.scenes("task", "train"))
    label_set = LabelSet.model_validate({"steps": steps, "error_rate": rate})
    factor = 1 if rate is None else label_set.calibrate(scenes)
    labels = label_set.corrupter(scenes, Stream(seed, name, "study"))(factor)
    return torch.tensor(labels, dtype=torch.float32, device=bench.device)


def _measure(bench: Bench, labels: Tensor, seed: int, *, fitting: bool = True) -> Row:
    rows = ~labels.isnan().all(dim=1)
    activations, truth, labels = (
        bench.activations("task", "train")[rows],
        bench.rows("task", "train").truth[rows],
        labels[rows],
    )
    report = diagnose_labels(activations, truth, labels, seed=seed, device=bench.device)
    row: Row = {key: metric.value for key, metric in report.metrics.items()} | {"systematic": report.systematic}
    if fitting:
        test, groups = bench.rows("task", "test").truth, bench.vocabulary.groups
        scores = fit_probes(activations, labels)(bench.activations("task", "test"))
        shares = decode(scores, torch.ones_like(test[0], dtype=torch.bool), groups)
        row["h_star"] = float(exact_share(shares, test, groups).mean())
        row["gradient"] = float(error_gradient(activations - activations.mean(dim=0), labels - truth).norm())
    return {"seed": seed, "train_rows": len(labels)} | row


def random_errors(bench: Bench, kind: str, rate: float, seed: int) -> list[Row]:
    labels = _corrupted(bench, [{"kind": kind}], rate, f"{kind} {rate}", seed)
    return [{"part": "harm", "errors": RANDOM_KINDS[kind], "asked": rate} | _measure(bench, labels, seed)]


def systematic_errors(bench: Bench, seed: int) -> list[Row]:
    labels = _corrupted(bench, random_rule(drawn_dataset(bench).vocabulary, random.Random(seed)), None, "rule", seed)
    return [{"part": "harm", "errors": "systematic rules", "asked": None} | _measure(bench, labels, seed)]


def model_errors(bench: Bench, labels: str, model: str) -> list[Row]:
    name = model + {"detector_class": ", class prompts", "detector_all": ", all prompts"}.get(labels, "")
    return [
        {"part": "labeller", "errors": name, "asked": None} | _measure(bench, bench.labels("task", "train", labels), 0)
    ]


def false_call(bench: Bench, seed: int) -> list[Row]:
    kind, rate = list(RANDOM_KINDS)[seed % 3], random.Random(seed).uniform(0.005, 0.25)
    labels = _corrupted(bench, [{"kind": kind}], rate, "level", seed)
    return [
        {"part": "level", "errors": RANDOM_KINDS[kind], "asked": None} | _measure(bench, labels, seed, fitting=False)
    ]


def true_call(bench: Bench, rate: float, seed: int) -> list[Row]:
    dice = random.Random(f"power {seed}")
    for _ in range(200):
        try:
            labels = _corrupted(bench, random_rule(drawn_dataset(bench).vocabulary, dice), rate, "power", seed)
        except ElementsError:  # this rule cannot reach the rate
            continue
        return [
            {"part": "power", "errors": "systematic rules", "asked": rate}
            | _measure(bench, labels, seed, fitting=False)
        ]
    raise ElementsError(f"No random rule reaches {rate:.0%} errors with this vocabulary.")


def jobs(bench: Bench, settings: Settings) -> list[Job]:
    labellers = add_model_labels(bench, settings, ["image_text", "detector_class", "detector_all", "examples"])
    positives = len(GROUPS) / len(bench.vocabulary.concepts)
    reach = {"flip": 1, "drop": positives, "add": 1 - positives}
    found: list[Job] = [
        (random_errors, {"kind": kind, "rate": rate, "seed": seed})
        for kind in RANDOM_KINDS
        for rate in RATES
        if rate < reach[kind]
        for seed in range(settings.seeds)
    ]
    found += [(systematic_errors, {"seed": seed}) for seed in range(settings.draws // 4)]
    found += [(model_errors, {"labels": labels, "model": model}) for labels, model in labellers.items()]
    found += [(false_call, {"seed": seed}) for seed in range(settings.draws)]
    return found + [(true_call, {"rate": r, "seed": seed}) for r in POWER_RATES for seed in range(settings.draws // 5)]


def _calls(title: str, rows: list[Row]) -> Row:
    share, low, high = accuracy(np.array([bool(row["systematic"]) for row in rows]))
    return {"errors": title, "draws": len(rows), "called systematic": share, "low": low, "high": high}


def summary(rows: list[Row]) -> dict[str, list[Row]]:
    def part(name: str, **wanted: Any) -> list[Row]:
        return [row for row in rows if row["part"] == name and wanted.items() <= row.items()]

    rules, harm = part("harm", errors="systematic rules"), part("harm")
    ladders = means([row for row in harm if row["asked"]], ["errors", "asked"], KEYS)
    for title, members in (
        ("under 5%", [row for row in rules if row["error_rate"] < 0.05]),
        ("5% to 10%", [row for row in rules if 0.05 <= row["error_rate"] < 0.1]),
        ("10% and over", [row for row in rules if row["error_rate"] >= 0.1]),
    ):
        ladders += [
            row | {"errors": f"{len(members)} systematic rules, {title}"} for row in means(members, ["errors"], KEYS)
        ]
    calls = [_calls("random, all kinds", part("level"))]
    calls += [_calls(name, members) for name in RANDOM_KINDS.values() if (members := part("level", errors=name))]
    calls += [_calls(f"systematic, {rate:.0%}", part("power", asked=rate)) for rate in POWER_RATES]
    return {
        "harm": [{key: row[key] for key in ("errors", *KEYS)} for row in ladders],
        "correlation with h*": [
            {
                key: pearson(column(harm, key), column(harm, "h_star"))
                for key in ("error_rate", "rho", "rho_within", "gradient")
            }
        ],
        "real labellers": [{key: row[key] for key in ("errors", *KEYS, "rho_p")} for row in part("labeller")],
        "calls at the 1% level": calls,
    }


def figure(rows: list[Row], _summary: dict[str, list[Row]]) -> Figure:
    drawing, axes = canvas(12, 4.4, 1, 3, sharex=True)
    shown = [row for row in rows if row["part"] in ("harm", "labeller")]
    for panel, (key, title) in zip(axes, {"h_star": "h*", "rho": "ρ", "rho_within": "ρ within"}.items(), strict=True):
        for number, name in enumerate(dict.fromkeys(row["errors"] for row in shown)):
            members = [row for row in shown if row["errors"] == name]
            look = style(number) | (
                {"markersize": 10} if members[0]["part"] == "labeller" else {"markersize": 4, "alpha": 0.7}
            )
            panel.plot(column(members, "error_rate"), column(members, key), linestyle="", label=literal(name), **look)
        panel.set(xlabel="share of wrong labels", ylabel=title, ylim=(0, 1.03))
    drawing.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return drawing
