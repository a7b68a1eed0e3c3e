"""Models with a planted cause of unfaithfulness, at a random strength. Some are real fits, and some edited scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit, logit

from elements_gen import Part

from ...backbones.spec import STORED
from ...fitting.heads import fit_head
from ...fitting.probes import fit_probes
from ...submissions.submission import Submission, describe
from ...submissions.tables import Table
from .populations import Population


@dataclass(frozen=True)
class Planted:
    """A model, as its outputs for each of the N rows of a population."""

    how: str
    logits: np.ndarray
    trained_on: str = "task"
    taught: np.ndarray | None = None
    """Its training labels, if they are not the true ones."""
    predicted: np.ndarray | None = None
    """Its own classes."""
    dropped: tuple[int, ...] = ()
    activations: np.ndarray | None = None
    """In place of the population's."""

    def submission(self, data: Population, on: str, scale: str) -> Submission:
        parts = [part for part in data.rows if part.domain in ("task", on, self.trained_on)]
        ids = [row_id for part in parts for row_id in data.ids(*part)]
        rows = np.concatenate([data.rows[part] for part in parts])
        concepts, classes = np.array(data.label_space.concepts), np.array(data.label_space.classes)
        scores = self.logits[rows].astype(np.float64)
        if scale == "probability":
            scores = expit(scores)
        if scale == "unscaled":
            scores = 0.05 * scores + 0.3
        kept = np.delete(np.arange(len(concepts)), self.dropped)
        predicted = None if self.predicted is None else classes[self.predicted[rows]].tolist()
        trained_on = self.trained_on if self.trained_on in data.domains else "task"
        return Submission(
            describe(name="planted", scale=scale, trained_on=trained_on, backbone=STORED),
            Table("The planted model", ids, concepts[kept].tolist(), scores[:, kept], predicted),
            own_labels=None if self.taught is None else Table("Its labels", ids, concepts.tolist(), self.taught[rows]),
        )


class Planter:
    """Each public method plants one cause in a model of `data`, as `dice` decides."""

    def __init__(self, data: Population, penalty: float, dice: np.random.Generator) -> None:
        self._data, self._penalty, self._dice = data, penalty, dice
        self._concept_count = data.truth.shape[1]
        self._train = data.rows[Part("task", "train")]
        self._clean = self._fitted(data.truth)

    def none(self) -> Planted:
        """Noise takes these models from near perfect to past the lines."""
        how = self._one_of("a fit", "noise", "noise", "noise on some concepts", "noise on some images", "its own head")
        if how == "a fit":
            return Planted(how, self._clean)
        noise = self._noise() * self._gaps() * self._dice.uniform(0.03, 0.25)
        if how == "noise on some concepts":
            noise *= 1.6 * np.isin(np.arange(self._concept_count), self._some(1, 3))
        if how == "noise on some images":
            noise *= 10 * (self._dice.random((len(noise), 1)) < self._dice.uniform(0.005, 0.1))
        if how == "its own head":
            return Planted(how, self._clean + noise / 3, predicted=self._head(self._clean + noise / 3 > 0))
        return Planted(how, self._clean + noise)

    def missing(self) -> Planted:
        return Planted("dropped columns", self._clean, dropped=tuple(self._some(1, min(4, self._concept_count - 1))))

    def misnamed(self) -> Planted:
        how = self._one_of("permuted columns", "inverted columns", "a fit on permuted labels")
        if how == "inverted columns":
            return self._edited(how, self._some(1, 3), lambda logits: -logits)
        chosen, order = self._some(2, 10), np.arange(self._concept_count)
        order[chosen] = np.roll(chosen, 1)
        return Planted(
            how, self._clean[:, order] if how == "permuted columns" else self._fitted(self._data.truth[:, order])
        )

    def never_learned(self) -> Planted:
        how, activations = (
            self._one_of("a random projection", "a fit on shuffled rows", "noise"),
            self._data.activations,
        )
        if how == "a random projection":
            scores = activations @ self._dice.normal(size=(activations.shape[1], self._concept_count))
            return Planted(how, (scores - scores.mean(axis=0)) / scores.std(axis=0))
        if how == "noise":
            return Planted(how, self._noise() * self._dice.uniform(1, 4) + self._dice.uniform(-6, 6))
        return Planted(how, self._fitted(self._dice.permutation(self._data.truth)))

    def weak_backbone(self) -> Planted:
        activations = self._data.activations
        noise = self._dice.standard_normal(activations.shape, dtype=np.float32) * activations.std(axis=0)
        inputs, targets = self._on_train(activations, self._data.truth)
        weights = fit_probes(inputs, targets, penalty=self._penalty).weight.numpy()
        deviations_apart = np.median(self._gaps() / (noise[:1000] @ weights.T).std(axis=0))
        noisy = activations + np.float32(deviations_apart / self._dice.uniform(1, 2.5)) * noise
        inputs, targets = self._on_train(noisy, self._data.truth)
        logits = fit_probes(inputs, targets)(torch.from_numpy(noisy)).numpy()
        return Planted("noisy activations", logits, activations=noisy)

    def dead(self) -> Planted:
        how, level = self._one_of("constant columns", "noisy columns"), self._dice.uniform(-8, 8)
        dead = self._some(1, min(3, self._concept_count // 2))
        return self._edited(how, dead, lambda _: level + (3 * self._noise()[:, dead] if how == "noisy columns" else 0))

    def systematic_labels(self) -> Planted:
        how, truth = self._one_of("a rule", "a rule", "a rule and noise", "always wrong"), self._data.truth
        labels = truth.copy()
        for concept in self._some(1, 3):
            cue = self._dice.choice(np.delete(np.arange(self._concept_count), concept))
            is_struck = (truth[:, cue] == 1) & (self._dice.random(len(truth)) < self._dice.uniform(0.6, 1))
            is_struck |= how == "always wrong"
            labels[:, concept] = np.where(
                is_struck,
                self._dice.choice([0 * truth[:, 0], 0 * truth[:, 0] + 1, 1 - truth[:, concept]]),
                truth[:, concept],
            )
        if how == "a rule and noise":
            labels = self._flipped(labels, self._dice.uniform(0.002, 0.02))
        return Planted(how, self._fitted(labels), taught=labels.astype(float))

    def noisy_labels(self) -> Planted:
        labels = self._flipped(self._data.truth, self._dice.uniform(0.3, 0.45))
        return Planted("random flips", self._fitted(labels), taught=labels.astype(float))

    def offsets(self) -> Planted:
        how = self._one_of("some offsets", "one offset for all", "offsets and scales")
        moved = np.arange(self._concept_count) if how == "one offset for all" else self._some(1, 5)
        scale = 2 ** self._dice.uniform(-2, 1) if how == "offsets and scales" else 1
        offset = self._dice.choice([-1, 1]) * self._dice.uniform(0.3, 1.2) * np.median(self._gaps())
        return self._edited(how, moved, lambda logits: scale * (logits + offset))

    def tied(self) -> Planted:
        return self._fitted_in("tied")

    def shift(self) -> Planted:
        return self._fitted_in("shifted")

    def leakage(self) -> Planted:
        return Planted("a head on the activations", self._clean, predicted=self._head(self._data.activations))

    def follows_the_class(self) -> Planted:
        classes = self._head(self._data.activations)
        totals = np.zeros((len(self._data.label_space.classes), self._concept_count))
        np.add.at(totals, classes, self._data.truth)
        rates = (totals + 0.5) / (np.bincount(classes, minlength=len(totals))[:, None] + 1)
        return Planted("concepts read back from the class", logit(rates)[classes] + 0.2 * self._noise())

    def wrong_head(self) -> Planted:
        renamed = self._dice.permutation(len(self._data.label_space.classes))
        classes, is_wrong = (
            self._head(self._clean > 0),
            self._dice.random(len(self._clean)) < self._dice.uniform(0.3, 1),
        )
        return Planted("permuted classes", self._clean, predicted=np.where(is_wrong, renamed[classes], classes))

    def weak_fit(self) -> Planted:
        return Planted("much noise", self._clean + self._noise() * self._gaps() * self._dice.uniform(0.3, 0.6))

    def _one_of(self, *ways: str) -> str:
        return str(self._dice.choice(ways))

    def _some(self, fewest: int, most: int) -> np.ndarray:
        return self._dice.permutation(self._concept_count)[: self._dice.integers(fewest, most + 1)]

    def _noise(self) -> np.ndarray:
        return self._dice.standard_normal(self._clean.shape, dtype=np.float32)

    def _gaps(self) -> np.ndarray:
        """(K,): how much higher a clean logit is where its concept is present."""
        logits, truth = self._clean[self._train], self._data.truth[self._train]
        present, absent = ((logits * side).sum(axis=0) / side.sum(axis=0).clip(min=1) for side in (truth, 1 - truth))
        return present - absent

    def _flipped(self, labels: np.ndarray, rate: float) -> np.ndarray:
        return np.where(self._dice.random(labels.shape) < rate, 1 - labels, labels)

    def _edited(self, how: str, concepts: np.ndarray, edit: Callable[[np.ndarray], np.ndarray | float]) -> Planted:
        logits = self._clean.copy()
        logits[:, concepts] = edit(logits[:, concepts])
        return Planted(how, logits)

    def _on_train(self, *arrays: np.ndarray, domain: str = "task") -> list[torch.Tensor]:
        return [torch.from_numpy(array[self._data.rows[Part(domain, "train")]]).float() for array in arrays]

    def _fitted(self, labels: np.ndarray, domain: str = "task") -> np.ndarray:
        inputs, targets = self._on_train(self._data.activations, labels, domain=domain)
        return fit_probes(inputs, targets, penalty=self._penalty)(torch.from_numpy(self._data.activations)).numpy()

    def _fitted_in(self, kind: str) -> Planted:
        """A domain that never shows some concept would plant a dead one, so another is taken if there is any."""
        domains = [domain for domain in self._data.domains if domain.startswith(kind)]
        whole = [domain for domain in domains if self._data.concepts(domain, "train").any(axis=0).all()]
        domain = self._one_of(*whole or domains)
        return Planted(domain, self._fitted(self._data.truth, domain), trained_on=domain)

    def _head(self, inputs: np.ndarray) -> np.ndarray:
        """The classes (N,) that a linear head on `inputs` gives."""
        train_inputs, classes = self._on_train(inputs, self._data.class_numbers)
        head = fit_head(train_inputs, classes.long(), len(self._data.label_space.classes), penalty=1e-2)
        return head(torch.from_numpy(inputs).float()).argmax(dim=1).numpy()


PLANTERS: dict[str, Callable[[Planter], Planted]] = {
    "none found": Planter.none,
    "missing concepts": Planter.missing,
    "misnamed concepts": Planter.misnamed,
    "never learned": Planter.never_learned,
    "beyond the backbone": Planter.weak_backbone,
    "dead concepts": Planter.dead,
    "systematic labels": Planter.systematic_labels,
    "offsets only": Planter.offsets,
    "tied concepts": Planter.tied,
    "shift": Planter.shift,
    "leakage": Planter.leakage,
    "noisy labels": Planter.noisy_labels,
    "follows the class": Planter.follows_the_class,
    "wrong head": Planter.wrong_head,
    "weak fit": Planter.weak_fit,
}
"""By the cause that a right verdict names."""
