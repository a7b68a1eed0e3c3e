"""Commands that fit, import and score models."""

import json
from contextlib import suppress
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
    metrics: Metrics = None,
    form: FormatOption = Format.TABLE,
    device: Device = "auto",
    precision: Precision = "fp32",
) -> None:
    """The main job: draw a scenario or take a dataset, fit the baseline CBMs, score them and write a report."""
    _declare(metrics)
    spec = options.backbone_from(backbone)
    settings: dict[str, Any] = {"on": on, "seed": seed, "methods": method or (), "seeds": seeds}
    reports = evaluator.benchmark(scenario, out, backbone=spec, device=device, precision=precision, **settings)
    show_benchmark(reports, form)
    echo(f"Report: {out / 'report.html'}", err=form != Format.TABLE)


def evaluate(
    submission: Annotated[Path, Argument(help="A submission folder, or a table of scores (CSV or Parquet).")],
    data: Data,
    on: On = "task",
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
    report = evaluator.evaluate(
        submission, dataset, on=on, match=match, id_column=id_column, device=device, precision=precision, **about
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

    def reports(path: Path) -> list[evaluator.Report]:
        if path.suffix.lower() == ".json":
            return [evaluator.Report.load(path)]
        if bench is None:
            raise ElementsError(f"{path} is not a report, so it must be scored. Pass --data.")
        return [evaluator.evaluate(run, bench, on=on, scale=scale if run.is_file() else None) for run in runs_in(path)]

    show_comparison(evaluator.compare(reports(first), reports(second)), form)


def fit(
    method: Annotated[
        str, Argument(help="A built-in method, such as pcbm, lfcbm, vlgcbm or joint, or MODULE:FUNCTION.")
    ],
    out: Out,
    data: Annotated[str | None, Option(help="A dataset folder or Hub dataset.")] = None,
    track: Annotated[str | None, Option(help="A leaderboard track, which sets the data and what may be seen.")] = None,
    backbone: Backbone = DEFAULT_BACKBONE,
    trained_on: Annotated[str | None, Option(help="The domain to fit on; task by default.")] = None,
    labels: Labels = None,
    unlabelled: Annotated[bool, Option("--unlabelled", help="Allow the task's train images, unlabelled.")] = False,
    classes: Annotated[bool, Option(help="Allow the classes of the training rows.")] = True,
    seeds: Annotated[int | None, Option(min=1, max=100, help="Resample the rows: OUT/seed-0 and so on.")] = None,
    head: Annotated[bool, Option("--head", help="Add a sparse elastic-net head, for h_own.")] = False,
    option: Annotated[list[str] | None, Option(help="NAME=VALUE for the method. Repeat it for each.")] = None,
    name: Name = None,
    device: Device = "auto",
) -> None:
    """Fit a method on a backbone's activations or feature maps, or on the images, and write its submission."""
    from elements_gen.common.files import output_folder

    from ..leaderboard.board import Board
    from ..leaderboard.tracks import find_track
    from ..methods.catalogue import method_reads
    from ..scoring.live_submissions import save_or_keep_scores
    from ..submissions.folders import remove_submission, require_unedited

    if bool(track) == bool(data) or (track and (trained_on or labels or unlabelled)):
        raise ElementsError("Pass --data, or else --track with no --trained-on, --labels or --unlabelled.")
    needs_backbone = method_reads(method) != "images"
    settings: dict[str, Any] = {"trained_on": trained_on or "task", "labels": labels, "unlabelled": unlabelled}
    settings = (find_track(track).allowance if track else settings) | {"head": head, "name": name, "options": {}}
    settings |= {} if classes else {"classes": False}
    for key, text in options.pairs(option, "--option").items():
        settings["options"][key] = text
        with suppress(json.JSONDecodeError):
            settings["options"][key] = json.loads(text)
    dataset = Board().dataset(find_track(track).dataset) if track else str(data)
    bench = evaluator.Bench(dataset, options.backbone_from(backbone) if needs_backbone else None, device=device)

    def saved(run: evaluator.Submission, folder: Path) -> Path:
        if failure := save_or_keep_scores(run, bench, folder):
            echo(failure, err=True)
        return folder

    if seeds is None and not track:
        echo(saved(evaluator.fit(method, bench, **settings), out))
        return
    with output_folder(out, "set of seeds"):
        earlier = set(out.glob("seed-*"))
        for folder in earlier:
            require_unedited(folder)
        for seed in range(seeds or 3):  # each is saved at once, so that a failure loses no finished one
            written = saved(evaluator.fit(method, bench, seed=seed, **settings), out / f"seed-{seed}")
            if seed == 0:
                for folder in earlier - {written}:  # a leftover seed would pass for one of this fit
                    remove_submission(folder)
            echo(written)


def template(data: Data, out: Out, on: On = "task", trained_on: TrainedOn = None) -> None:
    """Write a submission folder with a table of scores to fill in."""
    from elements_gen import open_dataset

    from ..submissions.template import parts_to_score, write_template

    dataset = open_dataset(data)
    write_template(dataset, parts_to_score(dataset, trained_on, on), out)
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
