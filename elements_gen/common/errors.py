"""The one exception that stands for a user's mistake, and the wording that its messages share."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class ElementsError(ValueError):
    """Bad input. The message says where, what, and how to mend it."""


class SettingError(ElementsError):
    """A bad setting, with the `path` of keys that leads to it, so that a file reader can add the line.

    `problem` says what is wrong and how to mend it, as the rest of a sentence that starts with the setting.
    """

    def __init__(self, problem: str, *path: str | int) -> None:
        super().__init__(problem, *path)
        self.problem = problem
        self.path = path

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))} {self.problem}".strip()

    def under(self, *parents: str | int) -> "SettingError":
        """The same problem, seen from further up in the file."""
        return SettingError(self.problem, *parents, *self.path)


@contextmanager
def within_setting(*path: str | int) -> Iterator[None]:
    """Report any `SettingError` of the block under the keys `path`."""
    try:
        yield
    except SettingError as error:
        raise error.under(*path) from None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """What ends a message about an unknown `word`: the nearest of `choices`, or all of them if none is near."""
    choices = list(choices)
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {near[0]}?"
    if choices:
        return f"Choose from {', '.join(choices)}."
    return "There are none."
