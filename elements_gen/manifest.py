"""`manifest.json`: what a dataset folder holds. It is written last, so a folder that has one is complete."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from .colors import COLORS
from .documents import first_problem
from .errors import ElementsError
from .files import WORK
from .rendering import RENDERER_VERSION
from .rows import Digests
from .scenario import Scenario
from .vocabulary import GROUPS, Vocabulary

FORMAT = 1
MANIFEST, CARD, CONTACT_SHEET = "manifest.json", "README.md", "preview.png"

ShardPath = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*/[a-z0-9_]+-\d{5,}-of-\d{5,}\.parquet$")]
Sum = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class Receipt(BaseModel):
    """One finished shard."""

    sha256: str
    bytes: int
    rows: int
    pixels: Sum
    content: Sum
    wrong_labels: dict[str, int]

    @property
    def digests(self) -> Digests:
        return Digests(int(self.pixels, 16), int(self.content, 16))


class Split(BaseModel):
    rows: int
    pixel_digest: Sum
    content_digest: Sum
    files: list[ShardPath]

    @classmethod
    def of(cls, receipts: dict[str, Receipt]) -> "Split":
        total = sum((receipt.digests for receipt in receipts.values()), Digests())
        return cls(
            rows=sum(receipt.rows for receipt in receipts.values()),
            pixel_digest=f"{total.pixels:032x}",
            content_digest=f"{total.content:032x}",
            files=list(receipts),
        )


class Manifest(BaseModel):
    format: int
    name: str
    digest: str
    concepts: list[str]
    classes: list[str]
    multilabel_classes: list[str]
    renderer_version: int
    error_rates: dict[str, dict[str, float]]
    """For each label set, the share of wrong labels in each split of the task, and in `all`."""
    splits: dict[str, dict[str, Split]]
    scenario: dict[str, Any]
    recipe: str
    """A hash of everything that decides the files, by which a rerun knows its own shards."""
    files: dict[ShardPath, Receipt]

    @classmethod
    def of(cls, scenario: Scenario, recipe: str, receipts: dict[str, Receipt]) -> "Manifest":
        grouped: dict[str, dict[str, dict[str, Receipt]]] = {}
        for path, receipt in receipts.items():
            domain, _, file = path.partition("/")
            grouped.setdefault(domain, {}).setdefault(file.partition("-")[0], {})[path] = receipt
        task = grouped["task"] | {"all": {p: one for files in grouped["task"].values() for p, one in files.items()}}
        concepts = scenario.vocabulary.concepts
        manifest = cls(
            format=FORMAT,
            name=scenario.name,
            digest="",
            concepts=concepts,
            classes=scenario.vocabulary.classes,
            multilabel_classes=[one.name for one in scenario.multilabel],
            renderer_version=RENDERER_VERSION,
            error_rates={
                name: {
                    split: sum(one.wrong_labels[name] for one in files.values())
                    / (sum(one.rows for one in files.values()) * len(concepts))
                    for split, files in task.items()
                }
                for name in scenario.labels
            },
            splits={name: {split: Split.of(files) for split, files in one.items()} for name, one in grouped.items()},
            scenario=scenario.resolved(),
            recipe=recipe,
            files=receipts,
        )
        return manifest.model_copy(update={"digest": manifest.derived_digest()})

    def derived_digest(self) -> str:
        contents = {
            f"{name}/{split}": one.content_digest for name, d in self.splits.items() for split, one in d.items()
        }
        named = [self.concepts, self.classes, self.multilabel_classes, sorted(self.error_rates), contents]
        return hashlib.sha256(json.dumps(named, sort_keys=True).encode()).hexdigest()

    @property
    def vocabulary(self) -> Vocabulary:
        groups = tuple(tuple(self.scenario["concepts"][group]) for group in GROUPS)
        return Vocabulary(groups, tuple((COLORS | self.scenario["palette"])[name] for name in groups[1]))

    def settings(self, domain: str) -> dict[str, Any]:
        return self.scenario["task"] if domain == "task" else self.scenario["domains"][domain]


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        if (folder / WORK / "dataset").exists():
            raise ElementsError(
                f"{folder} is incomplete: its run was cut off. Run `elements generate` again to finish."
            )
        inner = f" Did you mean {folder / 'data'}?" if (folder / "data" / MANIFEST).is_file() else ""
        raise ElementsError(f"{folder} is not a dataset folder: it has no {MANIFEST}.{inner}")
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise ElementsError(f"{path} has format {data['format']}, which is newer than this release. Upgrade.")
        manifest = Manifest.model_validate(data)
        consistent = manifest.digest == manifest.derived_digest() and manifest.vocabulary.concepts == manifest.concepts
        for splits in manifest.splits.values():
            consistent &= all(one == Split.of({p: manifest.files[p] for p in one.files}) for one in splits.values())
    except ValidationError as error:
        raise ElementsError(f"{path} is damaged: {first_problem(error)} Or generate the folder again.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        consistent = False
    if not consistent:
        raise ElementsError(f"{path} is damaged or was edited. Generate or download the folder again.")
    return manifest
