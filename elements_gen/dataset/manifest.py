"""`manifest.json`: what a dataset folder holds. It is written last, so a folder that has one is complete."""

import hashlib
import json
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from ..settings.domains import NAME_PATTERN
from .digests import Digests
from .row_ids import Part

FORMAT = 2
"""The newest that this release reads. A folder states the oldest that holds it, so that more releases open it."""
MANIFEST, CARD, CONTACT_SHEET = "manifest.json", "README.md", "preview.png"
PREPARED = "prepared"
"""Within the hidden folder: the images that an unfinished `ingest` has read."""

ShardPath = Annotated[str, Field(pattern=rf"^{NAME_PATTERN}/[a-z0-9_]+-\d{{5,}}-of-\d{{5,}}\.parquet$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class ShardRecord(BaseModel):
    """One finished shard."""

    sha256: str
    bytes: int
    rows: int
    pixels: Digest
    content: Digest
    wrong_labels: dict[str, int]
    unknown_labels: dict[str, int] = Field(default_factory=dict)
    """For each label set, the cells in which it or the truth is unknown. Stored only where there are any."""

    @property
    def digests(self) -> Digests:
        return Digests(int(self.pixels, 16), int(self.content, 16))


class Split(BaseModel):
    rows: int
    pixel_digest: Digest
    content_digest: Digest
    files: list[ShardPath]

    @classmethod
    def of(cls, records: dict[str, ShardRecord]) -> "Split":
        total = sum((record.digests for record in records.values()), Digests())
        return cls(
            rows=sum(record.rows for record in records.values()),
            pixel_digest=f"{total.pixels:032x}",
            content_digest=f"{total.content:032x}",
            files=list(records),
        )


class Manifest(BaseModel):
    """What every dataset folder states, wherever its rows came from."""

    model_config = ConfigDict(extra="allow")  # so that an added key breaks the seal

    command: ClassVar[str] = "generate"
    """The command that writes such a folder, for messages."""

    format: int
    name: str
    digest: str
    concepts: list[str]
    classes: list[str]
    multilabel_classes: list[str]
    error_rates: dict[str, dict[str, float]]
    """For each label set, the share of wrong labels in each split of the task, and in `all`."""
    splits: dict[str, dict[str, Split]]
    recipe: str
    """A hash of everything that decides the files, by which a rerun knows its own shards."""
    files: dict[ShardPath, ShardRecord]
    seal: str | None = None
    """A hash of all else, which shows any edit. Release 0.1.0 wrote none."""

    @classmethod
    def sealed(cls, files: dict[str, ShardRecord], label_sets: Iterable[str], **fields: Any) -> Self:
        """A new manifest. Its splits, error rates, digest and seal follow from `files` and the other `fields`."""
        manifest = cls(files=files, splits=_splits_of(files), error_rates={}, digest="", **fields)
        manifest.error_rates = {name: manifest._error_rates_of(name) for name in label_sets}
        manifest.digest = manifest.derived_digest()
        manifest.seal = manifest.derived_seal()
        return manifest

    def text(self) -> str:
        return self.model_dump_json(indent=1, exclude_unset=True) + "\n"

    def derived_seal(self) -> str:
        sealed = self.model_dump(exclude={"seal"}, exclude_unset=True)
        return hashlib.sha256(json.dumps(sealed).encode()).hexdigest()

    def is_consistent(self) -> bool:
        """Whether the seal holds, and every field that follows from others agrees with them."""
        rates = {name: self._error_rates_of(name) for name in self.error_rates}
        return (
            self._seal_holds()
            and 1 <= self.format <= FORMAT
            and self.digest == self.derived_digest()
            and self.error_rates == rates
            and self.splits == _splits_of(self.files)
        )

    def _error_rates_of(self, label_set: str) -> dict[str, float]:
        def rate(paths: list[str]) -> float:
            records = [self.files[path] for path in paths]
            wrong = sum(record.wrong_labels[label_set] for record in records)
            unknown = sum(record.unknown_labels.get(label_set, 0) for record in records)
            return wrong / max(1, sum(record.rows for record in records) * len(self.concepts) - unknown)

        task = self.splits["task"]
        every_path = [path for split in task.values() for path in split.files]
        return {name: rate(split.files) for name, split in task.items()} | {"all": rate(every_path)}

    def _seal_holds(self) -> bool:
        return self.seal == self.derived_seal()

    @property
    def image_size(self) -> int:
        """The side at which backbones read the images."""
        raise NotImplementedError

    @property
    def has_images(self) -> bool:
        return True

    def derived_digest(self) -> str:
        contents = {str(part): split.content_digest for part, split in self.parts.items()}
        named = [self.concepts, self.classes, self.multilabel_classes, sorted(self.error_rates), contents]
        return hashlib.sha256(json.dumps(named, sort_keys=True).encode()).hexdigest()

    @property
    def parts(self) -> dict[Part, Split]:
        """Every split of every domain."""
        return {Part(domain, name): split for domain, splits in self.splits.items() for name, split in splits.items()}

    def first_shard(self, domain: str) -> str:
        first_split = next(iter(self.splits[domain].values()))
        return first_split.files[0]


def _splits_of(records: dict[str, ShardRecord]) -> dict[str, dict[str, Split]]:
    """The splits of each domain, with their shards in the order of their rows."""
    paths: dict[str, dict[str, list[str]]] = {}
    for path in records:
        domain, _, file = path.partition("/")
        split = file.partition("-")[0]
        paths.setdefault(domain, {}).setdefault(split, []).append(path)
    return {
        domain: {name: Split.of({path: records[path] for path in sorted(files)}) for name, files in splits.items()}
        for domain, splits in paths.items()
    }
