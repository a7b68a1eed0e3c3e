"""`submission.yaml`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from elements_gen import ElementsError
from elements_gen.common.errors import SettingError
from elements_gen.common.fields import Strict, Word
from elements_gen.tables.limits import MAX_COLUMNS

from ..backbones.spec import BackboneSpec
from ..reports.records import Run

FORMAT = 1
FILE = "submission.yaml"
PROJECTION, SCORES, LABELS = "projection.safetensors", "scores.parquet", "labels.parquet"
NETWORK, HEAD = "model.onnx", "head.onnx"

Text = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
Scale = Annotated[
    Literal["logit", "probability", "unscaled"], BeforeValidator(lambda value: str(value).strip().lower())
]
HeadInput = Literal["scores", "probabilities", "decisions"]


class Description(Strict):
    """What a submission says of itself, whichever form its scores take."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    format: int = Field(FORMAT, ge=1)
    name: Text
    method: Text | None = None
    seed: int | None = None
    backbone: BackboneSpec | None = None
    trained_on: Word | None = None
    labels: Word | None = None
    unlabelled: bool | None = None
    used_classes: bool | None = None
    """Its method was handed the classes of its training rows."""
    match: bool | None = None
    """Its columns have no names that count. Scoring pairs them with the concepts."""
    scale: Scale
    aliases: dict[Text, Text] = Field(default_factory=dict)
    run: Run | None = None

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("format"), int) and value["format"] > FORMAT:
            raise SettingError("is newer than this release can read. Upgrade.", "format")
        if isinstance(value, dict) and value.get("scale") is None:
            raise SettingError(
                "is required: logit, probability or unscaled. A guess could misread the scores.", "scale"
            )
        return value


class FileSettings(Description):
    """The keys of `submission.yaml`, except the one that names its kind."""

    labels_file: Path | None = None
    concepts: Annotated[list[Text], Field(min_length=1, max_length=MAX_COLUMNS)] | None = None
    between_layers: Literal["relu", "softmax"] = "relu"
    classes: list[Text] | None = None
    head: Path | None = None
    head_reads: HeadInput = "scores"
    top_k: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> "FileSettings":
        if self.labels and self.labels_file:
            raise SettingError("cannot stand beside `labels`. Keep one.", "labels_file")
        return self


def inside(folder: Path, relative: Path | str) -> Path:
    """The path within `folder`. One that leaves it, through a link or otherwise, is refused."""
    if Path(relative).is_absolute() or not (folder / relative).resolve().is_relative_to(folder.resolve()):
        raise ElementsError(f"{folder}: the path {relative} leaves the submission folder. Copy the file into it.")
    return folder / relative
