"""The card that goes to the Hub: the folder's, joined with the metadata that the repository has already."""

import re
from dataclasses import dataclass
from typing import Any

from ruamel.yaml.error import YAMLError

from ..common.errors import ElementsError
from .card import loading_keys, with_header
from .card_files import SPARE_CARD, card_is_edited, our_card
from .card_yaml import read_header
from .manifest import CARD
from .reader import Dataset

_HEADER = re.compile(r"\s*---\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_LOADING_KEYS = ("configs", "dataset_info")


@dataclass(frozen=True)
class Card:
    header: dict[str, Any]
    page: str

    @classmethod
    def parse(cls, text: str, where: str) -> "Card":
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        match = _HEADER.match(text)
        if not match:
            return cls({}, text)
        try:
            header = read_header(match[1] or "") or {}
        except YAMLError:
            header = None
        if not isinstance(header, dict):
            raise ElementsError(f"The header of {where} is not a YAML mapping. Mend it.")
        return cls(header, text[match.end() :])

    @property
    def metadata(self) -> dict[str, Any]:
        """What the header says of the repository, such as its licence, and not of its files."""
        return {key: value for key, value in self.header.items() if key not in _LOADING_KEYS}

    @property
    def is_only_metadata(self) -> bool:
        return not self.page.strip() and self.header == self.metadata


def card_to_publish(dataset: Dataset, repo_id: str) -> Card:
    """Our card with the repository's name in it; or the user's edited one, with configs that fit the shards."""
    path, manifest = dataset.path / CARD, dataset.manifest
    schemas = {domain: dataset.schema(domain) for domain in dataset.domains}
    if not card_is_edited(dataset.path, manifest):
        return Card.parse(our_card(manifest, schemas, repo_id), str(path))
    try:
        edited = Card.parse(path.read_text(encoding="utf-8"), str(path))
    except UnicodeDecodeError:
        raise ElementsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    stated = re.search(r"Digest of all pixels and labels: `(\w+)`", edited.page)
    if stated and stated[1] != manifest.digest:
        raise ElementsError(
            f"{path} was edited, and describes an earlier dataset in this folder. "
            f"Copy your edits into {SPARE_CARD}, and rename that to {CARD}."
        )
    return Card(edited.header | loading_keys(manifest, schemas), edited.page)


def finished_text(card: Card, remote_card: Card) -> str:
    """Our card, keeping the keys that only the repository's has."""
    kept = {key: value for key, value in remote_card.metadata.items() if key not in card.header}
    return with_header(card.header | kept, card.page)


def unfinished_text(remote_card: Card) -> str:
    """A card whose only config names a file that is not there, so that `load_dataset` fails and does not guess."""
    configs = [{"config_name": "task", "data_files": "the-upload-is-unfinished.parquet"}]
    page = "\nAn upload is under way or was cut off. Use an earlier tag, or run `elements publish` again.\n"
    return with_header(remote_card.metadata | {"configs": configs}, page)
