"""What the evaluator knows of a dataset: rows of images, concepts and classes. Scenes are optional."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from ..common.errors import ElementsError
from ..labels.class_rules import ClassRule, NearestRow
from ..scenario.swept_settings import SweptSetting
from ..scenes.scenes import Scenes
from .row_ids import RowId


@dataclass(frozen=True)
class LabelSpace:
    """What a dataset's labels mean.

    Args:
        concepts: The names of the K concepts.
        classes: The names of the C classes.
        groups: The columns of each exclusive group, of which an image has exactly one concept. A concept in no group
            is free.
        class_rule: How the class follows from the concepts. Without one, the evaluator fits it to the true concepts.
        phrases: For each concept, the words by which a labeller is asked for it. By default, its name.
        multilabel_classes: The names of L classes of which an image may have any number.
        partial_groups: Columns of which an image has at most one, as when the rest of a group is hidden. They are
            decoded as free concepts.
    """

    concepts: list[str]
    classes: list[str]
    groups: list[list[int]] = field(default_factory=list)
    class_rule: ClassRule | None = None
    phrases: dict[str, str] = field(default_factory=dict)
    multilabel_classes: list[str] = field(default_factory=list)
    partial_groups: list[list[int]] = field(default_factory=list)

    def every_phrase(self) -> dict[str, str]:
        """The words for each concept, in the order of the concepts."""
        return {name: self.phrases.get(name, name.replace("_", " ")) for name in self.concepts}

    @property
    def rivals(self) -> list[list[int]]:
        """The sets of columns that exclude each other by nature."""
        return self.groups + self.partial_groups

    @property
    def class_is_the_combination(self) -> bool:
        """Whether a class is one concept of each group, so that it is right only if all concepts are."""
        sizes = [len(group) for group in self.groups]
        is_complete = sum(sizes) == len(self.concepts) and math.prod(sizes) == len(self.classes)
        return is_complete and isinstance(self.class_rule, NearestRow)


class FreshLabels(NamedTuple):
    """The true labels of scenes that are in no split: concepts (n, K), classes (n,) and multi-label classes (n, L)."""

    concepts: np.ndarray
    classes: np.ndarray
    multilabels: np.ndarray


class SplitSummary(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def pixel_digest(self) -> str:
        """Differs whenever the images do. Activations are cached under it."""


class RowDataset(ABC):
    """Rows in domains and splits. The domain `task` is the one that models are meant for.

    A subclass sets the attributes and defines the abstract methods. The others suit data that has only true labels
    and cannot be drawn again.
    """

    name: str
    digest: str
    """Differs whenever an image or a label does."""
    label_space: LabelSpace
    image_size: int
    """The side at which backbones read the images, unless they need another."""

    @property
    @abstractmethod
    def domains(self) -> list[str]: ...

    @abstractmethod
    def has(self, domain: str, split: str) -> bool: ...

    @abstractmethod
    def split(self, domain: str, split: str) -> SplitSummary:
        """The split's size and digest. Raises `ElementsError` if there is no such split."""

    @abstractmethod
    def images(self, domain: str, split: str, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Batches (n, height, width, 3) of uint8: the split's images in order, or those of its ascending `rows`."""

    @abstractmethod
    def concepts(self, domain: str, split: str, labels: str | None = None) -> np.ndarray:
        """The true concepts (n, K), or those of the label set `labels`. -1 is unknown."""

    @abstractmethod
    def classes(self, domain: str, split: str) -> np.ndarray:
        """Each image's class (n,), or -1 where it is unknown or the image has none."""

    def __str__(self) -> str:
        """What messages call the dataset."""
        return self.name

    def ids(self, domain: str, split: str) -> list[str]:
        summary = self.split(domain, split)
        return [str(RowId(domain, split, row, summary.pixel_digest[:8])) for row in range(summary.rows)]

    def pictures(self, domain: str, split: str, rows: np.ndarray | None = None) -> Iterator[Image.Image]:
        """The same images one by one, each in its own size and shape."""
        return (Image.fromarray(image) for batch in self.images(domain, split, rows) for image in batch)

    def samples(self, domain: str, count: int) -> list[tuple[Image.Image, str]]:
        """A few of a domain's images to show, each with a caption. There are none if it holds activations."""
        return []

    @property
    def has_images(self) -> bool:
        """False if the rows hold `stored_activations` in place of images."""
        return True

    def stored_activations(self, domain: str, split: str) -> np.ndarray:
        """(n, d) of float32."""
        raise ElementsError(f"{self} holds images, and no activations. Name a backbone.")

    def has_classes(self, domain: str) -> bool:
        """Whether each image of the domain has one class, known or not."""
        return True

    def multilabels(self, domain: str, split: str) -> np.ndarray:
        """Whether each of the label space's `multilabel_classes` holds (n, L)."""
        raise ElementsError(f"{self} has no multi-label classes.")

    def scored_cells(self, domain: str, split: str) -> np.ndarray:
        """Which cells (n, K) are fitted and scored."""
        return np.ones((self.split(domain, split).rows, len(self.label_space.concepts)), dtype=bool)

    def subgroups(self, domain: str, split: str) -> list[str]:
        """For each row, words that set it apart within its class, such as "on a dark ground". They may be empty."""
        return [""] * self.split(domain, split).rows

    @property
    def label_sets(self) -> list[str]:
        """The names of the surrogate labels."""
        return []

    @property
    def swept(self) -> dict[str, SweptSetting]:
        """For each domain or label set that is a step of a sweep, the `sweep`, its `setting` and the step's `value`."""
        return {}

    def label_scores(self, domain: str, split: str, labels: str) -> np.ndarray | None:
        """The raw scores (n, K) behind a label set that a model made, with NaN in rows that it lacks."""
        return None

    def has_exclusive_groups(self, domain: str) -> bool:
        """Whether each image of the domain has exactly one concept of each group. It is known without any label."""
        return True

    def attributes(self, domain: str, split: str) -> dict[str, np.ndarray]:
        """What the images look like apart from their concepts: a value (n,) for each attribute, by its name."""
        return {}

    def independent_scenes(self, count: int) -> Scenes | None:
        """New scenes in the task's look, without its hold-outs, correlations, frequencies and ties.

        None if the task has none of those, or cannot be drawn.
        """
        return None

    def fresh_labels(self, domain: str, count: int) -> FreshLabels | None:
        """Those of `count` new scenes of the domain, or None if it cannot be drawn."""
        return None

    def can_redraw(self, domain: str) -> bool:
        """Whether drawing the domain's `scenes` gives its very images."""
        return False

    def share_scenes(self, first: str, second: str) -> bool:
        """Whether row i of a split shows the same scene in both domains, perhaps in another look."""
        return False

    def scenes(self, domain: str, split: str) -> Scenes:
        raise ElementsError(f"The images of {self} were not drawn from scenes.")
