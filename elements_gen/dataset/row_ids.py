"""The id of a row, such as `task/test/17-0123abcd`."""

import re
from typing import NamedTuple

_FORM = re.compile(r"([^/]+)/([^/]+)/(\d+)-([^/-]+)")


class Part(NamedTuple):
    """One split of one domain."""

    domain: str
    split: str

    def __str__(self) -> str:
        return f"{self.domain}/{self.split}"


class RowId(NamedTuple):
    domain: str
    split: str
    row: int
    pixels: str
    """The start of the image's hash, which ties a score or a label to the very pixels that it was made for."""

    @classmethod
    def parse(cls, text: str) -> "RowId | None":
        """The id that `text` spells, or None if it spells none."""
        match = _FORM.fullmatch(text)
        return cls(match[1], match[2], int(match[3]), match[4]) if match else None

    @property
    def part(self) -> Part:
        return Part(self.domain, self.split)

    def __str__(self) -> str:
        return f"{self.domain}/{self.split}/{self.row}-{self.pixels}"
