"""Random projections: accuracy without concepts."""

from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor

from elements_gen import ElementsError

from ...bench.bench import Bench
from ...fitting.heads import fit_head, fit_mlp
from ...fitting.linear import precise
from ...metrics.decoding import decode
from ...metrics.undefined import Undefined
from ...scoring.score import TEST
from ...scoring.tasks import TRAIN, ClassTask
from ...views.charts import canvas, style
from .common import base_scenario as scenario  # noqa: F401
from .common import column, means
from .runner import Job, Line, Settings

KEYS = ("h", "h_mlp", "h_star", "distortion", "worst_distortion", "agreement", "subspace_error")


def reconstruct(scores: Tensor, projection: Tensor, basis: Tensor) -> Tensor:
    """U (PU)† σ⁻¹(c): the activations again, if they lie in the span of `basis` U (d, r) and P (K, d) has K ≥ r."""
    return scores.logit() @ (basis @ torch.linalg.pinv(projection @ basis)).T


def distortions(activations: Tensor, projected: Tensor) -> Tensor:
    """How far the distance between each row and the next is from kept, as a share of it."""
    before, after = (values.diff(dim=0).norm(dim=1) for values in (activations, projected))
    return (after / before - 1).abs()[before > 0]


def project(bench: Bench, width: int, seed: int) -> list[Line]:
    task, space = ClassTask(bench.reader, TEST), bench.vocabulary
    try:
        task.classes_of(TEST), task.classes_of(TRAIN)
    except Undefined as reason:
        raise ElementsError(f"This study needs a class for each image. {reason}") from None
    raw, count = bench.activations("task", "train"), task.class_count
    classifier = bench.memo.once("g", lambda: fit_head(*task.with_known_class(raw), count, penalty=1e-3))
    mean = precise(raw).mean(dim=0)
    centred, held = precise(raw) - mean, precise(bench.activations("task", "test")) - mean
    axes = bench.memo.once("axes", lambda: torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1))

    gaussian = torch.randn(width, raw.shape[1], generator=torch.Generator().manual_seed(seed)).to(centred)
    projection = gaussian / centred.norm(dim=1).square().mean().sqrt()  # unit logits, so that σ does not saturate
    scores, test_scores = ((values @ projection.T).sigmoid().float().to(raw.device) for values in (centred, held))
    heads: dict[str, Any] = {
        "h": fit_head(*task.with_known_class(scores), count),
        "h_mlp": fit_mlp(*task.with_known_class(scores), count, seed),
    }
    row = {key: float(task.right(head(test_scores).argmax(dim=1)).nanmean()) for key, head in heads.items()}

    concepts = len(space.concepts)
    named = torch.nn.functional.pad(test_scores, (0, concepts))[:, :concepts]
    groups = space.groups if bench.data.has_exclusive_groups("task") else []
    shares = decode(named, torch.arange(concepts, device=raw.device) < width, groups, 0.5)
    row["h_star"] = float(task.through_rule(shares).nanmean())
    bent = distortions(held, held @ gaussian.T / width**0.5)

    # Half as many dimensions as rows: at r = K, PU is nearly singular and blows up whatever lies off the subspace.
    basis = axes[:, : max(1, width // 2)]
    flat = held @ basis @ basis.T
    real, exact = (
        classifier(mean + reconstruct((values @ projection.T).sigmoid(), projection, basis)) for values in (held, flat)
    )
    return [
        {"K": width, "seed": seed, **row}
        | {"distortion": float(bent.mean()), "worst_distortion": float(bent.max())}
        | {"agreement": float((real.argmax(dim=1) == classifier(mean + held).argmax(dim=1)).float().mean())}
        | {"subspace_error": float((exact - classifier(mean + flat)).abs().max())}
    ]


def jobs(bench: Bench, settings: Settings) -> list[Job]:
    most, concepts = 2 * bench.activations("task", "train").shape[1], len(bench.vocabulary.concepts)
    widths = sorted({concepts, *(2**power for power in range(11) if 2**power <= most)})
    return [(project, {"width": width, "seed": seed}) for width in widths for seed in range(settings.seeds)]


def summary(rows: list[Line]) -> dict[str, list[Line]]:
    worst = max(row["subspace_error"] for row in rows)
    return {
        "mean over seeds": means(rows, ["K"], KEYS[:-1]),
        "on an exact subspace": [
            {"largest gap between the logits of g and of the constructed classifier": f"{worst:.1e}"}
        ],
    }


def figure(rows: list[Line], summary: dict[str, list[Line]]) -> Figure:
    drawing, axes = canvas(11, 3.4, 1, 3, sharex=True)
    panels = [
        ("class accuracy", {"h": "h, linear", "h_mlp": "h, MLP", "h_star": "h*"}),
        ("relative error of distances", {"distortion": "mean", "worst_distortion": "worst pair"}),
        ("agreement with g", {"agreement": "constructed classifier"}),
    ]
    averaged = summary["mean over seeds"]
    for panel, (title, lines) in zip(axes, panels, strict=True):
        for number, (key, name) in enumerate(lines.items()):
            panel.plot(column(averaged, "K"), column(averaged, key), label=name, markersize=4, **style(number))
            panel.plot(column(rows, "K"), column(rows, key), ".", color=style(number)["color"], alpha=0.3)
        panel.set_xscale("log", base=2)
        panel.set(xlabel="K, the number of random concepts", ylabel=title, ylim=(0, None))
        panel.legend(frameon=False)
    return drawing
