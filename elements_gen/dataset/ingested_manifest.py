"""The manifest of a dataset that was made from users' own images."""

import hashlib
import json
from typing import Annotated, ClassVar

from pydantic import Field

from .manifest import Manifest

INGEST_VERSION = 2
"""Raise it when the same inputs come to give other rows."""
MIN_SIDE, MAX_SIDE = 16, 1024


class IngestedManifest(Manifest):
    command: ClassVar[str] = "ingest"

    ingest_version: int
    side: Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE)]
    activation_width: int | None
    """If the rows hold activations in place of images, how many each has."""
    pixel_range: tuple[float, float] | None = None
    """The values that became black and white, if any original had more than 8 bits."""
    groups: dict[str, list[str]]
    """The concepts of each exclusive group. The others are free."""
    phrases: dict[str, str]
    class_concepts: list[Annotated[str, Field(pattern="^[01]+$")]] | None
    """If the concepts decide the class: for each class, a 0 or 1 for each concept."""
    domain_values: dict[str, str]
    """What the table called each domain."""
    seed: int
    credit: str
    notes: list[str]
    """What the user was told, such as which rows were left out."""

    @property
    def image_size(self) -> int:
        return self.side

    @property
    def has_images(self) -> bool:
        return self.activation_width is None

    def is_consistent(self) -> bool:
        grouped = {concept for group in self.groups.values() for concept in group}
        shape = [len(self.concepts)] * len(self.classes)
        rule_fits = self.class_concepts is None or list(map(len, self.class_concepts)) == shape
        return super().is_consistent() and "task" in self.splits and grouped <= set(self.concepts) and rule_fits

    def derived_digest(self) -> str:
        """The groups and the class rule decide scores too, and the rows alone do not show them."""
        meaning = [super().derived_digest(), list(self.groups.values()), self.class_concepts]
        return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()
