"""`ConceptScores`: a model's outputs for each image, matched to a dataset's concepts."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError, Part, Scenes
from elements_gen.tables.names import loose_name, plain_name

from ..bench.backbone_views import BackboneView
from ..metrics.concepts import fewer_side, folds
from ..metrics.pairing import Pairing, pair_columns
from ..metrics.undefined import Undefined
from ..submissions.matching import match_columns
from ..submissions.scales import check_logits, check_probabilities
from ..submissions.scorer import Images, Outputs
from ..submissions.submission import Submission
from ..submissions.table_rows import RowIndex
from .thresholds import FEWEST

_LARGEST_SCORE = 1e30
_ENOUGH_TO_MATCH = 10
"""Positives, and negatives."""
_CLASS_COLUMN = "label"


@dataclass(frozen=True)
class Match:
    """How unnamed columns were paired with the concepts."""

    parts: list[Part]
    scores: Tensor
    labels: Tensor
    """Of the rows of `parts`, with NaN where a concept had enough before."""
    pairing: Pairing
    in_doubt: list[int]
    """The concepts for which too few labels chose a column."""


class ConceptScores:
    """All that a metric sees of a model.

    Args:
        submission: The model.
        view: The data, through the backbone that the submission names.
        match_on: Rows with labels (n, K). Each concept is paired with an unnamed column on the first that has enough.
        test: The rows that will be scored, which are cross-fitted if none has.
    """

    def __init__(
        self,
        submission: Submission,
        view: BackboneView,
        match_on: Iterable[tuple[Part, Tensor]],
        test: Part | None = None,
    ) -> None:
        self.about, self.scorer, self.reader, self._view = submission.about, submission.scorer, view.reader, view
        concepts = self.reader.space.concepts
        self.notes = self.scorer.check(self.reader.data, self.about.aliases)
        self.columns = self.scorer.concepts or concepts
        self._outputs: dict[Part, Outputs] = {}
        self.match = self._paired(match_on, test) if self.about.match else None
        self.in_doubt = self.match.in_doubt if self.match else []
        if self.match:
            self.matched = self.match.pairing.columns
        else:
            self.matched = match_columns(self.columns, self.about.aliases, concepts, self.scorer.source)
        """For each of the dataset's concepts, the model's column, or -1."""
        self.has = torch.tensor(self.matched, device=self.reader.device) >= 0
        """Whether the model scores each of the dataset's concepts."""
        self.scored_concepts = [concept for concept, column in enumerate(self.matched) if column >= 0]
        """Where `has` is true. Unlike a mask, it selects columns without waiting for a GPU."""
        self.missing = [name for name, column in zip(concepts, self.matched, strict=True) if column < 0]
        unmatched = [name for column, name in enumerate(self.columns) if column not in self.matched]
        self.extra = [] if self.match else unmatched
        """The columns that count for h alone. A dictionary's are left out, or h would be the backbone's."""

    def _paired(self, match_on: Iterable[tuple[Part, Tensor]], test: Part | None) -> Match:
        if self.about.aliases:
            raise ElementsError(f"{self.about.name}: aliases name columns, and `match` ignores names. Keep one.")
        is_open = torch.ones(len(self.reader.space.concepts), dtype=torch.bool, device=self.reader.device)
        used: dict[Part, tuple[Tensor, Tensor]] = {}
        for part, labels in match_on:
            with suppress(Undefined):
                if is_open.any() and part not in used and not labels.isnan().all():
                    used[part] = self.outputs(part).scores, labels.masked_fill(~is_open, torch.nan)
                    is_open = is_open & (fewer_side(labels) < _ENOUGH_TO_MATCH)
        if test and is_open.any():
            with suppress(Undefined):
                used[test] = self.outputs(test).scores, self.reader.labels(test).masked_fill(~is_open, torch.nan)
        if not used:
            raise ElementsError(f"{self.scorer.source} has no scores to match on. Add those of the test rows.")
        scores, labels = (torch.cat(blocks) for blocks in zip(*used.values(), strict=True))
        pairing, in_doubt = pair_columns(scores, labels, self.about.scale), fewer_side(labels).cpu() < FEWEST
        for half in range(2) if test in used else ():  # either half of the test must choose the very same column
            without, (_, scored) = labels.clone(), list(used.values())[-1]
            without[-len(scored) :][folds(scored, 2) == half] = torch.nan
            again = pair_columns(scores, without, self.about.scale)
            in_doubt |= is_open.cpu() & (torch.tensor(again.columns) != torch.tensor(pairing.columns))
        return Match(list(used), scores, labels, pairing, in_doubt.nonzero()[:, 0].tolist())

    def outputs(self, part: Part) -> Outputs:
        """In the model's own order of columns. Raises `Undefined` if the dataset or the model lacks the part."""
        if part not in self._outputs:
            self.reader.require(*part)
            self._outputs[part] = self._scored(self._view.images(part))
        return self._outputs[part]

    def _scored(self, images: Images) -> Outputs:
        outputs, device = self.scorer.outputs(images), self.reader.device
        scores = outputs.scores.float() if device.type == "mps" else outputs.scores
        bad_cells = (~(scores.abs() < _LARGEST_SCORE)).nonzero()
        if len(bad_cells):
            row, column = bad_cells[0].tolist()
            image = images.ids[row] if images.ids else f"one of the {images.name}"
            raise ElementsError(
                f"{self.scorer.source}: {len(bad_cells):,} scores are empty, NaN or infinite "
                f"(first: {self.columns[column]} of {image}). Give a finite number for each."
            )
        activations = None if outputs.activations is None else outputs.activations.float().to(device)
        embeddings = None if outputs.embeddings is None else outputs.embeddings.float().to(device)
        return Outputs(scores.to(device), outputs.classes, activations, embeddings)

    def check(self, test: Part, parts: list[Part]) -> None:
        """Refuse a model that cannot score the `test` rows, or whose scores for `parts` cannot be what it declares."""
        self.scorer.check_batches(self._view.images(test))
        scored = []
        for part in parts:
            with suppress(Undefined):
                scored.append(self.outputs(part).scores)
        if test not in self._outputs:
            RowIndex(self.scorer.source, []).require_whole(self.reader.rows(test).ids)
        self._refuse_true_classes(test)
        matched = [column for column in self.matched if column >= 0]
        values = torch.cat([scores[:, matched] for scores in scored]).cpu().double().numpy()
        if matched and self.about.scale == "probability":
            check_probabilities(self.scorer.source, values)
        if matched and self.about.scale == "logit" and self.scorer.may_squash_logits:
            check_logits(self.scorer.source, values)

    def _refuse_true_classes(self, test: Part) -> None:
        """The dataset's own column is easily left in a table, and h would read it."""
        for name in self.extra:
            values = self.outputs(test).scores[:, self.columns.index(name)]
            if loose_name(name) == _CLASS_COLUMN and (values == self.reader.rows(test).classes).all():
                raise ElementsError(f"{self.scorer.source}: the column {name} holds the true classes. Remove it.")

    def aligned(self, values: Tensor) -> Tensor:
        """From the model's columns (n, columns, ...) to the dataset's (n, K, ...), with 0 for a missing concept."""
        has = self.has.to(values.device).view(1, -1, *[1] * (values.ndim - 2))
        return torch.where(has, values[:, self.matched], 0)

    def _concept_scores(self, outputs: Outputs) -> Tensor:
        scores = self.aligned(outputs.scores)
        return self.match.pairing.oriented(scores) if self.match else scores

    def answers_in_models_order(self, answers: Tensor) -> Tensor:
        """An expert's 0 or 1 (n, K) for each of the model's columns, which may be mirrored."""
        if self.match:
            answers = torch.where(self.match.pairing.slopes.to(answers.device) < 0, 1 - answers, answers)
        return self.in_models_order(answers)

    def scores_in_models_order(self, scores: Tensor) -> Tensor:
        """The reverse of `of`."""
        return self.in_models_order(self.match.pairing.as_given(scores) if self.match else scores)

    def in_models_order(self, cells: Tensor) -> Tensor:
        """From the dataset's columns (n, K) to the model's, with 0 for a column that matches no concept."""
        concept_of = {column: concept for concept, column in enumerate(self.matched)}
        order = [concept_of.get(column, -1) for column in range(len(self.columns))]
        return torch.cat([cells, torch.zeros_like(cells[:, :1])], dim=1)[:, order]

    def of(self, part: Part) -> Tensor:
        """The scores (n, K), in the dataset's order of concepts."""
        return self._concept_scores(self.outputs(part))

    def of_scenes(self, scenes: Scenes) -> Tensor:
        return self._concept_scores(self.outputs_of_scenes(scenes))

    def outputs_of_scenes(self, scenes: Scenes) -> Outputs:
        return self._scored(self._view.drawn_images(scenes, "changed scenes"))

    def every_column(self, part: Part) -> Tensor:
        """All of the model's scores (n, columns), in an order that does not depend on the order they came in."""
        return (
            self.of(part)[:, self.scored_concepts]
            if self.match
            else self.outputs(part).scores[:, self._canonical_order]
        )

    @cached_property
    def _canonical_order(self) -> list[int]:
        extra = [self.columns.index(name) for name in sorted(self.extra, key=plain_name)]
        return [column for column in self.matched if column >= 0] + extra

    def embeddings(self, part: Part) -> Tensor | None:
        """(n, K, e), if the model hands them over."""
        embeddings = self.outputs(part).embeddings
        return None if embeddings is None else self.aligned(embeddings)

    @property
    def directions(self) -> Tensor | None:
        """(K, d), if the model is linear in the activations."""
        directions = self.scorer.directions
        if directions is None:
            return None
        directions = self.aligned(directions.T.to(self.reader.device))
        return (directions * self.match.pairing.slopes.to(directions) if self.match else directions).T


class OwnActivations:
    """The activations that a model hands over, for the diagnostics. Nothing that follows from them is stored."""

    activations_key: dict[str, Any] | None = None
    may_know_the_labels = True

    def __init__(self, model: ConceptScores) -> None:
        self._model = model

    def activations_of(self, part: Part) -> Tensor:
        activations = self._model.outputs(part).activations
        assert activations is not None
        return activations

    def activations_of_scenes(self, scenes: Scenes) -> Tensor:
        activations = self._model.outputs_of_scenes(scenes).activations
        assert activations is not None
        return activations
