"""Benchmark version 1: four frozen datasets, and what a method may see in each track."""

from dataclasses import dataclass
from typing import Any

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

VERSION = 1
DIGESTS = {
    "standard": "a2c751f38c91cd589a2759e7445b0d99b8ba3bbe37c6def1661faad8c46b62af",
    "hard": "d3c489bee8a0dc42a1192a3fe9b210fd9d7d550990596100248b4bf352726dd5",
    "shortcut": "8d8d97e82fa50d8602cb916e744be265d5e4323d1b149bd1385d40f7da9d2579",
    "intervention": "7a39f3c02cee59ae8a24decbac97da18869bb99ce7c437fb590cbb4e583e52ad",
}


@dataclass(frozen=True)
class Track:
    dataset: str
    question: str
    trained_on: str = "task"
    labels: str | None = None
    unlabelled: bool = False
    on: str = "task"
    ranked_by: str = "h_star"

    @property
    def allows_classes(self) -> bool:
        """Beside faulty concept labels, the true classes would give the true concepts away."""
        return self.labels is None

    @property
    def allowance(self) -> dict[str, Any]:
        """As arguments of `fit`."""
        return {
            "trained_on": self.trained_on,
            "labels": self.labels,
            "unlabelled": self.unlabelled,
            "classes": self.allows_classes,
        }

    @property
    def rules(self) -> str:
        labels = f"the labels of {self.labels} and no classes" if self.labels else "true labels and classes"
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
    "shortcut": Track("shortcut", "If stripes always came on a dark ground, are they found without it?", on="reversed"),
    "intervention": Track(
        "intervention",
        "Under a shift and with concepts hidden, how accurate is a model's own head as an expert corrects it?",
        on="shifted",
        ranked_by="intervention",
    ),
}


def find_track(name: str) -> Track:
    if name not in TRACKS:
        raise ElementsError(f"{name} is not a track. {suggestion(name, TRACKS)}")
    return TRACKS[name]
