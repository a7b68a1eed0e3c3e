"""How well the error without labels follows the true error, on photographs of SET cards.

The folder holds `images/` and `cards.csv`, with the columns file, count, color, shading, shape, shoot and board.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from measuring import show
from PIL import Image

from evaluator import rank_auxiliary_sets
from evaluator.backbones.loading import load_network
from evaluator.backbones.spec import DEFAULT_BACKBONE
from evaluator.fitting.probes import fit_probes
from evaluator.runtime.devices import choose_device

GROUPS = ["count", "color", "shading", "shape"]
SIDE, TASK_BOARDS, CONFOUNDED_ROWS = 128, 45, 700
SIZES = (60, 100, 160, 250, 400, 700, 1200, 2000)
UNTIED_SHARES = (0.15, 0.02, 0)


def auxiliary_rows(cards: pd.DataFrame, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Sets of the `cards`, by shoot, by size, and with one group tied to another."""
    sets = {f"shoot {shoot}": rows.index.to_numpy() for shoot, rows in cards.groupby("shoot") if len(rows) >= 60}
    sets |= {f"size {size}": rng.choice(cards.index, size, replace=False) for size in SIZES}
    for first, second in itertools.combinations(GROUPS, 2):
        partners = dict(zip(cards[first].unique(), rng.permutation(cards[second].unique().tolist()), strict=True))
        is_tied = cards[first].map(partners) == cards[second]
        for share in UNTIED_SHARES:
            rows = cards.index[is_tied | (rng.random(len(cards)) < share)].to_numpy()
            sets[f"confound {first} {second} {share}"] = rng.permutation(rows)[:CONFOUNDED_ROWS]
    return sets


def main(folder: Path, backbone: str, draw: int) -> None:
    cards, rng = pd.read_csv(folder / "cards.csv"), np.random.default_rng(draw)
    pictures = (Image.open(folder / "images" / file).convert("RGB").resize((SIDE, SIDE)) for file in cards["file"])
    network = load_network(backbone, SIDE, choose_device())
    activations = network.encode((np.asarray(picture)[None] for picture in pictures), len(cards)).cpu()
    labels = pd.get_dummies(cards[GROUPS]).astype(np.float32)
    truth = torch.tensor(labels.to_numpy())

    is_task = cards["board"].isin(rng.choice(cards["board"].unique().tolist(), TASK_BOARDS, replace=False))
    task, sets = cards.index[is_task].tolist(), auxiliary_rows(cards[~is_task], rng)
    report = rank_auxiliary_sets(
        {name: activations[rows.tolist()] for name, rows in sets.items()},
        activations[task],
        {name: labels.loc[rows].reset_index(drop=True) for name, rows in sets.items()},
    )
    results = pd.DataFrame(
        {key: {name: report.detail["sets"][name]["metrics"][key]["value"] for name in sets} for key in report.metrics},
        dtype=float,
    )
    for name, rows in sets.items():
        decisions = fit_probes(activations[rows.tolist()], truth[rows.tolist()])(activations[task]) > 0
        results.loc[name, "error"] = float((decisions != truth[task]).float().mean())

    is_confounded = results.index.str.startswith("confound")
    subsets = {"all": results, "by shoot and size": results[~is_confounded], "confounded": results[is_confounded]}
    for title, subset in subsets.items():
        estimates, errors = subset["estimated_error"], subset["error"]
        detail = f"mean gap {(estimates - errors).abs().mean():.3f}; {estimates.mean():.3f} for {errors.mean():.3f}"
        show(f"r of estimated_error, {len(subset)} sets {title}", estimates.corr(errors), "0.85", detail)
    bounded = results.dropna(subset="bound")
    show(f"share of {len(bounded)} bounds that hold", (bounded["bound"] >= bounded["error"]).mean(), "0.95")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    parser.add_argument("--draw", type=int, default=1, help="Picks the task's boards and the auxiliary sets.")
    main(**vars(parser.parse_args()))
