"""The words by which a labeller is asked for each concept."""

from pathlib import Path

from elements_gen import LabelSpace
from elements_gen.common.errors import SettingError, suggestion
from elements_gen.common.yaml_files import read_document
from elements_gen.tables.names import match_names


def prompts(label_space: LabelSpace, file: Path | None = None) -> dict[str, str]:
    """Each concept's phrase, in their order. A YAML `file` of `concept: phrase` replaces the built-in ones it names."""
    phrases = label_space.every_phrase()
    if file:
        phrases |= _read_phrases(file, list(phrases))
    return {name: phrases[name] for name in label_space.concepts}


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
