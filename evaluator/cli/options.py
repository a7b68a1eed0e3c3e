"""Arguments that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from elements_gen import ElementsError

from ..backbones import DEFAULT_BACKBONE as DEFAULT_BACKBONE

Scenario = Annotated[str, Argument(help="A scenario file, or a built-in name (see `elements scenarios`).")]
Out = Annotated[Path, Option(help="The folder to write: new, empty, or one that this command wrote before.")]
Data = Annotated[str, Option(help="A dataset folder, or a Hub dataset as OWNER/NAME or OWNER/NAME@REVISION.")]
On = Annotated[str, Option(help="The domain that is scored.")]
Split = Annotated[str, Option(help="Its split. Tune on validation, and keep the test for the result.")]
Only = Annotated[list[str] | None, Option(help="Work out these metrics alone, with no verdict: KEY or KEY,KEY.")]
MethodOptions = Annotated[list[str] | None, Option(help="NAME=VALUE for the method. Repeat it for each.")]
Search = Annotated[list[str] | None, Option(help="NAME=VALUE,VALUE: the best of these on rows other than the test's.")]
Secret = Annotated[Path | None, Option(help="For maintainers: the file that holds the secret seed.")]
Seed = Annotated[int | None, Option(help="Draw with this seed in place of the scenario's.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Precision = Annotated[str, Option(help="Of the backbone: fp32, bf16 or fp16. Reports record it.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of tables.")]
Scheduler = Annotated[str | None, Option(help="A Dask scheduler's address. Its workers must share the folder.")]
_BACKBONE = (
    "A timm name, torchvision/NAME, transformers:NAME, open_clip:NAME, pytorchcv:NAME, cnn, synthetic, "
    "or a YAML file with a backbone's keys."
)
Backbone = Annotated[str, Option(help=_BACKBONE)]
OptionalBackbone = Annotated[str | None, Option(help=_BACKBONE)]
TrainedOn = Annotated[str | None, Option(help="The domain that the model was fitted on, or none.")]
Labels = Annotated[str | None, Option(help="The label set trained with, if not the true labels.")]
Name = Annotated[str | None, Option(help="A name for reports.")]

Blank = Annotated[str | None, Option(help="What an empty cell of a concept means: absent or unknown.")]
Separators = Annotated[
    list[str] | None,
    Option("--separator", metavar="COLUMN=SIGN", help="What parts several labels in a cell, or none, if in doubt."),
]


def group(description: str) -> typer.Typer:
    return typer.Typer(help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def backbone_from(option: str | None) -> Any:
    """`--backbone` as it is; or if it names a YAML file, the file's spec, whose `weights` are relative to the file."""
    if option is None or not option.lower().endswith((".yaml", ".yml")):
        return option
    from elements_gen.common.yaml_files import read_document

    from ..backbones.spec import BackboneSpec

    document = read_document(Path(option))
    with document.explaining():
        spec = BackboneSpec.model_validate(document.data)
    if not spec.weights:
        return spec
    return spec.model_copy(update={"weights": Path(option).parent / spec.weights})


def pairs(options: list[str] | None, flag: str) -> dict[str, str]:
    """The values by name of a `flag` that is given once for each NAME=VALUE. A name may hold an equals sign."""
    values = {}
    for option in options or ():
        if "=" not in option:
            raise ElementsError(f"{flag} takes NAME=VALUE.")
        name, _, value = option.rpartition("=")
        values[name.strip()] = value.strip()
    return values


def _value(text: str) -> Any:
    """A number, a list or the like if it is JSON, and otherwise the text."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text.strip()


def method_options(options: list[str] | None) -> dict[str, Any]:
    return {name: _value(text) for name, text in pairs(options, "--option").items()}


def candidates(searches: list[str] | None) -> dict[str, list[Any]]:
    """From NAME=VALUE,VALUE, or NAME=[VALUE, VALUE] in JSON."""
    texts = pairs(searches, "--search")
    if len(texts) < len(searches or ()):
        raise ElementsError("--search names an option twice. Give its candidates at once: NAME=VALUE,VALUE.")
    return {
        name: whole if isinstance(whole := _value(text), list) else [_value(part) for part in text.split(",") if part]
        for name, text in texts.items()
    }


def metric_keys(only: list[str] | None) -> list[str] | None:
    return [key.strip() for text in only for key in text.split(",")] if only else None
