"""The experiments of `study real`. Each takes a bench on any dataset, and adds nothing to its folder."""

import random
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import Dataset, LabelSpace, TableLabelSet, table_labels
from elements_gen.common.rng import Stream

from ...bench.bench import Bench
from ...labellers.labelling import LabellingJob
from ...metrics.decoding import free_concepts
from ...reports.report import Report
from ...running.fits import fit
from ...scoring.score import Metrics, score
from ...submissions.submission import Submission
from ...submissions.tables import Table
from .common import probes_of
from .projections import project
from .runner import Line

ACCURACIES = ("h", "h_star", "sim", "acc_aux", "acc_task", "estimated_error")
DIVERGENCES = ("d_discriminator", "d_committee", "bound")
LABEL_FIGURES = ("error_rate", "rho", "rho_within", "rho_p")
_MOST_RULE_STEPS = 64
_CONFOUNDED_ROWS = 700


def _of_report(keys: tuple[str, ...], report: Report) -> Line:
    row = {key: report.metric(key).value for key in keys} | {"task_error": 1 - (report.acc_task.value or 0)}
    return row | ({"systematic": report.systematic} if "rho_p" in keys else {})


def _figures(keys: tuple[str, ...], submission: Submission, bench: Bench) -> Line:
    report = score(submission, bench, metrics=Metrics.for_a_verdict(*keys))
    return _of_report(keys, report) | {key: report.verdict.get(key) for key in ("status", "cause")}


def built_in_method(bench: Bench, method: str, domain: str, seed: int) -> list[Line]:
    model = fit(method, bench, trained_on=domain, seed=seed, unlabelled=True)
    return [
        {"part": "method", "name": method, "trained_on": domain, "seed": seed} | _figures(("h_star",), model, bench)
    ]


def _probes(bench: Bench, labels: Tensor) -> Submission:
    """Probes fitted to `labels` (n, K) of the task's train rows, which have NaN where a row is left out."""
    rows = ~labels.isnan().all(dim=1)
    return probes_of(bench, bench.activations("task", "train")[rows], labels[rows])


def _taught(bench: Bench, labels: dict[str, np.ndarray]) -> Line:
    """The figures of probes that learn surrogate `labels`: (n, K) for each split of the task, with -1 for none."""
    values = {split: np.where(table < 0, np.nan, table) for split, table in labels.items()}
    ids = [row_id for split in values for row_id in bench.rows("task", split).ids]
    table = Table("The study's labels", ids, bench.vocabulary.concepts, np.concatenate(list(values.values())))
    submission = _probes(bench, torch.tensor(values["train"], dtype=torch.float32, device=bench.device))
    return _figures(("h", "h_star", *LABEL_FIGURES), replace(submission, own_labels=table), bench)


def random_projection(bench: Bench, width: int, seed: int) -> list[Line]:
    [row] = project(bench, width, seed)
    return [{"part": "projection", "seed": seed} | {key: row[key] for key in ("K", "h", "h_mlp", "h_star")}]


def from_domain(rows: int, report: Report) -> Line:
    run = report.provenance["run"]
    line = {"part": "domain", "name": run["trained_on"], "rows": rows, "seed": run["seed"]}
    return line | _of_report((*ACCURACIES, *DIVERGENCES), report)


def units(space: LabelSpace) -> list[list[int]]:
    """The exclusive groups, and each free concept as a group of its own."""
    free = [[concept] for concept in free_concepts(space.groups, len(space.concepts))]
    return [group for group in space.groups if len(group) > 1] + free


def _random_rule(space: LabelSpace, dice: random.Random, rate: float) -> list[dict[str, Any]]:
    """In each group two concepts are swapped, and each free one is flipped, where a concept of another is present."""
    all_units, steps = units(space), []
    for unit in dice.sample(all_units, min(len(all_units), _MOST_RULE_STEPS)):
        cue = dice.choice(dice.choice([other for other in all_units if other != unit]))
        concepts = [space.concepts[concept] for concept in dice.sample(unit, min(2, len(unit)))]
        kind = "swap" if len(concepts) == 2 else "flip"
        steps.append({"kind": kind, "concepts": concepts, "rate": rate, "when": space.concepts[cue]})
    return steps


def _corrupted(bench: Bench, steps: list[dict[str, Any]], seed: int) -> dict[str, np.ndarray]:
    label_sets, data = {"errors": TableLabelSet.model_validate(steps)}, bench.data

    def of_split(split: str) -> np.ndarray:
        truth, stream = data.concepts("task", split), Stream(seed, "study", split)
        return table_labels(label_sets, truth, data.label_space.concepts, {}, np.arange(len(truth)), stream)["errors"]

    return {split: of_split(split) for split in ("train", "validation", "test") if data.has("task", split)}


def label_errors(bench: Bench, strength: float, seed: int) -> list[Line]:
    """A systematic rule that strikes `strength` of the images that it could, and as many random flips."""
    steps = _random_rule(bench.vocabulary, random.Random(f"real {seed}"), strength)
    systematic = _taught(bench, _corrupted(bench, steps, seed))
    at_random = _taught(bench, _corrupted(bench, [{"kind": "flip", "rate": systematic["error_rate"]}], seed))
    line = {"part": "labels", "strength": strength, "seed": seed}
    return [line | {"name": "systematic"} | systematic, line | {"name": "random"} | at_random]


def real_labeller(bench: Bench, model: str, rows: int) -> list[Line]:
    """A model's labels; and on the same rows, as many random flips, and the true labels."""
    assert isinstance(bench.data, Dataset)
    limits = {"train": rows, "test": max(1, rows // 5)}
    made = LabellingJob(bench.data, model, rows=limits, device=bench.device).run("Labelling")
    by_id = dict(zip(made.ids, made.labels.astype(np.int8), strict=True))
    unknown = np.full(made.labels.shape[1], -1)
    labels = {
        split: np.stack([by_id.get(row_id, unknown) for row_id in bench.rows("task", split).ids]) for split in limits
    }

    def flipped(rate: float) -> dict[str, np.ndarray]:
        everywhere = _corrupted(bench, [{"kind": "flip", "rate": rate}], 0)
        return {split: np.where(labels[split] < 0, -1, everywhere[split]) for split in labels}

    figures = _taught(bench, labels)
    by_name = {made.source["model"]: figures}
    by_name["as many random flips"] = _taught(bench, flipped(figures["error_rate"]))
    by_name["true labels"] = _taught(bench, flipped(0))
    labelled = int((labels["train"] >= 0).any(axis=1).sum())
    return [{"part": "labeller", "name": name, "rows": labelled} | row for name, row in by_name.items()]


def _from_rows(bench: Bench, rows: np.ndarray, name: str, seed: int) -> list[Line]:
    truth = bench.labels("task", "train")
    labels = torch.full_like(truth, torch.nan)
    chosen = torch.from_numpy(rows).to(truth.device)
    labels[chosen] = truth[chosen]
    figures = _figures(("h_star", "estimated_error"), _probes(bench, labels), bench)
    return [{"part": "subset", "name": name, "rows": len(rows), "seed": seed} | figures]


def few_rows(bench: Bench, count: int, seed: int) -> list[Line]:
    rows = np.random.default_rng([seed, count]).choice(bench.data.split("task", "train").rows, count, replace=False)
    return _from_rows(bench, rows, "few rows", seed)


def confounded_rows(bench: Bench, untied_share: float, seed: int) -> list[Line]:
    """Rows in which the concept of one group gives away that of another, and `untied_share` of the others."""
    dice, truth = np.random.default_rng(seed), bench.rows("task", "train").likeliest.cpu().numpy()
    all_units = units(bench.vocabulary)
    first, second = (all_units[number] for number in dice.choice(len(all_units), 2, replace=False))

    def values(unit: list[int]) -> np.ndarray:
        return truth[:, unit].argmax(axis=1) if len(unit) > 1 else truth[:, unit[0]].astype(int)

    partners = np.resize(dice.permutation(max(2, len(second))), max(2, len(first)))
    rows = np.flatnonzero((partners[values(first)] == values(second)) | (dice.random(len(truth)) < untied_share))
    return _from_rows(bench, dice.permutation(rows)[:_CONFOUNDED_ROWS], "confounded", seed) if len(rows) >= 10 else []
