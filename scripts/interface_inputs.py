"""The small and the large input on which `bench_interfaces.py` times every command and function."""

import os
import pickle
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from bench_ingest import write_images
from huggingface_hub import constants

import elements_gen
import evaluator
from elements_gen.common.files import write_text
from elements_gen.common.yaml_writing import yaml_text

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))  # for its tiny models and its dataset of arrays

CONCEPTS = {"shape": ["circle", "triangle", "plus"], "color": ["red", "blue"], "texture": ["solid", "spots_polka"]}
WIDTH = 256
TRACK = "shortcut"
NETWORK = "timm/resnet18.a1_in1k"
"""After `isolate`, this is the name of a tiny network with random weights. The leaderboard takes only such names."""


def isolate(folder: Path) -> None:
    """Give this process and its children empty caches in `folder`, and keep them from the Hub."""
    from tiny_models import cache_as, save_timm

    models = folder / "models"
    os.environ |= {"ELEMENTS_CACHE": str(folder / "cache"), "HF_HUB_CACHE": str(models), "HF_HUB_OFFLINE": "1"}
    constants.HF_HUB_CACHE, constants.HF_HUB_OFFLINE = str(models), True
    cache_as(models, NETWORK, save_timm(folder / "network"))


@dataclass
class Inputs:
    """Each is made on first use, in `folder`. Whatever has no rows grows with `repeats`: seeds and draws."""

    folder: Path
    rows: int
    repeats: int

    @cached_property
    def scenario(self) -> Path:
        splits = {"train": self.rows, "validation": self.rows // 4, "test": self.rows // 2, "reference": self.rows // 2}
        dark = {"background": "#303030", "splits": {"train": self.rows // 2, "test": self.rows // 4}}
        settings = {"name": "timed", "seed": 5, "image_size": 96, "concepts": CONCEPTS, "task": {"splits": splits}}
        settings |= {"domains": {"dark": dark}, "labels": {"noisy": [{"kind": "flip", "rate": 0.1}]}}
        write_text(self.folder / "timed.yaml", yaml_text(settings))
        return self.folder / "timed.yaml"

    @cached_property
    def data(self) -> Path:
        return elements_gen.generate(self.scenario, self.folder / "data").path

    def bench(self) -> evaluator.Bench:
        """A new one, so that no timing gains from what another has left in memory."""
        return evaluator.Bench(self.data, "synthetic", device="cpu")

    @cached_property
    def submission(self) -> Path:
        return evaluator.fit("pcbm", self.bench(), trained_on="dark").save(self.folder / "pcbm")

    @cached_property
    def report(self) -> Path:
        evaluator.evaluate(self.submission, self.bench()).save(self.folder / "report.json")
        return self.folder / "report.json"

    @cached_property
    def photos(self) -> Path:
        """A tenth as many JPEG files as rows, with their table `metadata.csv`."""
        return write_images(self.folder / "photos", max(40, self.rows // 10), 320, 240).parent

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """Activations on two sides of a shift, and true and surrogate labels for the first."""
        dice = np.random.default_rng(5)
        aux, task = dice.normal(size=(2, self.rows, WIDTH)).astype(np.float32)
        true = (aux[:, :20] > 0).astype(int)
        return {"aux": aux, "task": task + 0.1, "true": true, "surrogate": true ^ (dice.random(true.shape) < 0.1)}

    def array_file(self, name: str) -> Path:
        values = self.arrays[name]
        if name in ("aux", "task"):
            np.save(self.folder / f"{name}.npy", values)
            return self.folder / f"{name}.npy"
        pd.DataFrame(values).add_prefix("concept ").to_csv(self.folder / f"{name}.csv", index=False)
        return self.folder / f"{name}.csv"

    @cached_property
    def labeller(self) -> str:
        """A tiny SigLIP with random weights."""
        from tiny_models import save_transformers

        return str(save_transformers(self.folder / "siglip", "siglip"))

    @cached_property
    def concept_bank(self) -> Path:
        """A PCBM checkpoint with a concept for every ten rows."""
        weights = np.random.default_rng(5).normal(size=(self.rows // 10, 1, 96))
        bank = {f"concept {number}": (weight, 1.0, 1.0, np.zeros((1, 1)), {}) for number, weight in enumerate(weights)}
        (self.folder / "bank.pkl").write_bytes(pickle.dumps(bank))
        return self.folder / "bank.pkl"

    @cached_property
    def runs(self) -> list[Path]:
        """Seeds of a method that may enter `TRACK`."""
        from evaluator.leaderboard.board import Board

        bench = evaluator.Bench(Board(self.folder / "board").dataset(TRACK), NETWORK, device="cpu")
        runs = evaluator.fit_seeds("pcbm", bench, self.repeats)
        return [run.save(self.folder / f"run-{number}") for number, run in enumerate(runs)]
