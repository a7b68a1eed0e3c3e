"""Benchmark version 1: two frozen datasets, and what a method may see in each track."""

from dataclasses import dataclass
from typing import Any

from elements_gen import ElementsError, suggestion

VERSION = 1
DIGESTS = {
    "standard": "a2c751f38c91cd589a2759e7445b0d99b8ba3bbe37c6def1661faad8c46b62af",
    "hard": "d3c489bee8a0dc42a1192a3fe9b210fd9d7d550990596100248b4bf352726dd5",
}


@dataclass(frozen=True)
class Track:
    dataset: str
    question: str
    trained_on: str = "task"
    labels: str | None = None
    unlabelled: bool = False
    on: str = "task"

    @property
    def allowance(self) -> dict[str, Any]:
        """As arguments of `fit`."""
        return {"trained_on": self.trained_on, "labels": self.labels, "unlabelled": self.unlabelled}

    @property
    def rules(self) -> str:
        labels = f"the labels of {self.labels}" if self.labels else "true labels"
        extra = " and the task's train images without labels" if self.unlabelled else ""
        return (
            f"A method may see {self.trained_on}/train of {self.dataset} with {labels}{extra}, and nothing else. "
            f"It is tested on {self.on}/test."
        )


TRACKS = {
    "hard": Track(
        "hard", "Do faint, correlated concepts carry over to unseen classes? No head can: h is 0.", on="unseen"
    ),
    "near-exists": Track("standard", "Can a concept be learned from one object among four?", "near_exists"),
    "ood": Track("standard", "Do concepts learned in another look carry over?", "ood"),
    "ood-unlabelled": Track("standard", "Do unlabelled task images close that gap?", "ood", unlabelled=True),
    "systematic-labels": Track("standard", "Can a method withstand systematic label errors?", labels="systematic15"),
}


def find_track(name: str) -> Track:
    if name not in TRACKS:
        raise ElementsError(f"{name} is not a track. {suggestion(name, TRACKS)}")
    return TRACKS[name]
