"""The names that a table of scores keeps for columns that are no concepts."""

from collections.abc import Sequence

from elements_gen import ElementsError
from elements_gen.tables.names import loose_name, plain_name

PREDICTED = "predicted_class"


def check_concept_names(source: str, names: Sequence[str]) -> None:
    """Refuse names that a table would read back as something other than a concept."""
    for name in names:
        if plain_name(name) in ("", "id") or loose_name(name) == loose_name(PREDICTED):
            raise ElementsError(f"{source}: a table cannot hold a concept called {name!r}. Rename it.")
