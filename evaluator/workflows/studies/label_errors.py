"""Label errors: what each kind does to h*, and how well the diagnostic tells random from systematic."""

import random
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from elements_gen import ElementsError, LabelSet, Part, Vocabulary
from elements_gen.common.rng import Stream

from ...bench.bench import Bench
from ...diagnose.labels import diagnose_labels
from ...fitting.probes import fit_probes
from ...metrics.intervals import accuracy
from ...metrics.label_errors import error_gradient
from ...reports.records import LabelRule
from ...scoring.score import Metrics, score
from ...views.charts import canvas, literal, style
from .common import add_model_labels, column, drawn_dataset, means, pearson, probes_of
from .common import base_scenario as scenario  # noqa: F401
from .runner import Job, Line, Settings

RANDOM_KINDS = {"flip": "random flips", "drop": "random misses", "add": "random false alarms"}
RATES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25)
POWER_RATES = (0.01, 0.02, 0.05)
KEYS = ("error_rate", "h_star", "rho", "rho_within")


def random_rule(vocabulary: Vocabulary, dice: random.Random) -> list[dict[str, Any]]:
    """One to five steps, each of a random kind, on random concepts of one group, cued by a concept of another."""
    given = [[name for name in group if name in vocabulary.concepts] for group in vocabulary.groups]
    groups, steps = [group for group in given if len(group) > 1], []
    if len(groups) < 2:
        raise ElementsError("Systematic rules need two groups of at least two concepts each.")
    for _ in range(dice.randint(1, 5)):
        targets, cues = dice.sample(groups, 2)
        kind = dice.choice(["flip", "add", "drop", "swap"])
        concepts = dice.sample(targets, 2 if kind == "swap" else dice.randint(1, 2))
        steps.append(
            {"kind": kind, "concepts": concepts, "rate": dice.uniform(0.5, 1), "when": {"has": dice.choice(cues)}}
        )
    return steps


def corrupted(
    bench: Bench, steps: list[dict[str, Any]], rate: float | None, name: str, seed: int, split: str = "train"
) -> Tensor:
    """The labels (n, K) of one split of the task after `steps`, scaled to an error `rate` if there is one."""
    scenes = bench.memo.once(("scenes", Part("task", split)), lambda: bench.data.scenes("task", split))
    label_set = LabelSet.model_validate({"steps": steps, "error_rate": rate})
    factor = 1 if rate is None else label_set.calibrate(scenes)
    labels = label_set.corrupter(scenes, Stream(seed, name, f"study {split}"))(factor)
    return torch.tensor(labels, dtype=torch.float32, device=bench.device)


def _measure(
    bench: Bench, labels: Tensor, seed: int, *, fitting: bool = True, steps: list[dict[str, Any]] | None = None
) -> Line:
    rows = ~labels.isnan().all(dim=1)
    activations, truth, labels = (
        bench.activations("task", "train")[rows],
        bench.rows("task", "train").truth[rows],
        labels[rows],
    )
    report = diagnose_labels(activations, truth, labels, bench.vocabulary.concepts, seed=seed, device=bench.device)
    row: Line = {key: metric.value for key, metric in report.metrics.items()} | {"systematic": report.systematic}
    if steps is not None:
        row["names_the_cue"] = _names_the_cue(report.detail.get("label_rules", []), steps)
    if fitting:
        probes = probes_of(bench, activations, labels)
        row["h_star"] = score(probes, bench, metrics=Metrics.named("h_star")).h_star.value
        row["gradient"] = float(error_gradient(activations - activations.mean(dim=0), labels - truth).norm())
    return {"seed": seed, "train_rows": len(labels)} | row


def _names_the_cue(rules: list[LabelRule], steps: list[dict[str, Any]]) -> bool:
    """Whether the first rule names the cue of a step that changes its concept."""
    if not rules:
        return False
    real_cues = {cue for step in steps if rules[0]["concept"] in step["concepts"] for cue in step["when"].values()}
    return bool(real_cues & set(rules[0]["cues"]))


def random_errors(bench: Bench, kind: str, rate: float, seed: int) -> list[Line]:
    labels = corrupted(bench, [{"kind": kind}], rate, f"{kind} {rate}", seed)
    return [{"part": "harm", "errors": RANDOM_KINDS[kind], "asked": rate} | _measure(bench, labels, seed)]


def systematic_errors(bench: Bench, seed: int) -> list[Line]:
    steps = random_rule(drawn_dataset(bench).vocabulary, random.Random(seed))
    labels = corrupted(bench, steps, None, "rule", seed)
    return [{"part": "harm", "errors": "systematic rules", "asked": None} | _measure(bench, labels, seed, steps=steps)]


def cancelling_errors(bench: Bench, seed: int) -> list[Line]:
    """As many misses as false alarms, on one cue. Their signed correlations cancel."""
    dice, vocabulary = random.Random(f"cancelling {seed}"), drawn_dataset(bench).vocabulary
    [step, *_] = random_rule(vocabulary, dice)
    concept, rate = step["concepts"][0], dice.uniform(0.2, 0.8)
    odds = 1 / (next(len(group) for group in vocabulary.groups if concept in group) - 1)
    common = {"concepts": [concept], "when": step["when"]}
    truth = bench.rows("task", "train").truth
    missed = corrupted(bench, [common | {"kind": "drop", "rate": rate}], None, "misses", seed)
    added = corrupted(bench, [common | {"kind": "add", "rate": rate * odds}], None, "false alarms", seed)
    figures = _measure(bench, torch.where(truth > 0, missed, added), seed, fitting=False, steps=[common])
    return [{"part": "cancelling", "errors": "cancelling rules", "asked": None} | figures]


def model_errors(bench: Bench, labels: str, model: str) -> list[Line]:
    name = model + {"detector_class": ", class prompts", "detector_all": ", all prompts"}.get(labels, "")
    return [
        {"part": "labeller", "errors": name, "asked": None} | _measure(bench, bench.labels("task", "train", labels), 0)
    ]


def false_call(bench: Bench, seed: int) -> list[Line]:
    kind, rate = list(RANDOM_KINDS)[seed % 3], random.Random(seed).uniform(0.005, 0.25)
    labels = corrupted(bench, [{"kind": kind}], rate, "level", seed)
    return [
        {"part": "level", "errors": RANDOM_KINDS[kind], "asked": None} | _measure(bench, labels, seed, fitting=False)
    ]


def false_call_on_an_encoder(bench: Bench, seed: int) -> list[Line]:
    """An encoder is trained on random errors, and the test runs on its outputs, as for a model with a `layer`."""
    steps = [{"kind": list(RANDOM_KINDS)[seed % 3], "rate": random.Random(seed).uniform(0.02, 0.4)}]
    splits = [split for split in ("train", "validation", "test", "reference") if bench.data.has("task", split)]
    labels = {split: corrupted(bench, steps, None, "encoder", seed, split) for split in splits}
    encoder = fit_probes(bench.activations("task", "train"), labels["train"], penalty=1e-3)

    def is_systematic(tested: list[str]) -> bool | None:
        outputs = torch.cat([encoder(bench.activations("task", split)) for split in tested])
        truth = torch.cat([bench.rows("task", split).truth for split in tested])
        surrogate = torch.cat([labels[split] for split in tested])
        return diagnose_labels(outputs, truth, surrogate, seed=seed, device=bench.device).systematic

    line = {"errors": "random", "asked": None, "seed": seed}
    return [
        line | {"part": "encoder", "systematic": is_systematic(splits[1:])},
        line | {"part": "encoder's train rows", "systematic": is_systematic(splits[:1])},
    ]


def true_call(bench: Bench, rate: float, seed: int) -> list[Line]:
    dice = random.Random(f"power {seed}")
    for _ in range(200):
        try:
            labels = corrupted(bench, random_rule(drawn_dataset(bench).vocabulary, dice), rate, "power", seed)
        except ElementsError:  # this rule cannot reach the rate
            continue
        return [
            {"part": "power", "errors": "systematic rules", "asked": rate}
            | _measure(bench, labels, seed, fitting=False)
        ]
    raise ElementsError(f"No random rule reaches {rate:.0%} errors with this vocabulary.")


def jobs(bench: Bench, settings: Settings) -> list[Job]:
    labellers = add_model_labels(bench, settings, ["image_text", "detector_class", "detector_all", "examples"])
    positives = float(bench.rows("task", "train").truth.mean())
    reach = {"flip": 1, "drop": positives, "add": 1 - positives}
    all_jobs: list[Job] = [
        (random_errors, {"kind": kind, "rate": rate, "seed": seed})
        for kind in RANDOM_KINDS
        for rate in RATES
        if rate < reach[kind]
        for seed in range(settings.seeds)
    ]
    seeds = range(settings.draw * 10_000, settings.draw * 10_000 + settings.draws)
    rule_seeds = seeds[: settings.draws // 5]
    all_jobs += [(job, {"seed": seed}) for job in (systematic_errors, cancelling_errors) for seed in rule_seeds]
    all_jobs += [(model_errors, {"labels": labels, "model": model}) for labels, model in labellers.items()]
    all_jobs += [(job, {"seed": seed}) for job in (false_call, false_call_on_an_encoder) for seed in seeds]
    return all_jobs + [(true_call, {"rate": r, "seed": seed}) for r in POWER_RATES for seed in rule_seeds]


def _calls(title: str, rows: list[Line]) -> Line:
    share, low, high = accuracy(np.array([bool(row["systematic"]) for row in rows]))
    return {"errors": title, "draws": len(rows), "called systematic": share, "low": low, "high": high}


def summary(rows: list[Line]) -> dict[str, list[Line]]:
    def part(name: str, **wanted: Any) -> list[Line]:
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
    calls.append(_calls("random, on an encoder trained on them", part("encoder")))
    calls.append(_calls("the same on its train rows, which reports avoid", part("encoder's train rows")))
    calls += [_calls("systematic rules", rules), _calls("cancelling rules", part("cancelling"))]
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
        "the real cue is named": [
            {"errors": name, "draws": len(members), "share": float(column(members, "names_the_cue").mean())}
            for name, members in (("systematic rules", rules), ("cancelling rules", part("cancelling")))
        ],
    }


def figure(rows: list[Line], _summary: dict[str, list[Line]]) -> Figure:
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
