"""What to call the concepts that the words of a column stand for."""

from collections import Counter

from .cells import Holds, parse_cells
from .names import is_id_heading, is_index_heading, is_reserved, loose_name


def name_concepts(words: dict[str, list[str]], others: list[str]) -> dict[str, list[str]]:
    """By heading, the words themselves, or `heading=word` if one would clash or be misread.

    `others` are the names that the table's remaining columns take.
    """
    uses = Counter(name for group in (*words.values(), others) for name in set(map(loose_name, group)))
    names = {}
    for heading, group in words.items():
        is_plain = all(uses[loose_name(word)] == 1 for word in group) and _can_be_headings(group)
        names[heading] = group if is_plain else [f"{heading}={word}" for word in group]
    return names


def _can_be_headings(words: list[str]) -> bool:
    """Whether a table of scores would read each of them back as a concept's name."""
    are_words = (parse_cells(words).holds == Holds.WORD).all()
    is_taken = any(is_reserved(word) or is_id_heading(word) or is_index_heading(word) for word in words)
    return bool(are_words) and not is_taken
