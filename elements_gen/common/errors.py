"""The one exception that stands for a user's mistake, and the wording that its messages share."""

import difflib
from collections.abc import Iterable


class ElementsError(ValueError):
    """Bad input. The message says where, what, and how to mend it."""


class SettingError(ElementsError):
    """A bad setting, with the keys that lead to it, so that a file reader can add the line."""

    def __init__(self, problem: str, *path: str | int) -> None:
        super().__init__(problem, *path)
        self.problem = problem
        self.path = path

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))} {self.problem}".strip()

    def under(self, *parents: str | int) -> "SettingError":
        return SettingError(self.problem, *parents, *self.path)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The nearest of `choices` as a question, or all of them if none is near."""
    choices = list(choices)
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {near[0]}?"
    return f"Choose from {', '.join(choices)}." if choices else "There are none."
