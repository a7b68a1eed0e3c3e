"""The evaluator on the CPU against what a user would write instead, with equal results; and whole commands."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from bench_activations import compare
from measuring import command, options, race, show
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from elements_gen import generate
from evaluator import Bench
from evaluator.fitting.heads import HEAD_PENALTY, fit_head
from evaluator.fitting.linear import Linear
from evaluator.fitting.probes import PENALTY, fit_probes
from evaluator.metrics.divergence import MEMBERS
from evaluator.metrics.label_errors import PERMUTATIONS, correlations


def against(what: str, ours: Callable[[], Any], theirs: Callable[[], Any], gap: Callable[[Any, Any], float]) -> None:
    """`theirs` at its best thread count. `gap` says how far our result is from theirs."""
    results: dict[Any, Any] = {}

    def limited(threads: int) -> None:
        with threadpool_limits(threads):
            results["theirs"] = theirs()

    counts = sorted({1, torch.get_num_threads()})
    rivals = {f"{threads} threads": lambda threads=threads: limited(threads) for threads in counts}
    seconds = race({"ours": lambda: results.update(ours=ours())} | rivals, 3)
    best = min(seconds[name] for name in rivals)
    detail = f"{seconds['ours']:.2f} s against {best:.2f} s; gap {gap(results['ours'], results['theirs']):+.0e}"
    show(what, best / seconds["ours"], "2", detail)


def probes(
    what: str, values: Tensor, labels: Tensor, weights: Tensor | None = None, kept: Tensor | None = None
) -> None:
    mean, scale = values.mean(dim=0), values.var(dim=0, correction=0).mean().sqrt()
    shares = torch.ones_like(labels) if weights is None else weights

    def theirs() -> Linear:
        inputs, found = (
            ((values - mean) / scale).numpy(),
            Linear(torch.zeros(labels.shape[1], len(mean)), labels[0] * 0),
        )
        for k, (column, own) in enumerate(zip(labels.T.numpy(), shares.T.numpy(), strict=True)):
            columns = slice(None) if kept is None else kept[k].numpy() > 0
            rows = slice(None) if own.all() else own > 0
            model = LogisticRegression(C=1 / (PENALTY * own.sum()), max_iter=5000)
            model.fit(inputs[rows][:, columns], column[rows], own[rows])
            found.weight[k, columns], found.bias[k] = torch.tensor(model.coef_[0]).float(), float(model.intercept_[0])
        return found.after(mean, scale)

    def loss(fit: Linear) -> Tensor:
        terms = binary_cross_entropy_with_logits(
            fit(values).double(), labels.double(), shares.double(), reduction="none"
        )
        return terms.sum(dim=0) / shares.sum(dim=0) + PENALTY / 2 * (fit.weight * scale).square().sum(dim=1)

    against(
        what, lambda: fit_probes(values, labels, weights, kept), theirs, lambda a, b: float((loss(a) - loss(b)).max())
    )


def head(scores: Tensor, classes: Tensor) -> None:
    mean, deviation = scores.mean(dim=0), scores.std(dim=0, correction=0)

    def theirs() -> Linear:
        # Its default tolerance stops more than 1e-4 short of this objective's minimum.
        model = LogisticRegression(C=1 / (HEAD_PENALTY * len(scores)), tol=1e-5, max_iter=5000)
        model.fit(((scores - mean) / deviation).numpy(), classes.numpy())
        return Linear(torch.tensor(model.coef_).float(), torch.tensor(model.intercept_).float()).after(mean, deviation)

    def loss(fit: Linear) -> float:
        return float(
            cross_entropy(fit(scores).double(), classes) + HEAD_PENALTY / 2 * (fit.weight * deviation).square().sum()
        )

    against("head", lambda: fit_head(scores, classes, 36), theirs, lambda a, b: loss(a) - loss(b))


def permutation_test(values: Tensor, truth: Tensor, errors: Tensor) -> None:
    def theirs() -> np.ndarray:
        """scikit-learn has no such test, so this is NumPy: one product for each permutation."""
        rng, peaks = np.random.default_rng(0), np.zeros((errors.shape[1], 1 + PERMUTATIONS))
        for k, present in enumerate(truth.T.numpy() > 0):
            both = np.column_stack([errors[:, k].numpy(), values.numpy()])
            for stratum in (present, ~present):
                both[stratum] -= both[stratum].mean(axis=0)
            both /= np.linalg.norm(both, axis=0) + 1e-12
            error, inputs = both[:, 0].copy(), np.ascontiguousarray(both[:, 1:])
            for turn in range(1 + PERMUTATIONS):
                peaks[k, turn] = np.abs(error @ inputs).max()
                for stratum in (present, ~present):
                    error[stratum] = rng.permutation(error[stratum])
        return peaks

    def ours() -> np.ndarray:
        return correlations(values, errors, truth, PERMUTATIONS)[1].numpy()

    against("ρ within and its permutations", ours, theirs, lambda a, b: float(np.abs(a - b)[:, 0].max()))


def fits(scale: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(generate("quick" if scale >= 1 else "tiny", folder), device="cpu")
        real, other, rows = (
            bench.activations("task", "train"),
            bench.activations("ood", "train"),
            bench.rows("task", "train"),
        )
        wrong = bench.labels("task", "train", "random25") - rows.truth
    torch.manual_seed(0)
    # The wide case: the real activations, jittered and passed through one random layer.
    again, widen = (
        torch.randint(len(real), (int(20_000 * scale),)),
        torch.randn(real.shape[1], 2048) / real.shape[1] ** 0.5,
    )
    wide = ((real[again] + 0.3 * real.std(dim=0) * torch.randn(len(again), real.shape[1])) @ widen).relu()
    for values, aux, picked in ((real, other, slice(None)), (wide, (other @ widen).relu(), again)):
        truth, (count, width) = rows.truth[picked], values.shape
        print(f"  {count:,} rows, {width:,} dimensions: times scikit-learn in float32")
        probes("probes", values, truth)
        head(fit_probes(values, truth)(values), rows.classes[picked])
        is_task = torch.cat([torch.zeros(len(aux), 1), torch.ones(count, 1)])
        probes("discriminator", torch.cat([aux, values]), is_task, is_task + (1 - is_task) * count / len(aux))
        members = truth.repeat_interleave(MEMBERS, dim=1)
        halves = (torch.rand(members.shape[1], width) < 0.5).float()
        probes("committee", values, members, torch.poisson(torch.ones_like(members)), halves)
        permutation_test(values, truth, wrong[picked])


def commands(scale: float) -> None:
    name = "quick" if scale >= 1 else "tiny"
    with tempfile.TemporaryDirectory() as folder:
        cache, out = f"{folder}/cache", Path(folder, "out")
        job = ("benchmark", name, "--out", out, "--device", "cpu")
        show("seconds for the main job, empty cache", command(*job, cache=cache)[0], "300")
        show("seconds to resume it when all is done", command(*job, cache=cache)[0])
        again = ("benchmark", name, "--out", Path(folder, "again"), "--device", "cpu")
        show("seconds for a repeat into a new folder", command(*again, cache=cache)[0], "60")
        scoring = ("evaluate", out / "submissions" / "pcbm-ood", "--device", "cpu", "--data")
        show("seconds to score one submission", command(*scoring, out / "data", cache=cache)[0], "10")
        show("seconds for the main job with cnn", command(*job, "--backbone", "cnn", cache=cache)[0])


def memory(scale: float) -> None:
    """With the small cnn, so that ten times `quick` takes minutes and not an hour."""
    with tempfile.TemporaryDirectory() as folder:
        first, peaks = generate("tiny", f"{folder}/tiny"), []
        weights = Bench(first, "cnn", device="cpu").backbone.spec.weights  # type: ignore[union-attr]
        Path(folder, "b.yaml").write_text(json.dumps({"name": "cnn", "weights": str(weights)}))
        for times in (1, 10):
            rows = {"train": 3600, "validation": 900, "test": 1800, "reference": 1800}
            splits = {split: int(count * times * scale) for split, count in rows.items()}
            data = generate({"extends": "quick", "task": {"splits": splits}}, f"{folder}/{times}").path
            command(
                "fit",
                "pcbm",
                "--data",
                data,
                "--backbone",
                f"{folder}/b.yaml",
                "--out",
                f"{folder}/s",
                cache=f"{folder}/a",
            )
            peaks.append(command("evaluate", f"{folder}/s", "--data", data, "--device", "cpu", cache=f"{folder}/b")[1])
            sizes = [sum(splits.values()) * size / 1e6 for size in (3 * 128 * 128, 4 * 128)]
            show(
                f"peak MB of evaluate at {times} times quick",
                peaks[-1],
                "",
                "images {:,.0f} MB, activations {:,.0f} MB".format(*sizes),
            )
        show("growth, as a share of the images' growth", (peaks[1] - peaks[0]) / (0.9 * sizes[0]), "near 0")


def diagnosis(scale: float) -> None:
    """`diagnose shift` at the size of CUB: 312 rare, correlated concepts in 2,048 rectified dimensions."""
    rng = np.random.default_rng(0)
    into_concepts, into_activations = rng.normal(size=(64, 312)), rng.normal(size=(64 + 312, 2048)) / 8

    def draw(rows: int, offset: float) -> tuple[np.ndarray, np.ndarray]:
        causes = rng.normal(size=(rows, 64))
        labels = causes @ into_concepts / 8 + rng.normal(size=(rows, 312)) > 1.5
        activations = np.hstack([causes + offset, labels]) @ into_activations + rng.normal(size=(rows, 2048)) / 2
        return activations.clip(min=0).astype(np.float32), labels.astype(np.int8)

    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, f"{name}.npy") for name in ("aux", "aux-labels", "task")}
        arguments = [word for name, path in files.items() for word in (f"--{name}", path)]
        for rows, targets in ((int(5_000 * scale), ("", "")), (int(10_000 * scale), ("120", "2000"))):
            for path, values in zip(files.values(), (*draw(rows, 0), draw(rows, 0.2)[0]), strict=True):
                np.save(path, values)
            seconds, megabytes = command("diagnose", "shift", *arguments, "--device", "cpu")
            show(f"seconds for {rows:,} rows on each side", seconds, targets[0])
            show("peak MB", megabytes, targets[1])


if __name__ == "__main__":
    parts = {"activations": lambda scale: compare("cpu", scale), "fits": fits, "commands": commands, "memory": memory}
    options(__doc__, parts | {"diagnosis": diagnosis})
