"""What is known of each row before its image is read, whichever table or layout said it."""

from dataclasses import dataclass, field

import numpy as np

SPLITS = ("train", "validation", "test", "reference")
TRAIN, VALIDATION, TEST, REFERENCE = range(4)


@dataclass(frozen=True)
class Concepts:
    names: list[str]
    values: np.ndarray
    """(n, K) of int8, with -1 where a label is unknown."""
    phrases: dict[str, str]
    groups: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Classes:
    names: list[str]
    values: np.ndarray
    """(n,), with -1 where the class is unknown."""
    concepts: np.ndarray | None = None
    """If the concepts decide the class, those of each class (C, K)."""
    are_combinations: bool = False


@dataclass(frozen=True)
class Annotations:
    concepts: Concepts
    classes: Classes
    splits: np.ndarray | None = None
    """Each row's place in `SPLITS`, if the splits are given."""
    together: np.ndarray | None = None
    """Rows that share a number stay in one split. -1 ties a row to no other."""
    domains: np.ndarray | None = None
    """Each row's place in `domain_values`. The task is 0."""
    domain_values: dict[str, str] = field(default_factory=dict)
    """For the name of each domain, what the table calls it."""
    credit: str = ""
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.concepts.values)

    @property
    def domain_names(self) -> list[str]:
        return list(self.domain_values) or ["task"]

    @property
    def domain_of_row(self) -> np.ndarray:
        return np.zeros(len(self), np.int64) if self.domains is None else self.domains


def listed(names: list[str], most: int = 5) -> str:
    """The first few of `names`, for a message."""
    shown = ", ".join(name[:80] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
