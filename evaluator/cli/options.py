"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from elements_gen import ElementsError

from ..backbones import DEFAULT_BACKBONE as DEFAULT_BACKBONE

Scenario = Annotated[str, Argument(help="A scenario file, or a built-in name (see `elements scenarios`).")]
Out = Annotated[Path, Option(help="The folder to write: new, empty, or one that this command wrote before.")]
Data = Annotated[str, Option(help="A dataset folder, or a Hub dataset as OWNER/NAME or OWNER/NAME@REVISION.")]
On = Annotated[str, Option(help="The domain whose test split is scored.")]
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


def group(description: str) -> typer.Typer:
    """Start a group of commands.

    Args:
        description: Its line in the help.

    Returns:
        The empty group.
    """
    return typer.Typer(help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def backbone_from(option: str | None) -> Any:
    """Read `--backbone`.

    Args:
        option: A backbone's name, or a YAML file of its keys. The file's `weights` are relative to the file.

    Returns:
        The file's `BackboneSpec`, or else `option` as it is.
    """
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
    """Read an option that is given once for each NAME=VALUE.

    Args:
        options: What was given each time. A name may itself hold an equals sign.
        flag: The option, for errors.

    Returns:
        The values by name.
    """
    values = {}
    for option in options or ():
        if "=" not in option:
            raise ElementsError(f"{flag} takes NAME=VALUE.")
        name, _, value = option.rpartition("=")
        values[name.strip()] = value.strip()
    return values
