"""`manifest.json`: what a dataset folder holds. It is written last, so a folder that has one is complete."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from ..common.errors import ElementsError
from ..common.files import WORK
from ..common.yaml_files import first_problem
from ..concepts.colors import COLORS
from ..concepts.vocabulary import GROUPS, Vocabulary
from ..rendering.rendering import RENDERER_VERSION
from ..scenario.scenario import Scenario
from .rows import Digests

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
    seal: str | None = None
    """A hash of all else, which shows any edit. Release 0.1.0 wrote none."""

    @classmethod
    def of(cls, scenario: Scenario, recipe: str, receipts: dict[str, Receipt]) -> "Manifest":
        splits = _splits(receipts)
        concepts = scenario.vocabulary.concepts
        manifest = cls(
            format=FORMAT,
            name=scenario.name,
            digest="",
            concepts=concepts,
            classes=scenario.vocabulary.classes,
            multilabel_classes=[multilabel_class.name for multilabel_class in scenario.multilabel],
            renderer_version=RENDERER_VERSION,
            error_rates={name: _error_rates(name, splits["task"], receipts, len(concepts)) for name in scenario.labels},
            splits=splits,
            scenario=scenario.resolved(),
            recipe=recipe,
            files=receipts,
        )
        manifest.digest = manifest.derived_digest()
        manifest.seal = manifest.derived_seal()
        return manifest

    def text(self) -> str:
        return self.model_dump_json(indent=1, exclude_unset=True) + "\n"

    def derived_seal(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(exclude={"seal"}, exclude_unset=True)).encode()).hexdigest()

    def is_consistent(self) -> bool:
        """Whether the seal holds, and every field that follows from others agrees with them."""
        planned_rows = {name: self.settings(name)["splits"] for name in ("task", *self.scenario["domains"])}
        rows = {name: {key: split.rows for key, split in splits.items()} for name, splits in self.splits.items()}
        error_rates = {
            name: _error_rates(name, self.splits["task"], self.files, len(self.concepts))
            for name in self.scenario["labels"]
        }
        return (
            (self.seal == self.derived_seal() if self.seal else self.renderer_version == 1)
            and self.format == FORMAT
            and self.name == self.scenario["name"]
            and self.digest == self.derived_digest()
            and (self.concepts, self.classes) == (self.vocabulary.concepts, self.vocabulary.classes)
            and self.error_rates == error_rates
            and rows == planned_rows
            and self.splits == _splits(self.files)
        )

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

    def stands_on_photos(self, domain: str) -> bool:
        settings = self.settings(domain)
        looks = [settings, *(tie["look"] for tie in settings["ties"])]
        return any(look.get("background", {}).get("photos") for look in looks)

    @property
    def has_photos(self) -> bool:
        return any(map(self.stands_on_photos, self.splits))


def recipe_hash(renderer_version: int, shard_rows: int, scenario_json: str, photos: list[list[str]]) -> str:
    """A manifest's `recipe`. `photos` has the fingerprints of each domain's photos."""
    ingredients = f"[{FORMAT}, {renderer_version}, {shard_rows}, {scenario_json}, {json.dumps(photos)}]"
    return hashlib.sha256(ingredients.encode()).hexdigest()[:32]


def _splits(receipts: dict[str, Receipt]) -> dict[str, dict[str, Split]]:
    """The splits of each domain, with their shards in the order of their rows."""
    paths: dict[str, dict[str, list[str]]] = {}
    for path in receipts:
        domain, _, file = path.partition("/")
        paths.setdefault(domain, {}).setdefault(file.partition("-")[0], []).append(path)
    return {
        domain: {name: Split.of({path: receipts[path] for path in sorted(files)}) for name, files in splits.items()}
        for domain, splits in paths.items()
    }


def _error_rates(
    label_set: str, task: dict[str, Split], receipts: dict[str, Receipt], concept_count: int
) -> dict[str, float]:
    def rate(paths: list[str]) -> float:
        wrong = sum(receipts[path].wrong_labels[label_set] for path in paths)
        return wrong / (sum(receipts[path].rows for path in paths) * concept_count)

    every_path = [path for split in task.values() for path in split.files]
    return {name: rate(split.files) for name, split in task.items()} | {"all": rate(every_path)}


def edited(folder: Path) -> ElementsError:
    return ElementsError(f"{folder / MANIFEST} is damaged or was edited. Generate or download the folder again.")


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
        consistent = manifest.is_consistent()
    except ValidationError as error:
        raise ElementsError(f"{path} is damaged: {first_problem(error)} Or generate the folder again.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, IndexError, ZeroDivisionError):
        consistent = False
    if not consistent:
        raise edited(folder)
    return manifest
