"""A submission in memory, and its folder. Nothing in one is ever executed."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elements_gen import Document, ElementsError, checksum, read_document, write_text, yaml_text

from ..backbones.spec import BackboneSpec
from ..backbones.weights import model_files
from .folders import LABELS, PROJECTION, SCORES, staging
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

    @property
    def numbers_its_classes(self) -> bool:
        """Whether its class predictions are bare numbers, which say nothing of the classes that they count."""
        predicted = self.scorer.predicted if isinstance(self.scorer, Table) else None
        return bool(predicted) and all(re.fullmatch(r"[\d.,]+", name) for name in set(predicted or ()))

    def save(self, folder: str | Path) -> Path:
        """Write the submission's folder.

        Args:
            folder: New, empty, or a submission that we wrote. Files that you added or edited there are never touched.

        Returns:
            The folder.
        """
        folder, scorer = Path(folder), self.scorer
        fields = self.about.model_dump(mode="json", exclude_none=True)
        with staging(folder) as staged:
            if self.about.backbone:
                fields["backbone"] = _save_backbone(self.about.backbone, staged)
            if isinstance(scorer, Table):
                fields["scores"] = SCORES
                scorer.write(staged / SCORES)
            else:
                fields |= {"projection": PROJECTION, "concepts": scorer.concepts}
                fields |= {"between_layers": scorer.hidden and scorer.between_layers, "classes": scorer.classes}
                scorer.write(staged / PROJECTION)
            if self.own_labels:
                fields["labels_file"] = LABELS
                self.own_labels.write(staged / LABELS)
            fields = {key: value for key, value in fields.items() if value not in (None, (), {})}
            write_text(staged / FILE, yaml_text(fields, limited=False))
            _require_readable(staged / FILE)
        return folder


def _require_readable(path: Path) -> None:
    """Names that are empty, or too long or too many for the file, are refused before they replace anything."""
    try:
        _read_file(path)
    except ElementsError as error:
        problem = str(error).replace(str(path), FILE)
        raise ElementsError(f"The submission cannot be saved, since it could not be read again: {problem}") from None


def _save_backbone(spec: BackboneSpec, folder: Path) -> dict[str, Any]:
    """Local weights are copied in, so that the folder is whole wherever it goes."""
    record = spec.record()
    if spec.weights:
        record["weights"] = "backbone" + spec.weights.suffix
        shutil.copyfile(spec.weights, folder / record["weights"])
        if spec.sha256 and checksum(folder / record["weights"]) != spec.sha256:
            raise ElementsError(f"{spec.weights} has changed since the fit. Fit again, or put the earlier file back.")
    if spec.source != "builtin" and Path(spec.name).is_dir() and (spec.revision or "config-").startswith("config-"):
        record["name"] = "./backbone"
        (folder / "backbone").mkdir()
        for path in model_files(Path(spec.name)):
            shutil.copyfile(path, folder / "backbone" / path.name)
    return record


def _read_file(path: Path) -> SubmissionFile:
    document = read_document(path)
    with document.explaining():
        return SubmissionFile.model_validate(document.data)


def _anchored(spec: BackboneSpec | None, folder: Path) -> BackboneSpec | None:
    if spec and spec.weights:
        spec = spec.model_copy(update={"weights": inside(folder, spec.weights)})
    if spec and (spec.name.startswith((".", "~")) or ".." in spec.name or Path(spec.name).is_absolute()):
        spec = spec.model_copy(update={"name": str(inside(folder, spec.name).resolve())})
    return spec


def read_submission(path: str | Path, *, id_column: str | None = None) -> Submission:
    """Open a stored submission.

    Args:
        path: Its folder, or its `submission.yaml`.
        id_column: The column of its table of scores that holds the ids, where that is in doubt.
    """
    path = Path(path)
    path = inside(path, FILE) if path.is_dir() else path
    if not path.is_file() and (path.parent / "seed-0").is_dir():
        raise ElementsError(f"{path.parent} holds several seeds. Name one, such as {path.parent / 'seed-0'}.")
    if not path.is_file():
        raise ElementsError(f"{path} does not exist. `elements template` writes a submission folder to fill in.")
    file, folder = _read_file(path), path.parent
    about = describe(
        **{key: getattr(file, key) for key in Description.model_fields} | {"backbone": _anchored(file.backbone, folder)}
    )
    scorer: Projection | Table
    if file.projection and file.concepts:
        located = inside(folder, file.projection)
        scorer = read_projection(located, file.concepts, file.scale, file.between_layers, file.classes)
    else:
        scorer = read_table(inside(folder, file.scores or ""), id_column=id_column)
    return Submission(
        about, scorer, read_table(inside(folder, file.labels_file)).as_labels() if file.labels_file else None
    )
