"""Leakage: which heads get more of the class through the bottleneck than its concepts allow?"""

from dataclasses import replace

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from elements_gen import ElementsError

from ...bench.bench import Bench
from ...fitting.probes import fit_probes
from ...methods.bottlenecks import joint, with_head
from ...running.fits import fit
from ...scoring.score import Metrics, score
from ...submissions.projection import Projection
from ...submissions.submission import Submission
from ...views.charts import GREY, canvas, style
from .common import base_scenario as scenario  # noqa: F401
from .common import column, means
from .runner import Job, Line, Settings

DEFAULT_SCENARIO = "incomplete"
CONCEPT_WEIGHTS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
KEYS = ("ceiling", "h_own", "excess", "leakage", "acc_exact", "intervention")
HEADS = ("hard", "independent", "sequential", "joint")


def _row(submission: Submission, bench: Bench, head: str, concept_weight: float | None) -> Line:
    report = score(submission, bench, metrics=Metrics.named(KEYS))
    line = {"head": head, "concept_weight": concept_weight, "seed": submission.about.seed}
    interval = {
        "excess_low": report.excess.low,
        "excess_high": report.excess.high,
        "leaks": report.excess.remarks["proven"],
    }
    return line | {key: report.metric(key).value for key in KEYS} | interval


def four_heads(bench: Bench, concept_weight: float, seed: int) -> list[Line]:
    """One concept layer is trained jointly. Its own head is then replaced by each of the other three."""
    heads: dict[str, Projection] = {}

    def train(activations: Tensor, labels: Tensor, classes: Tensor, class_names: list[str]) -> Projection:
        model = replace(
            joint(activations, labels, classes, class_names, concept_weight), concepts=bench.vocabulary.concepts
        )
        heads["hard"] = with_head(model, labels, classes, class_names, "decisions")
        heads["independent"] = replace(heads["hard"], head_reads="probabilities")
        heads["sequential"] = with_head(model, model(activations), classes, class_names, "scores")
        heads["joint"] = model
        return model

    submission = fit(train, bench, seed=seed)
    return [_row(replace(submission, scorer=heads[head]), bench, head, concept_weight) for head in HEADS]


def controls(bench: Bench, seed: int) -> list[Line]:
    """Plain probes under a hard head, and the same with columns that tell the head the hidden concepts."""
    hidden = torch.tensor(bench.data.scenes("task", "train").hidden_concepts, dtype=torch.float32, device=bench.device)
    names = [*bench.vocabulary.concepts, *(f"side channel {number}" for number in range(hidden.shape[1]))]

    def side_channel(
        activations: Tensor, labels: Tensor, classes: Tensor, class_names: list[str], rows: Tensor
    ) -> Projection:
        labels = torch.cat([labels, hidden[rows]], dim=1)
        return with_head(Projection(fit_probes(activations, labels), names), labels, classes, class_names, "decisions")

    methods = {
        "probes, hard head": fit("hard", bench, seed=seed),
        "the same with a side channel": fit(side_channel, bench, seed=seed),
    }
    return [_row(submission, bench, name, None) for name, submission in methods.items()]


def jobs(bench: Bench, settings: Settings) -> list[Job]:
    if not bench.data.scenes("task", "test").hidden_concepts.size:
        raise ElementsError(f"{bench.data.name} hides no concept, so nothing can leak. Give it `hidden` ones.")
    seeds = range(settings.seeds)
    ladder: list[Job] = [
        (four_heads, {"concept_weight": weight, "seed": seed}) for weight in CONCEPT_WEIGHTS for seed in seeds
    ]
    return ladder + [(controls, {"seed": seed}) for seed in seeds]


def summary(rows: list[Line]) -> dict[str, list[Line]]:
    averaged = means(rows, ["head", "concept_weight"], [*KEYS, "leaks"])
    ladder = sorted((row for row in averaged if row["head"] in HEADS), key=lambda row: HEADS.index(row["head"]))
    controls = [row for row in averaged if row["head"] not in HEADS]
    return {
        "mean over seeds; `leaks` is the share of them in which leakage is proven": ladder,
        "controls": [{key: value for key, value in row.items() if key != "concept_weight"} for row in controls],
    }


def figure(rows: list[Line], summary: dict[str, list[Line]]) -> Figure:
    drawing, axes = canvas(11, 3.8, 1, 3, sharex=True)
    ladder, [_, side_channel] = summary.values()
    titles = {
        "excess": "excess: accuracy less the ceiling",
        "leakage": "leakage: the same for all four heads",
        "intervention": "accuracy under intervention",
    }
    for panel, (key, title) in zip(axes, titles.items(), strict=True):
        for number, head in enumerate(HEADS):
            means_of_head, seeds = ([row for row in table if row["head"] == head] for table in (ladder, rows))
            panel.plot(column(means_of_head, "concept_weight"), column(means_of_head, key), label=head, **style(number))
            panel.plot(
                column(seeds, "concept_weight"), column(seeds, key), ".", color=style(number)["color"], alpha=0.3
            )
        panel.axhline(
            np.float64(side_channel[key]), color=GREY, linestyle="--", linewidth=1, label="planted side channel"
        )
        panel.set(xscale="log", xlabel="weight of the concepts' loss", ylabel=title)
        panel.set_ylim(bottom=min(0, panel.get_ylim()[0]))
    drawing.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return drawing
