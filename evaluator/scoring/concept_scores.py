"""`ConceptScores`: named concept scores for each image, matched to a dataset. All that a metric sees of a model."""

import difflib
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError, Scenes, loose_name, match_names, plain_name, suggestion

from ..bench.bench import Bench, Part
from ..metrics import Undefined
from ..submissions.projection import Projection
from ..submissions.scales import check_logits, check_probabilities
from ..submissions.submission import Submission
from ..submissions.tables import PREDICTED, Table


def match_columns(columns: list[str], aliases: dict[str, str], concepts: list[str], source: str) -> list[int]:
    """For each of the dataset's `concepts`, the model's column that scores it, or -1."""
    names = list(columns)
    for (alias, target), position in zip(aliases.items(), match_names(list(aliases), columns, source), strict=True):
        [concept] = match_names([target], concepts, "The dataset")
        if concept is None:
            raise ElementsError(f"aliases: {target} is not a concept of the dataset. {suggestion(target, concepts)}")
        if position is None:
            headings = [plain_name(column) for column in columns[:50]]
            raise ElementsError(f"aliases: {source} has no concept {alias}. {suggestion(alias, headings)}")
        names[position] = concepts[concept]
    spellings = [plain_name(name) for name in names]
    if twice := [concept for concept in concepts if spellings.count(concept) > 1]:
        raise ElementsError(f"{source} scores {twice[0]} twice, aliases counted. Keep one.")
    return [-1 if position is None else position for position in match_names(concepts, names, source)]


def refuse_unread_concepts(table: Table, concepts: list[str]) -> None:
    """Refuse a table in which one of `concepts` is only a column of words, or of row numbers."""
    needed = set(map(loose_name, concepts)) - set(map(loose_name, [*table.columns, table.id_heading]))
    for names, content in ((table.remarks, "words"), (table.key_columns, "row numbers or names")):
        for name in names:
            if loose_name(name) in needed:
                raise ElementsError(f"{table.source}: the column {name} holds {content}. Give a number for each image.")


def suggest_aliases(extra: list[str], missing: list[str]) -> dict[str, str]:
    """For each missing concept, the extra column whose words come nearest."""

    def words(name: str) -> list[str]:
        return "".join(letter if letter.isalnum() else " " for letter in name.casefold()).split() or [""]

    def likeness(column: str, concept: str) -> float:
        best = [
            max(difflib.SequenceMatcher(None, wanted, offered).ratio() for offered in words(column))
            for wanted in words(concept)
        ]
        return max(best) + sum(best) / 100 - len(column) / 1e4

    pairs = sorted(
        ((likeness(column, concept), column, concept) for column in extra for concept in missing), reverse=True
    )
    found: dict[str, str] = {}
    for score, column, concept in pairs:
        if score >= 0.75 and column not in found and concept not in found.values():
            found[column] = concept
    return found


def rows_by_part(table: Table, bench: Bench) -> dict[Part, np.ndarray]:
    """For each split that the table reaches, the table's row for each image, or -1. A foreign id is an error."""
    place = {identifier.lower(): row for row, identifier in enumerate(table.ids or ())}
    if len(place) < len(table.ids or ()):
        raise ElementsError(f"{table.source} has an id twice, in two letter cases. Keep one.")
    parts = {}
    for domain, _, split in sorted({identifier.rpartition("/")[0].partition("/") for identifier in place}):
        if bench.data.has(domain, split):
            parts[domain, split] = np.array([place.pop(name, -1) for name in bench.rows(domain, split).ids])
    if place:
        first = next(iter(place))
        stem = first.rpartition("-")[0]
        known = any(name.startswith(stem + "-") for part in parts for name in bench.rows(*part).ids)
        cause = "were made for another dataset: the pixels differ" if known else "are not ids of this dataset"
        raise ElementsError(
            f"{table.source}: {len(place):,} of its rows {cause} (first: {first or 'an empty id'}). "
            f"Score the images of {bench.data.path}, and copy their `id` column whole."
        )
    return parts


class ConceptScores:
    def __init__(self, submission: Submission, bench: Bench) -> None:
        self.about, self.live, self.bench = submission.about, submission.live, bench
        self._scorer, self._own_labels = submission.scorer, submission.own_labels
        scorer, concepts = submission.scorer, bench.vocabulary.concepts
        for table in (scorer, self._own_labels):
            if isinstance(table, Table):
                refuse_unread_concepts(table, [*concepts, *self.about.aliases])
        self.columns = scorer.columns if isinstance(scorer, Table) else scorer.concepts or concepts
        self.matched = match_columns(self.columns, self.about.aliases, concepts, scorer.source)
        self.has = torch.tensor(self.matched, device=bench.device) >= 0
        """Whether the model scores each of the dataset's concepts."""
        self.missing = [name for name, column in zip(concepts, self.matched, strict=True) if column < 0]
        self.extra = [name for column, name in enumerate(self.columns) if column not in self.matched]
        self.notes = scorer.notes if isinstance(scorer, Table) else []
        self._memo: dict[Part, Tensor] = {}
        self._label_columns = self._match_labels(self._own_labels) if self._own_labels else []
        if isinstance(scorer, Table):
            self._check_values(scorer.values, scorer.place)
            self._rows = rows_by_part(scorer, bench)
            for part, rows in self._rows.items():
                self._check_whole(part, rows)

    def _match_labels(self, table: Table) -> list[int]:
        """For each of the dataset's concepts, the column of the model's own training labels, or -1."""
        concepts = self.bench.vocabulary.concepts
        positions = match_names(list(self.about.aliases), table.columns, table.source)
        pairs = zip(self.about.aliases.items(), positions, strict=True)
        aliases = {alias: concept for (alias, concept), position in pairs if position is not None}
        matched = match_columns(table.columns, aliases, concepts, table.source)
        unlabelled = [name for name, column in zip(concepts, matched, strict=True) if column < 0]
        unlabelled = [name for name in unlabelled if name not in self.missing]
        extra = set(map(loose_name, self.extra))
        strays = [name for at, name in enumerate(table.columns) if at not in matched and loose_name(name) not in extra]
        if unlabelled and strays:
            raise ElementsError(
                f"{table.source} has no column {unlabelled[0]}, and its column {strays[0]} is no concept of the model. "
                "Name the columns as the model's concepts are named, and remove others."
            )
        return matched

    def _check_whole(self, part: Part, rows: np.ndarray) -> None:
        if len(gaps := np.flatnonzero(rows < 0)):
            raise ElementsError(
                f"{self._scorer.source} has no row for {len(gaps):,} of {len(rows):,} {part[1]} images of {part[0]} "
                f"(first: {self.bench.rows(*part).ids[gaps[0]]}). Score every image of the split."
            )

    def _check_values(self, values: np.ndarray, place: Callable[[int, int], str]) -> None:
        source, scale = self._scorer.source, self.about.scale
        if len(bad := np.argwhere(~(np.abs(values) < np.float64(1e30)))):
            raise ElementsError(
                f"{source}: {len(bad):,} scores are empty, NaN or infinite (first: {place(*bad[0])}). "
                "Give a finite number for each."
            )
        values = values[:, [column for column in self.matched if column >= 0]].astype(np.float64)
        if not values.size:
            return
        if scale == "probability":
            check_probabilities(source, values)
        if scale == "logit" and isinstance(self._scorer, Table):
            check_logits(source, values)

    def require(self, domain: str, split: str) -> None:
        """Refuse a submission without these rows."""
        rows = self.bench.data.split(domain, split).rows
        if isinstance(self._scorer, Table):
            self._check_whole((domain, split), self._rows.get((domain, split), np.full(rows, -1)))

    def covers(self, domain: str, split: str) -> Part:
        part = self.bench.require(domain, split)
        if isinstance(self._scorer, Table) and part not in self._rows:
            raise Undefined(f"The submission has no scores for {domain}/{split}.")
        return part

    def submitted(self, domain: str, split: str) -> Tensor:
        """All of the model's columns (n, columns), in an order that does not depend on the order they came in."""
        return self._raw(domain, split)[:, self._canonical]

    @cached_property
    def _canonical(self) -> list[int]:
        extra = sorted(set(range(len(self.columns))) - set(self.matched), key=lambda n: plain_name(self.columns[n]))
        return [column for column in self.matched if column >= 0] + extra

    def _raw(self, domain: str, split: str) -> Tensor:
        part = self.covers(domain, split)
        if part not in self._memo:
            if isinstance(self._scorer, Table):
                # float64, so that scores which differ do not become ties
                kind = torch.float32 if self.bench.device.type == "mps" else torch.float64
                values = torch.tensor(self._scorer.values[self._rows[part]], dtype=kind, device=self.bench.device)
            else:
                values, ids = self._scorer(self.bench.activations(*part)), self.bench.rows(*part).ids
                self._check_values(values.cpu().numpy(), lambda row, column: f"{self.columns[column]} of {ids[row]}")
            self._memo[part] = values
        return self._memo[part]

    def aligned(self, values: Tensor) -> Tensor:
        """From the model's columns (n, columns, ...) to the dataset's (n, K, ...), with 0 for a missing concept."""
        return torch.cat([values, torch.zeros_like(values[:, :1])], dim=1)[:, self.matched]

    def of(self, domain: str, split: str) -> Tensor:
        """(n, K), in the dataset's order of concepts."""
        return self.aligned(self._raw(domain, split))

    @property
    def weight(self) -> Tensor | None:
        """The directions (K, d), if the model is linear in the activations."""
        if isinstance(self._scorer, Projection) and not self._scorer.hidden:
            return self.aligned(self._scorer.output.weight.T.to(self.bench.device)).T
        return None

    def on_scenes(self, scenes: Scenes) -> Tensor:
        if self.live:
            return self.aligned(self.live.on_scenes(scenes)["scores"])
        if isinstance(self._scorer, Table) or not self.bench.backbone:
            raise Undefined("A table of scores cannot be run on new images. Submit a projection, or use Python.")
        return self.aligned(self._scorer(self.bench.backbone.on_scenes(scenes)))

    def predicted(self, domain: str, split: str) -> Tensor:
        """The model's own classes (n,), as the dataset numbers them."""
        scorer, classes = self._scorer, self.bench.vocabulary.classes
        if isinstance(scorer, Table) and scorer.predicted:
            names = [scorer.predicted[row] for row in self._rows[self.covers(domain, split)]]
        elif isinstance(scorer, Projection) and scorer.head and scorer.classes:
            names = [scorer.classes[index] for index in scorer.head(self._raw(domain, split)).argmax(dim=1).tolist()]
        else:
            raise Undefined("The model brings no class predictions of its own.")
        index = {key: n for n, name in enumerate(classes) for key in (name, str(n), f"{n}.0", f"{n},0")}
        for spelling in set(map(plain_name, names)) - index.keys():
            [position] = match_names([spelling], classes, "The dataset")
            if position is not None:
                index[spelling] = position
        if unknown := [name for name in names if plain_name(name) not in index]:
            raise ElementsError(
                f"{scorer.source}: the {PREDICTED} {unknown[0]!r} is not a class. "
                f"Give a number from 0 to {len(classes) - 1}, or a name such as {classes[0]!r}."
            )
        return torch.tensor([index[plain_name(name)] for name in names], device=self.bench.device)

    @property
    def surrogate(self) -> bool:
        return bool(self.about.labels or self._own_labels)

    def training_labels(self, part: Part) -> Tensor:
        """The labels trained with (n, K), NaN where there were none."""
        if (table := self._own_labels) is None:
            return self.bench.labels(*part, self.about.labels)
        rows = rows_by_part(table, self.bench).get(part, np.full(len(self.bench.rows(*part).ids), -1))
        padded = np.pad(table.values, ((0, 1), (0, 1)), constant_values=np.nan)
        labels = torch.tensor(padded[rows][:, self._label_columns], dtype=torch.float32, device=self.bench.device)
        return labels.masked_fill(~self.bench.rows(*part).scored, torch.nan)
