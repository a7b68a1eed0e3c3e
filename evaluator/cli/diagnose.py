"""`elements diagnose`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import evaluator
from elements_gen import ElementsError

from .formats import Format, FormatOption, chosen_format, show_report
from .ingest import PixelRange
from .options import DEFAULT_BACKBONE, Backbone, Blank, Device, Json, Separators, backbone_from, group

if TYPE_CHECKING:
    from ..diagnose.sources import Reader

app = group("The shift and label diagnostics on your own images or activations.")

_SOURCE = "an image folder, a Hugging Face dataset (SOURCE#CONFIG/SPLIT), or a .npy, .npz, .pt or .safetensors file"
Size = Annotated[int, Option(min=16, max=2048, help="Images are resized to this side.")]
Seed = Annotated[int, Option(min=0, max=2**32, help="Of the random splits or permutations.")]
IdColumns = Annotated[
    list[str] | None,
    Option("--id-column", help="The column that names the images. Repeat it if the files call it differently."),
]
IgnoredColumns = Annotated[
    list[str] | None, Option("--ignore-column", help="A column that is neither ids nor a concept. Repeat it for each.")
]
FirstRow = Annotated[int | None, Option(min=0, max=1, help="Whether ids count the rows from 0 or from 1, if in doubt.")]


def _reader(backbone: str, size: int, device: str, pixel_range: str | None) -> "Reader":
    from ..diagnose.sources import Reader
    from ..runtime.devices import choose_device

    return Reader(backbone_from(backbone), size, choose_device(device), pixel_range)


def _print(report: "evaluator.Report", reader: "Reader", notes: list[str], form: Format) -> None:
    report = report.model_copy(
        update={"provenance": {**report.provenance, **reader.provenance()}, "notes": notes + report.notes}
    )
    show_report(report, form)


@app.command()
def shift(
    aux: Annotated[list[str], Option(help=f"The auxiliary data: {_SOURCE}. Repeat it to rank several.")],
    task: Annotated[str, Option(help="The task's data, likewise. It needs no labels.")],
    aux_labels: Annotated[
        list[Path] | None,
        Option(help="One for each --aux: a table, or a folder of CONCEPT/positive and CONCEPT/negative."),
    ] = None,
    id_columns: IdColumns = None,
    ignored: IgnoredColumns = None,
    first_row: FirstRow = None,
    blank: Blank = None,
    separators: Separators = None,
    backbone: Backbone = DEFAULT_BACKBONE,
    size: Size = 224,
    pixel_range: PixelRange = None,
    seed: Seed = 0,
    form: FormatOption = Format.TABLE,
    as_json: Json = False,
    device: Device = "auto",
) -> None:
    """How far does auxiliary data lie from the task's, and which of several sets serves best?"""
    import numpy as np

    from elements_gen.tables.label_lists import parse_separators

    from ..diagnose.joining import joined, name_rows
    from ..diagnose.label_tables import ColumnChoices, every_concept, read_labels

    form = chosen_format(form, as_json)
    if (aux_labels and len(aux_labels) != len(aux)) or len(set(aux)) < len(aux):
        raise ElementsError("Give each --aux once, and either no --aux-labels or one for each, in the same order.")
    reader, notes = _reader(backbone, size, device, pixel_range), []
    sets: dict[str, Any] = {}
    labels = {}
    concepts: dict[str, list[str]] = {}
    choices = ColumnChoices(id_columns or (), ignored or (), first_row, blank, parse_separators(separators or ()))
    for number, name in enumerate(aux):
        path = aux_labels[number] if aux_labels else None
        table = read_labels(path, choices) if path and not path.is_dir() else None
        if table:
            known = dict.fromkeys(concept for names in concepts.values() for concept in names)
            concepts[name] = every_concept(table, list(known))
        source = reader.read(name, None if table else path)
        sets[name] = source.activations
        if table:
            notes += table.notes + name_rows(source, [table], choices)
            labels[name] = joined(table, source, concepts[name])
        elif source.labels:
            labels[name], concepts[name] = np.stack(list(source.labels.values()), axis=1), list(source.labels)
    choices.check_all_found()
    target = reader.read(task).activations
    if len(aux) > 1:
        report = evaluator.rank_auxiliary_sets(sets, target, labels, concepts, seed=seed, device=device)
    else:
        report = evaluator.diagnose_shift(
            sets[aux[0]], target, labels.get(aux[0]), concepts.get(aux[0]), seed=seed, device=device
        )
    _print(report, reader, notes, form)


@app.command()
def labels(
    activations: Annotated[str, Option("--activations", "--images", help=f"The rows: {_SOURCE}.")],
    true: Annotated[Path, Option(help="A table of checked labels. It may cover a subset.")],
    surrogate: Annotated[Path, Option(help="A table of the labels in question.")],
    id_columns: IdColumns = None,
    ignored: IgnoredColumns = None,
    first_row: FirstRow = None,
    blank: Blank = None,
    separators: Separators = None,
    backbone: Backbone = DEFAULT_BACKBONE,
    size: Size = 224,
    pixel_range: PixelRange = None,
    permutations: Annotated[int, Option(help="For the p-value.")] = 199,
    seed: Seed = 0,
    form: FormatOption = Format.TABLE,
    as_json: Json = False,
    device: Device = "auto",
) -> None:
    """Are a labeller's errors random, or systematic?"""
    from elements_gen.tables.label_lists import parse_separators

    from ..diagnose.joining import joined, name_rows
    from ..diagnose.label_tables import ColumnChoices, read_labels, shared_concepts

    form = chosen_format(form, as_json)
    choices = ColumnChoices(id_columns or (), ignored or (), first_row, blank, parse_separators(separators or ()))
    tables = [read_labels(true, choices), read_labels(surrogate, choices)]
    concepts, notes = shared_concepts(*tables)
    reader = _reader(backbone, size, device, pixel_range)
    source = reader.read(activations)
    notes += tables[0].notes + tables[1].notes + name_rows(source, tables, choices)
    choices.check_all_found()
    checked, given = (joined(table, source, concepts) for table in tables)
    ids = [names[0] for names in source.ids] if source.ids else None
    report = evaluator.diagnose_labels(
        source.activations, checked, given, concepts, ids=ids, permutations=permutations, seed=seed, device=device
    )
    _print(report, reader, notes, form)
