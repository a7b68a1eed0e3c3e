"""The words by which a labeller is asked for a concept of one's own."""

from typing import Annotated

from pydantic import Field

Phrase = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


def in_words(name: str) -> str:
    return name.replace("_", " ")


def with_article(name: str) -> str:
    return f"{'an' if name[0] in 'aeiou' else 'a'} {in_words(name)}"
