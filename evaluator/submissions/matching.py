"""Which of a model's columns scores which of the dataset's concepts."""

import difflib
from collections import Counter
from collections.abc import Mapping

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion
from elements_gen.tables.names import match_names, plain_name

_ALIKE = 0.75
_MOST_PAIRS = 5000


def match_columns(columns: list[str], aliases: Mapping[str, str], concepts: list[str], source: str) -> list[int]:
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
    spellings = Counter(plain_name(name) for name in names)
    if twice := [concept for concept in concepts if spellings[plain_name(concept)] > 1]:
        raise ElementsError(f"{source} scores {twice[0]} twice, aliases counted. Keep one.")
    return [-1 if position is None else position for position in match_names(concepts, names, source)]


def suggest_aliases(extra: list[str], missing: list[str]) -> dict[str, str]:
    """For each missing concept, the extra column whose words come nearest. Among hundreds, none is guessed."""
    if len(extra) * len(missing) > _MOST_PAIRS:
        return {}
    pairs = [(_likeness(column, concept), column, concept) for column in extra for concept in missing]
    aliases: dict[str, str] = {}
    for likeness, column, concept in sorted(pairs, reverse=True):
        if likeness >= _ALIKE and column not in aliases and concept not in aliases.values():
            aliases[column] = concept
    return aliases


def _likeness(column: str, concept: str) -> float:
    """By the best-matched word. The other words, and then a shorter name, break ties."""
    best_by_word = [
        max(difflib.SequenceMatcher(None, wanted, offered).ratio() for offered in _words(column))
        for wanted in _words(concept)
    ]
    return max(best_by_word) + sum(best_by_word) / 100 - len(column) / 1e4


def _words(name: str) -> list[str]:
    return "".join(letter if letter.isalnum() else " " for letter in name.casefold()).split() or [""]
