"""When two names are the same name, and which headings are those of ids or are reserved."""

import re
import unicodedata
from collections.abc import Sequence

from ..common.errors import ElementsError

PREDICTED = "predicted_class"
"""The column in which a table of scores gives the model's own classes."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SEPARATORS = re.compile(r"[\s_.:/,()-]+")
_SPACE_NOT_BETWEEN_DIGITS = re.compile(r"(?<!\d) | (?!\d)")
_ID_HEADING = re.compile(
    r"((image|img|file|photo|picture|sample)?(id|file|filename|path|filepath)"
    r"|(image|img|photo|picture|sample)name|image|img|fname)s?"
)
# What pandas and R call their index when they save it, or when they read it back and save it again.
_SAVED_INDEX = re.compile(r"|level_\d+|__index_level_\d+__|unnamed: ?\d+(\.\d+)?|\.\.\.\d+|row\.?names")
_INDEX_OR_CONCEPT = re.compile(r"index|indices|idx|row|x(\.\d+)?")


def plain_name(name: object) -> str:
    """`name` in lower case, with single spaces, and with its accents composed, which macOS's file names are not."""
    return unicodedata.normalize("NFC", " ".join(str(name).split()).casefold())


def loose_name(name: object) -> str:
    """`name` without case or separators, so that `Spots.Polka` is `spots_polka`. `1.5` stays apart from `15`."""
    spaced = _SEPARATORS.sub(" ", plain_name(name))
    return _SPACE_NOT_BETWEEN_DIGITS.sub("", spaced)


def natural_key(name: str) -> tuple[str, str]:
    """The same for "Red" and "red.". It sorts "size 9" before "size 10"."""
    plain = plain_name(unicodedata.normalize("NFKC", name)).removesuffix(".")
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), plain), plain


def match_names(wanted: Sequence[str], offered: Sequence[str], source: str) -> list[int | None]:
    """For each wanted name, its position among those that `source` offers, or None.

    Names may differ in case and separators. One with the same separators goes first.
    """
    matches: list[int | None] = [None] * len(wanted)
    for spelling in (plain_name, loose_name):
        taken = set(matches)
        free: dict[str, list[int]] = {}
        for position, name in enumerate(offered):
            if position not in taken:
                free.setdefault(spelling(name), []).append(position)
        claimed_by: dict[int, str] = {}
        for number, name in enumerate(wanted):
            positions = free.get(spelling(name))
            if matches[number] is not None or not positions:
                continue
            position = positions[0]
            if len(positions) > 1:
                raise ElementsError(
                    f"{source} has {name} twice, as {offered[position]} and {offered[positions[1]]}. Keep one."
                )
            if position in claimed_by:
                raise ElementsError(
                    f"{source}: {offered[position]} could be {claimed_by[position]} or {name}. Spell it as one of them."
                )
            claimed_by[position] = name
            matches[number] = position
    return matches


def is_id_heading(heading: str) -> bool:
    """Whether ids commonly stand under `heading`, as under `id`, `image_id` or `File Name`."""
    return bool(_ID_HEADING.fullmatch(loose_name(heading)))


def is_saved_index_heading(heading: str) -> bool:
    """Whether `heading` is empty, or one that a program made up for an index."""
    return bool(_SAVED_INDEX.fullmatch(plain_name(heading)))


def is_index_heading(heading: str) -> bool:
    """Whether row numbers commonly stand under `heading`. Some of these, such as `x`, may be concepts as well."""
    return is_saved_index_heading(heading) or bool(_INDEX_OR_CONCEPT.fullmatch(plain_name(heading)))


def is_reserved(name: str) -> bool:
    """Whether a table of scores may read the heading `name` as something other than a concept."""
    return loose_name(name) in ("", "id", loose_name(PREDICTED))


def needs_text(heading: str, text_columns: Sequence[str]) -> bool:
    """Whether a column's cells must be kept as they were written, even if they read as numbers."""
    return is_id_heading(heading) or is_index_heading(heading) or loose_name(heading) in map(loose_name, text_columns)


def check_printable(place: str, names: Sequence[str]) -> None:
    if garbled := [name for name in names if _CONTROL.search(name)]:
        raise ElementsError(f"{place} holds a control code, in {garbled[0][:40]!r}. Remove it.")


def check_concept_names(source: str, names: Sequence[str]) -> None:
    """Refuse names that a table would read back as something other than a concept."""
    for name in names:
        if plain_name(name) in ("", "id") or loose_name(name) == loose_name(PREDICTED):
            raise ElementsError(f"{source}: a table cannot hold a concept called {name!r}. Rename it.")
