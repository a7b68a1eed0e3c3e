"""A submission in memory, and its folder. Nothing in one is ever executed."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elements_gen import Document, ElementsError, claimed, read_document, write_text, yaml_text

from ..backbones.spec import BackboneSpec
from .projection import Projection, read_projection
from .schema import FILE, Description, SubmissionFile, inside
from .table_files import read_table
from .tables import Table

if TYPE_CHECKING:
    from .models import LiveModel


def describe(**fields: Any) -> Description:
    with Document("submission", {}, {}).explaining():
        return Description.model_validate({key: value for key, value in fields.items() if value is not None})


@dataclass(frozen=True)
class Submission:
    about: Description
    scorer: Projection | Table
    own_labels: Table | None = None
    """The labels that it was trained with, if they are no label set of the dataset."""
    live: "LiveModel | None" = None
    """The user's model behind a table of scores, for as long as it is in memory."""

    def changed(self, **fields: Any) -> "Submission":
        """With another name, method, `trained_on` and so on."""
        return replace(self, about=describe(**dict(self.about) | fields))

    def with_columns_swapped(self, one: str, other: str) -> "Submission":
        """With a planted fault: each of the two concepts gets the other's scores."""
        scorer = self.scorer
        if isinstance(scorer, Table):
            return replace(self, scorer=scorer.with_columns_swapped(one, other), live=None)
        if not {one, other} <= set(scorer.concepts or ()):
            raise ElementsError(f"{self.about.name} does not score both {one} and {other}.")
        names = [{one: other, other: one}.get(name, name) for name in scorer.concepts or ()]
        return replace(self, scorer=replace(scorer, concepts=names))

    def save(self, folder: str | Path) -> Path:
        """Write the folder, which must be new, empty or a submission that we wrote."""
        folder, scorer = Path(folder), self.scorer
        fields = self.about.model_dump(mode="json", exclude_none=True)
        with claimed(folder, "submission"):
            (folder / FILE).unlink(missing_ok=True)
            if self.about.backbone:
                fields["backbone"] = _save_backbone(self.about.backbone, folder)
            if isinstance(scorer, Table):
                fields["scores"] = "scores.parquet"
                scorer.write(folder / fields["scores"])
            else:
                fields |= {"projection": "projection.safetensors", "concepts": scorer.concepts}
                fields |= {"between_layers": scorer.hidden and scorer.between_layers, "classes": scorer.classes}
                scorer.write(folder / fields["projection"])
            if self.own_labels:
                fields["labels_file"] = "labels.parquet"
                self.own_labels.write(folder / fields["labels_file"])
            fields = {key: value for key, value in fields.items() if value not in (None, (), {})}
            write_text(folder / FILE, yaml_text(fields))
        return folder


def remove_submission(folder: Path) -> None:
    """Delete what `save` wrote there, and the folder too unless someone has added to it."""
    if (folder / ".elements" / "submission").exists():
        for pattern in (FILE, "projection.safetensors", "scores.parquet", "labels.parquet", "backbone.*"):
            for path in folder.glob(pattern):
                path.unlink()
        if [path.name for path in folder.iterdir()] == [".elements"]:
            shutil.rmtree(folder)


def _save_backbone(spec: BackboneSpec, folder: Path) -> dict[str, Any]:
    """Local weights are copied in, so that the folder is whole wherever it goes."""
    record = spec.record()
    if spec.weights:
        record["weights"] = "backbone" + spec.weights.suffix
        if spec.weights.resolve() != (folder / record["weights"]).resolve():
            shutil.copyfile(spec.weights, folder / record["weights"])
    if spec.source == "transformers" and Path(spec.name).is_dir():
        record["name"] = "./backbone"
        if Path(spec.name).resolve() != (folder / "backbone").resolve():
            (folder / "backbone").mkdir(exist_ok=True)
            for path in (*Path(spec.name).glob("*.json"), *Path(spec.name).glob("*.safetensors")):
                shutil.copyfile(path, folder / "backbone" / path.name)
    return record


def _anchored(spec: BackboneSpec | None, folder: Path) -> BackboneSpec | None:
    if spec and spec.weights:
        spec = spec.model_copy(update={"weights": inside(folder, spec.weights)})
    if spec and (spec.name.startswith((".", "~")) or ".." in spec.name or Path(spec.name).is_absolute()):
        spec = spec.model_copy(update={"name": str(inside(folder, spec.name).resolve())})
    return spec


def read_submission(path: str | Path) -> Submission:
    """From a folder, or from its `submission.yaml`."""
    path = Path(path)
    path = inside(path, FILE) if path.is_dir() else path
    if not path.is_file() and (path.parent / "seed-0").is_dir():
        raise ElementsError(f"{path.parent} holds several seeds. Name one, such as {path.parent / 'seed-0'}.")
    if not path.is_file():
        raise ElementsError(f"{path} does not exist. `elements template` writes a submission folder to fill in.")
    document, folder = read_document(path), path.parent
    with document.explaining():
        file = SubmissionFile.model_validate(document.data)
    about = describe(
        **{key: getattr(file, key) for key in Description.model_fields} | {"backbone": _anchored(file.backbone, folder)}
    )
    scorer: Projection | Table
    if file.projection and file.concepts:
        located = inside(folder, file.projection)
        scorer = read_projection(located, file.concepts, file.scale, file.between_layers, file.classes)
    else:
        scorer = read_table(inside(folder, file.scores or ""))
    return Submission(
        about, scorer, read_table(inside(folder, file.labels_file)).as_labels() if file.labels_file else None
    )
