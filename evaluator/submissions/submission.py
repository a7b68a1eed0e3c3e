"""A submission in memory, and its folder. Nothing in one is ever executed."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from elements_gen import ElementsError
from elements_gen.common.files import checksum, write_text
from elements_gen.common.yaml_files import Document, read_document
from elements_gen.common.yaml_writing import yaml_text
from elements_gen.tables.names import match_names

from ..backbones.spec import BackboneSpec
from ..backbones.weights import model_files
from .folders import staging
from .kinds import READERS, validated_settings
from .model_outputs import unnamed_columns
from .schema import FILE, LABELS, Description, FileSettings, inside
from .scorer import Scorer
from .table_files import read_table
from .tables import Table


def describe(**fields: Any) -> Description:
    with Document("submission", {}, {}).explaining():
        return Description.model_validate({key: value for key, value in fields.items() if value is not None})


@dataclass(frozen=True)
class Submission:
    """A model, and what it says of itself.

    Args:
        about: Its name, scale, backbone and training.
        scorer: The model.
        own_labels: The labels that it was trained with, if they are no label set of the dataset.
    """

    about: Description
    scorer: Scorer
    own_labels: Table | None = None

    def changed(self, **fields: Any) -> "Submission":
        """A copy with other `fields` of `submission.yaml`, such as `name`, `method` or `trained_on`."""
        return replace(self, about=describe(**dict(self.about) | fields))

    def with_columns_swapped(self, first: str, second: str) -> "Submission":
        """A copy with a planted fault: each of the two concepts gets the other's scores."""
        names = list(self.scorer.concepts or ())
        [first_position] = match_names([first], names, self.scorer.source)
        [second_position] = match_names([second], names, self.scorer.source)
        if first_position is None or second_position is None:
            raise ElementsError(f"{self.about.name} does not score both {first} and {second}.")
        names[first_position], names[second_position] = names[second_position], names[first_position]
        run = self.about.run and self.about.run.copy()
        if run:
            run["edits"] = [*run.get("edits", []), f"{first} and {second} are swapped"]
        return replace(self.changed(run=run), scorer=self.scorer.renamed(names))

    def save(self, folder: str | Path) -> Path:
        """Write the submission's folder.

        Args:
            folder: New, empty, or a submission that we wrote. Files that you added or edited there are never touched.

        Returns:
            The folder.
        """
        folder = Path(folder)
        fields = self.about.model_dump(mode="json", exclude_none=True, exclude={"run"})
        with staging(folder) as staged:
            if self.about.backbone:
                fields["backbone"] = _save_backbone(self.about.backbone, staged)
            fields |= self.scorer.write(staged)
            if self.about.match and fields.get("concepts") == unnamed_columns(len(fields.get("concepts") or ())):
                del fields["concepts"]  # thousands of names that say nothing
            if self.own_labels:
                fields["labels_file"] = LABELS
                self.own_labels.write_parquet(staged / LABELS)
            fields["run"] = self.about.run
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


def _read_file(path: Path) -> tuple[FileSettings, str, Path]:
    document = read_document(path)
    with document.explaining():
        return validated_settings(document.data)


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

    Returns:
        The submission.
    """
    path = Path(path)
    path = inside(path, FILE) if path.is_dir() else path
    if not path.is_file() and (path.parent / "seed-0").is_dir():
        raise ElementsError(f"{path.parent} holds several seeds. Name one, such as {path.parent / 'seed-0'}.")
    if not path.is_file():
        raise ElementsError(f"{path} does not exist. `elements template` writes a submission folder to fill in.")
    (settings, kind, file), folder = _read_file(path), path.parent
    fields = {key: getattr(settings, key) for key in Description.model_fields}
    about = describe(**fields | {"backbone": _anchored(settings.backbone, folder)})
    if settings.head:
        settings = settings.model_copy(update={"head": inside(folder, settings.head)})
    scorer = READERS[kind](inside(folder, file), settings, id_column)
    if settings.labels_file is None:
        return Submission(about, scorer)
    return Submission(about, scorer, read_table(inside(folder, settings.labels_file)).as_labels())
