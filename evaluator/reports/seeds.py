"""Which reports are seeds of one thing. Tables, charts, comparisons, assertions and entries all ask here."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from elements_gen import ElementsError

from .records import Run
from .report import Report


def shared_name(report: Report) -> str:
    """The name without the report's own seed at its end, as in `joint-seed-2`."""
    return re.sub(rf"[-_ ,]+(seed|run)[-_ =]?{report.provenance.get('seed')}$", "", report.name)


def seed_of(report: Report) -> int | None:
    """That of its fit, if there is a record of one, and otherwise the one that it declares."""
    run = report.provenance.get("run", {})
    return run.get("seed") if "code" in run else report.provenance.get("seed")


def stated_options(run: Run) -> dict[str, Any]:
    """Its options, with the candidates in place of each choice that a search made."""
    candidates = run.get("search", {}).get("candidates", {})
    options = {
        name: value for name, value in run.get("options", {}).items() if (name, value) != ("seed", run.get("seed"))
    }
    return options | {name: {"best of": values} for name, values in candidates.items()}


def facts_of_run(run: Run) -> dict[str, Any]:
    """What the records of one thing agree on. The seed, the search's choice and the version are not among it."""
    allowed = [run.get(key) for key in ("trained_on", "labels", "unlabelled", "classes")]
    return {
        "code": run.get("code"),
        "options": [stated_options(run), run.get("head"), run.get("edits")],
        "allowance": [allowed, run.get("search", {}).get("chosen_on")],
        "training data": [run.get("dataset_digest"), run.get("labels_digest")],
        "training precision": run.get("precision"),
    }


def setting_of(run: Run) -> list[Any]:
    """The same with the backbone, for fits that have no report yet."""
    return [facts_of_run(run), run.get("backbone")]


def facts(report: Report) -> dict[str, Any]:
    """What the seeds of one thing agree on, under the words that messages use. Without a record, names count."""
    provenance = report.provenance
    run, backbone = provenance.get("run", {}), dict(provenance.get("backbone") or {})
    is_local = "weights" in backbone or str(backbone.get("revision")).startswith("config-")
    weights = [backbone.pop(key, None) for key in ("sha256", "revision")] if is_local else None
    return {
        "method": run.get("method") if "code" in run else provenance.get("method"),
        **facts_of_run(run),
        "name": None if "code" in run else shared_name(report),
        "training": [provenance.get(key) for key in ("trained_on", "labels", "unlabelled")],
        "backbone": backbone,
        "backbone's weights": weights,
        "scale": [provenance.get("scale"), provenance.get("match")],
        "aliases": provenance.get("aliases"),
        "precision": provenance.get("precision"),
        "test data": [provenance.get(key) for key in ("dataset", "dataset_digest", "on", "split", "test_digest")],
        "protocol": report.protocol,
    }


def seed_groups(reports: Iterable[Report]) -> list[list[Report]]:
    """The seeds of each thing. A report without a seed stands alone.

    If a seed comes twice, the thing's reports are parted by name; and if it still does, each stands alone.
    """
    things: dict[str, list[Report]] = {}
    for number, report in enumerate(reports):
        alone = number if seed_of(report) is None or "dataset" not in report.provenance else None
        thing = json.loads(json.dumps([facts(report), alone]), parse_int=float)  # an option of 3 is one of 3.0
        things.setdefault(json.dumps(thing, sort_keys=True), []).append(report)
    return [group for runs in things.values() for group in _with_distinct_seeds(runs)]


def _with_distinct_seeds(runs: list[Report]) -> list[list[Report]]:
    if len(set(map(seed_of, runs))) == len(runs):
        return [runs]
    names = list(dict.fromkeys(map(shared_name, runs)))
    if len(names) == 1:
        return [[run] for run in runs]
    by_name = ([run for run in runs if shared_name(run) == name] for name in names)
    return [group for namesakes in by_name for group in _with_distinct_seeds(namesakes)]


def seeds_of_one(reports: Report | Sequence[Report], may_differ: Collection[str] = ()) -> list[Report]:
    """The reports, if they are seeds of one thing. Copies of a report count once.

    Args:
        reports: One or several.
        may_differ: Keys of `facts` in which the caller knows that seeds differ.
    """
    runs: list[Report] = []
    for report in [reports] if isinstance(reports, Report) else reports:
        if not isinstance(report, Report):
            raise ElementsError(f"A {type(report).__name__} is no report. Pass reports, such as `evaluate` returns.")
        if not any(seed_of(report) == seed_of(run) and report == run for run in runs):
            runs.append(report)
    if not runs:
        raise ElementsError("Pass a report, or a list of one or more. `evaluate` makes them.")
    first, lacks_seeds = facts(runs[0]), len(runs) > 1 and len(set(map(seed_of, runs)) - {None}) < len(runs)
    for number, run in enumerate(runs[1:], 2):
        differing = [key for key, fact in facts(run).items() if fact != first[key] and key not in may_differ]
        if differing and not (differing == ["name"] and lacks_seeds):
            raise ElementsError(
                f"{runs[0].name} (the first report) and {run.name} (number {number}) are not seeds of one thing: they "
                f"differ in their {', '.join(differing)}. {_advice(runs[0], run, differing)}"
            )
    if lacks_seeds:
        raise ElementsError(f"Each run of {runs[0].name} needs a `seed` of its own. Fit or score each with another.")
    return runs


def _advice(first: Report, second: Report, differing: list[str]) -> str:
    if differing == ["name"]:
        return "If they are, give them one `name`."
    if differing == ["code"]:
        return "The values that a method uses count as its code. So keep a start time or a generator inside it."
    one, other = (stated_options(report.provenance.get("run", {})) for report in (first, second))
    changes = [
        f"{name} is {one.get(name)} and {other.get(name)}" for name in one | other if one.get(name) != other.get(name)
    ]
    return (
        f"Take each by itself: {'; '.join(changes)}."
        if changes and "method" not in differing
        else "Take each by itself."
    )
