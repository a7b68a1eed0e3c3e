"""Commands that import and score models."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import evaluator
from elements_gen import ElementsError

from . import options
from .formats import Format, FormatOption, chosen_format, show_benchmark, show_comparison, show_report
from .options import (
    DEFAULT_BACKBONE,
    Backbone,
    Data,
    Device,
    Json,
    Labels,
    Name,
    On,
    OptionalBackbone,
    Out,
    Precision,
    TrainedOn,
)

Aliases = Annotated[list[str] | None, Option(help="THE MODEL'S NAME=THE DATASET'S. Repeat it for each.")]
Metrics = Annotated[
    list[str] | None, Option(help="A .py file or module of yours that declares metrics. Repeat it for each.")
]


def _declare(metrics: list[str] | None) -> None:
    from ..runtime.user_code import import_user_module

    for source in metrics or ():
        import_user_module(source)


def benchmark(
    out: Out,
    scenario: Annotated[str, Argument(help="A scenario file or built-in name, or a dataset folder.")] = "quick",
    backbone: Backbone = DEFAULT_BACKBONE,
    on: On = "task",
    seed: options.Seed = None,
    method: Annotated[
        list[str] | None, Option(help="Also fit this on the task: a built-in, or MODULE:FUNCTION. Repeat it for each.")
    ] = None,
    seeds: Annotated[int | None, Option(min=1, max=100, help="Fit each row this often, and show the means.")] = None,
    search: options.Search = None,
    metrics: Metrics = None,
    form: FormatOption = Format.TABLE,
    scheduler: options.Scheduler = None,
    device: Device = "auto",
    precision: Precision = "fp32",
) -> None:
    """The main job: draw a scenario or take a dataset, fit the baseline CBMs, score them and write a report."""
    _declare(metrics)
    spec = options.backbone_from(backbone)
    settings: dict[str, Any] = {"on": on, "seed": seed, "methods": method or (), "seeds": seeds}
    settings |= {"search": options.candidates(search), "scheduler": scheduler}
    reports = evaluator.benchmark(scenario, out, backbone=spec, device=device, precision=precision, **settings)
    show_benchmark(reports, form)
    echo(f"Report: {out / 'report.html'}", err=form != Format.TABLE)


def evaluate(
    submission: Annotated[Path, Argument(help="A submission folder, or a table of scores (CSV or Parquet).")],
    data: Data,
    on: On = "task",
    split: options.Split = "test",
    only: options.Only = None,
    scale: Annotated[str | None, Option(help="For a bare table: logit, probability or unscaled.")] = None,
    name: Name = None,
    backbone: OptionalBackbone = None,
    trained_on: TrainedOn = None,
    labels: Labels = None,
    alias: Aliases = None,
    match: Annotated[bool, Option("--match", help="Pair unnamed columns with the concepts.")] = False,
    id_column: Annotated[str | None, Option(help="The table's column of ids, where that is in doubt.")] = None,
    metrics: Metrics = None,
    html: Annotated[Path | None, Option(help="Also write the report as this HTML file.")] = None,
    form: FormatOption = Format.TABLE,
    as_json: Json = False,
    device: Device = "auto",
    precision: Precision = "fp32",
) -> None:
    """Score one model."""
    from elements_gen import open_dataset

    form = chosen_format(form, as_json)
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise ElementsError(f"{html} must end in .html.")
    about: dict[str, Any] = {"scale": scale, "name": name, "trained_on": trained_on, "labels": labels}
    about |= {"backbone": options.backbone_from(backbone), "aliases": options.pairs(alias, "--alias") or None}
    _declare(metrics)
    dataset = open_dataset(data)
    bench, keys = evaluator.Bench(dataset, None, device=device, precision=precision), options.metric_keys(only)
    report = evaluator.evaluate(
        submission, bench, on=on, split=split, only=keys, match=match, id_column=id_column, **about
    )
    show_report(report, form)
    if html:
        evaluator.write_page(report, dataset, html)
        echo(f"Report: {html}", err=form != Format.TABLE)


def runs_in(path: Path) -> list[Path]:
    """The seeds that `elements fit --seeds` wrote into a folder, or else the path itself."""
    seeds = sorted(file.parent for file in path.glob("seed-*/submission.yaml"))
    return seeds if seeds and not (path / "submission.yaml").exists() else [path]


def compare(
    first: Annotated[Path, Argument(help="A submission, a folder of seeds, or a report that --json printed.")],
    second: Annotated[Path, Argument(help="Another.")],
    data: Annotated[str | None, Option(help="The dataset. Reports need none.")] = None,
    on: On = "task",
    split: options.Split = "test",
    only: options.Only = None,
    scale: Annotated[str | None, Option(help="For bare tables: logit, probability or unscaled.")] = None,
    metrics: Metrics = None,
    form: FormatOption = Format.TABLE,
    as_json: Json = False,
    device: Device = "auto",
) -> None:
    """Paired differences between two models, with intervals."""
    form = chosen_format(form, as_json)
    _declare(metrics)
    bench = evaluator.Bench(data, None, device=device) if data else None
    scored: dict[str, Any] = {"on": on, "split": split, "only": options.metric_keys(only)}

    def reports(path: Path) -> list[evaluator.Report]:
        if path.suffix.lower() == ".json":
            return [evaluator.Report.load(path)]
        if bench is None:
            raise ElementsError(f"{path} is not a report, so it must be scored. Pass --data.")
        return [
            evaluator.evaluate(run, bench, scale=scale if run.is_file() else None, **scored) for run in runs_in(path)
        ]

    show_comparison(evaluator.compare(reports(first), reports(second)), form)


def template(data: Data, out: Out, on: On = "task", trained_on: TrainedOn = None) -> None:
    """Write a submission folder with a table of scores to fill in."""
    from elements_gen import Part, open_dataset

    from ..submissions.template import parts_to_score, write_template

    dataset = open_dataset(data)
    write_template(dataset, parts_to_score(dataset, trained_on, Part(on.strip().lower(), "test")), out)
    echo(f"Fill in {out / 'scores.csv'} and the scale in {out / 'submission.yaml'}. Only the test rows are required.")


def import_(
    method: Annotated[str, Argument(help="pcbm, lfcbm or vlgcbm.")],
    path: Annotated[Path, Argument(help="A PCBM concept bank, or the folder that the other two save.")],
    out: Out,
    backbone: OptionalBackbone = None,
    trained_on: TrainedOn = None,
    labels: Labels = None,
    alias: Aliases = None,
    classes: Annotated[Path | None, Option(help="A file that names the head's classes, one a line.")] = None,
    name: Name = None,
) -> None:
    """Turn a published method's checkpoint into a submission. Nothing in it is run."""
    about = {"trained_on": trained_on, "labels": labels, "name": name, "aliases": options.pairs(alias, "--alias")}
    spec = options.backbone_from(backbone)
    echo(evaluator.import_checkpoint(method, path, backbone=spec, classes=classes, **about).save(out))
