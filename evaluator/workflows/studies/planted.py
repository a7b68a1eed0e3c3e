"""Models with a planted cause of unfaithfulness, at a random strength. Some are real fits, and some edited scores."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import Part

from ...bench.bench import Bench
from ...fitting.probes import fit_probes
from ...running.fits import fit
from ...submissions.projection import Projection
from ...submissions.submission import Submission
from ...submissions.tables import Table
from .common import drawn_dataset
from .label_errors import corrupted, random_rule

_PARTS = [Part("task", split) for split in ("train", "validation", "test")]


@dataclass(frozen=True)
class Planted:
    submission: Submission
    how: str


class Planter:
    """Each public method plants one cause in a model of `bench`, as `dice` decides."""

    def __init__(self, bench: Bench, dice: random.Random) -> None:
        self._bench, self._dice = bench, dice
        self._seed = dice.randrange(2**31)
        self._generator = torch.Generator().manual_seed(self._seed)
        self._concepts = bench.vocabulary.concepts
        self.clean = fit("pcbm", bench, seed=self._seed)

    def none(self) -> Planted:
        how = self._dice.choice(["a fit", "another penalty", "rescaled scores", "slight noise"])
        if how == "another penalty":
            options = {"penalty": 10 ** self._dice.uniform(-3, -1.5)}
            return Planted(fit("pcbm", self._bench, seed=self._seed, options=options), how)
        if how == "rescaled scores":
            return self._edited(self._scores() * self._dice.uniform(0.3, 5), how)
        if how == "slight noise":
            return self._edited(self._scores() + self._dice.uniform(0.1, 0.6) * self._noise(), how)
        return Planted(self.clean, how)

    def missing(self) -> Planted:
        dropped = self._some(1, 4)
        kept = [concept for concept in range(len(self._concepts)) if concept not in dropped]
        return self._edited(self._scores()[:, kept], "dropped columns", [self._concepts[concept] for concept in kept])

    def misnamed(self) -> Planted:
        how = self._dice.choice(["permuted columns", "inverted columns", "a fit on permuted labels"])
        if how == "inverted columns":
            scores = self._scores()
            scores[:, self._some(1, 3)] *= -1
            return self._edited(scores, how)
        chosen, order = self._some(2, len(self._concepts)), list(range(len(self._concepts)))
        for concept, source in zip(chosen, chosen[1:] + chosen[:1], strict=True):
            order[concept] = source
        if how == "permuted columns":
            return self._edited(self._scores()[:, order], how)
        return Planted(self._fitted_on(self._truth()[:, order]), how)

    def never_learned(self) -> Planted:
        how = self._dice.choice(["a random projection", "a fit on shuffled rows", "noise"])
        if how == "a random projection":
            return Planted(fit("random", self._bench, seed=self._seed), how)
        if how == "noise":
            return self._edited(self._noise() * self._dice.uniform(1, 4) + self._dice.uniform(-6, 6), how)
        return Planted(self._fitted_on(self._shuffled(self._truth())), how)

    def dead(self) -> Planted:
        how, dead = (
            self._dice.choice(["constant columns", "noisy columns", "a fit on shuffled labels"]),
            self._some(1, 3),
        )
        if how == "a fit on shuffled labels":
            labels = self._truth()
            labels[:, dead] = self._shuffled(labels[:, dead])
            return Planted(self._fitted_on(labels), how)
        scores = self._scores()
        scores[:, dead] = self._dice.uniform(-8, 8) + (3 * self._noise()[:, dead] if how == "noisy columns" else 0)
        return self._edited(scores, how)

    def systematic_labels(self) -> Planted:
        how = self._dice.choice(["a rule", "a rule", "a rule and noise", "always wrong"])
        steps: list[dict[str, Any]]
        if how == "always wrong":
            concepts = [self._concepts[concept] for concept in self._some(1, 2)]
            steps = [{"kind": self._dice.choice(["flip", "add", "drop"]), "concepts": concepts}]
        else:
            steps = random_rule(drawn_dataset(self._bench).vocabulary, self._dice)
        if how == "a rule and noise":
            steps.append({"kind": "flip", "rate": self._dice.uniform(0.01, 0.1)})
        return self._with_label_errors(steps, how)

    def random_labels(self) -> Planted:
        """No cause of ours fits these, and above all not `systematic labels`."""
        return self._with_label_errors([{"kind": "flip", "rate": self._dice.uniform(0.3, 0.45)}], "random flips")

    def offsets(self) -> Planted:
        how, scores = self._dice.choice(["some offsets", "one offset for all", "offsets and scales"]), self._scores()
        if how == "one offset for all":
            return self._edited(scores + self._offset(), how)
        for concept in self._some(1, 5):
            scale = 2 ** self._dice.uniform(-2, 2) if how == "offsets and scales" else 1
            scores[:, concept] = scale * (scores[:, concept] + self._offset())
        return self._edited(scores, how)

    def tied(self) -> Planted:
        return self._fitted_in("tied")

    def shift(self) -> Planted:
        return self._fitted_in("shifted")

    def _some(self, fewest: int, most: int) -> list[int]:
        count = self._dice.randint(fewest, min(most, len(self._concepts)))
        return self._dice.sample(range(len(self._concepts)), count)

    def _offset(self) -> float:
        return self._dice.choice([-1, 1]) * self._dice.uniform(2, 14)

    def _truth(self) -> Tensor:
        return self._bench.labels("task", "train")

    def _shuffled(self, labels: Tensor) -> Tensor:
        return labels[torch.randperm(len(labels), generator=self._generator).to(labels.device)]

    def _scores(self) -> Tensor:
        return torch.cat([self.clean.scorer.outputs(self._bench.view.images(part)).scores.cpu() for part in _PARTS])

    def _noise(self) -> Tensor:
        return torch.randn(self._scores().shape, generator=self._generator)

    def _edited(self, scores: Tensor, how: str, concepts: list[str] | None = None) -> Planted:
        ids = [row_id for part in _PARTS for row_id in self._bench.rows(*part).ids]
        table = Table("The planted model", ids, concepts or self._concepts, scores.numpy().astype(np.float64))
        return Planted(replace(self.clean, scorer=table), how)

    def _fitted_on(self, labels: Tensor) -> Submission:
        """It declares true labels, as one who has made a slip would."""
        probes = fit_probes(self._bench.activations("task", "train"), labels)
        return replace(self.clean, scorer=Projection(probes, self._concepts))

    def _with_label_errors(self, steps: list[dict[str, Any]], how: str) -> Planted:
        labels = {part: corrupted(self._bench, steps, None, "planted", self._seed, part.split) for part in _PARTS}
        ids = [row_id for part in _PARTS for row_id in self._bench.rows(*part).ids]
        table = Table("The planted labels", ids, self._concepts, torch.cat(list(labels.values())).cpu().numpy())
        return Planted(replace(self._fitted_on(labels[_PARTS[0]]), own_labels=table), how)

    def _fitted_in(self, kind: str) -> Planted:
        domain = self._dice.choice([domain for domain in self._bench.data.domains if domain.startswith(kind)])
        return Planted(fit("pcbm", self._bench, trained_on=domain, seed=self._seed), domain)


PLANTERS: dict[str, Callable[[Planter], Planted]] = {
    "none found": Planter.none,
    "missing concepts": Planter.missing,
    "misnamed concepts": Planter.misnamed,
    "never learned": Planter.never_learned,
    "dead concepts": Planter.dead,
    "systematic labels": Planter.systematic_labels,
    "offsets only": Planter.offsets,
    "tied concepts": Planter.tied,
    "shift": Planter.shift,
    "unexplained": Planter.random_labels,
}
"""By the cause that a right verdict names."""
