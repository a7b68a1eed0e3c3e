"""The words by which a labeller is asked for each concept."""

from pathlib import Path

from elements_gen import LabelSpace
from elements_gen.common.errors import SettingError, suggestion
from elements_gen.common.yaml_files import read_document
from elements_gen.tables.names import match_names


def prompts(vocabulary: LabelSpace, file: Path | None = None) -> dict[str, str]:
    """Choose the phrase for each concept.

    Args:
        vocabulary: The dataset's concepts.
        file: A YAML file of `concept: phrase`, which replaces the built-in phrases of the concepts that it names.

    Returns:
        Each concept's phrase, in the vocabulary's order.
    """
    phrases = vocabulary.every_phrase()
    if file:
        phrases |= _read_phrases(file, list(phrases))
    return {name: phrases[name] for name in vocabulary.concepts}


def _read_phrases(file: Path, concepts: list[str]) -> dict[str, str]:
    document = read_document(file)
    phrases = {}
    with document.explaining():
        for key, phrase in document.data.items():
            [place] = match_names([str(key)], concepts, "The dataset")
            if place is None:
                raise SettingError(f"is not a concept. {suggestion(str(key), concepts)}", str(key))
            if not isinstance(phrase, str) or not 0 < len(phrase.strip()) <= 200:
                raise SettingError("must be a phrase of at most 200 characters.", str(key))
            phrases[concepts[place]] = phrase.strip()
    return phrases
