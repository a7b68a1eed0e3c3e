"""A run before it is executed: its record, and the code and values that the record stands for."""

import itertools
import math
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from elements_gen import Dataset, ElementsError, Part

from ..backbones.loading import BackboneName
from ..bench.bench import Bench
from ..methods.allowance import Allowance
from ..methods.catalogue import Method, MethodSource, find_method
from ..reports.records import Run, Search
from ..reports.seeds import setting_of
from ..runtime.cache import cache_key
from ..runtime.fingerprints import Fingerprint, fingerprint, recorded_options
from ..runtime.versions import version

MAX_SEEDS = MAX_CANDIDATES = 1000
NO_HEAD_FOR_MODULES = "`head` adds a head to a projection. A module brings its own: return `classes` from it."

Options = Mapping[str, Any]
Candidates = Mapping[str, Iterable[Any]]
Seeds = int | Iterable[int]


@dataclass(frozen=True)
class Plan:
    record: Run
    method: Method
    options: Options
    """Those that were stated."""
    search: dict[str, list[Any]]
    allowance: Allowance
    bench: Bench
    """With the backbone that the method reads, if it reads any."""
    name: str
    """What reports call the model."""
    method_name: str
    """And its method."""
    code: Fingerprint
    """The method's, with the modules and the doubt of its options' values."""
    folder: Path | None = None
    """Where the model is saved, and found again."""

    @property
    def seed(self) -> int | None:
        return self.record["seed"]

    @property
    def title(self) -> str:
        return self.name if self.seed is None else f"{self.name}, seed {self.seed}"

    def with_seeds(self, seeds: Iterable[int | None]) -> list["Plan"]:
        return [replace(self, record=self.record | Run(seed=seed)) for seed in seeds]

    def saved_in(self, folder: Path) -> "Plan":
        return replace(self, folder=folder)

    def filed_under(self, out: Path) -> "Plan":
        """With a folder that no other setting shares, such as `submissions/pcbm-task-1a2b3c4d/seed-0`."""
        setting = cache_key(setting_of(self.record), self.name)[:8]
        name = re.sub(r"[^\w-]+", "_", self.name)[:60]
        return self.saved_in(out / "submissions" / f"{name}-{setting}" / f"seed-{self.seed}")

    def candidates(self) -> Iterator[dict[str, Any]]:
        """Each combination of the values that are searched. Without a search, that is one which sets nothing."""
        return (dict(zip(self.search, values, strict=True)) for values in itertools.product(*self.search.values()))


def plan(
    method: MethodSource | Method,
    bench: Bench,
    allowance: Allowance,
    *,
    backbone: BackboneName | None = None,
    seed: int | None = None,
    head: bool = False,
    name: str | None = None,
    method_name: str | None = None,
    options: Options | None = None,
    search: Candidates | None = None,
) -> Plan:
    """Check a run as far as that takes no fit, and write its record. `backbone` takes the place of the bench's."""
    method = find_method(method)
    labels = allowance.labels and allowance.labels.strip().lower()
    allowance = replace(allowance, trained_on=allowance.trained_on.strip().lower(), labels=labels)
    bench.data.split(allowance.trained_on, "train")
    bench = _bench_for(method, bench, backbone)
    if head and method.reads == "images":
        raise ElementsError(NO_HEAD_FOR_MODULES)
    asked = method.signature.parameters.get("unlabelled")
    if asked and asked.default is asked.empty and not allowance.unlabelled:
        raise ElementsError(f"{method.name} needs unlabelled task images. They are not allowed here: see --unlabelled.")
    stated = recorded_options(options or {})
    options = {name: _plain(value) for name, value in (options or {}).items()}
    record = Run(
        method=method.name,
        built_in=method.built_in is not None,
        code=method.code.digest,
        options=recorded_options(method.defaults) | stated,
        seed=None if seed is None else checked_seeds([seed])[0],
        dataset=bench.data.name,
        dataset_digest=bench.data.digest,
        trained_on=allowance.trained_on,
        labels=labels,
        unlabelled=allowance.unlabelled,
        classes=allowance.classes,
        head=head,
        backbone=bench.backbone_spec.record() if bench.backbone_spec else None,
        precision=bench.precision,
        version=version(),
    )
    if isinstance(bench.data, Dataset) and labels in bench.data.added_labels:
        record["labels_digest"] = bench.data.added_labels[labels].record.sha256
    if candidates := _checked_candidates(search or {}, options):
        record["search"] = Search(
            candidates=recorded_options(candidates), chosen_on=_rows_to_choose_on(bench, allowance)
        )
    method_name = method_name or method.name
    name = name or (f"{method_name}-{labels or allowance.trained_on}" if method.is_trained else method_name)
    values = fingerprint([options, candidates])
    code = Fingerprint(method.code.digest, method.code.modules + values.modules, method.code.doubt or values.doubt)
    planned = Plan(record, method, options, candidates, allowance, bench, name, method_name, code)
    for candidate in planned.candidates():
        method.check_options({**options, **candidate})
    return planned


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _bench_for(method: Method, bench: Bench, backbone: BackboneName | None) -> Bench:
    """A method on images gets no backbone, so none is loaded for it."""
    if method.reads != "activations" and not bench.data.has_images:
        raise ElementsError(f"{method.name} takes {method.reads}, and {bench.data} holds activations alone.")
    if method.reads == "images":
        return bench.with_backbone(None)
    if backbone is None and bench.backbone is None:
        raise ElementsError("A method needs a bench with a named backbone, unless it takes `images`.")
    return bench if backbone is None else bench.with_backbone(backbone)


def _checked_candidates(search: Candidates, options: Options) -> dict[str, list[Any]]:
    if not isinstance(search, Mapping):
        raise ElementsError('`search` must map options to their candidates, as in {"penalty": [0.001, 0.01]}.')
    candidates = {}
    for name, values in search.items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str | Mapping | set)
        values = values.tolist() if hasattr(values, "tolist") else values
        candidates[name] = list(map(_plain, itertools.islice(values, MAX_CANDIDATES + 1))) if is_list else []
        if not candidates[name]:
            raise ElementsError(f"The search needs a list of candidates for {name}, such as [0.001, 0.01].")
        if name in options:
            raise ElementsError(f"{name} is both set and searched. Keep one.")
    if math.prod(map(len, candidates.values())) > MAX_CANDIDATES:
        raise ElementsError(f"The search has more combinations than the limit of {MAX_CANDIDATES:,}.")
    return candidates


def _rows_to_choose_on(bench: Bench, allowance: Allowance) -> Literal["validation", "a fifth of train"]:
    part = Part(allowance.trained_on, "validation")
    has_rows = allowance.validation and bench.data.has(*part)
    has_labels = has_rows and not bench.reader.labels(part, allowance.labels).isnan().all()
    return "validation" if has_labels else "a fifth of train"


def checked_seeds(seeds: Seeds) -> list[int]:
    advice = f"`seeds` must be a count from 1 to {MAX_SEEDS:,}, or as many distinct whole numbers from 0."
    try:
        numbers = list(map(operator.index, seeds)) if isinstance(seeds, Iterable) else range(seeds)
    except TypeError:
        raise ElementsError(advice) from None
    if not 1 <= len(numbers) <= MAX_SEEDS or len(set(numbers)) < len(numbers) or min(numbers) < 0:
        raise ElementsError(advice)
    return list(numbers)


def by_method(methods: Mapping[str, Method], given: Mapping[str, Any] | None) -> dict[str, dict[str, Any]]:
    """Each method's options or candidates, from those under its name and those for every method that has them."""
    shares: dict[str, dict[str, Any]] = {name: {} for name in methods}
    for key, value in (given or {}).items():
        takers = [name for name, method in methods.items() if key in method.option_names]
        if key in methods and isinstance(value, Mapping):
            shares[key] |= value
        elif not takers:
            raise ElementsError(f"{key} is none of the methods' names ({', '.join(methods)}), nor an option of one.")
        else:
            shares |= {name: {key: value} | shares[name] for name in takers}
    return shares


def named_methods(methods: MethodSource | Iterable[MethodSource] | Mapping[str, MethodSource]) -> dict[str, Method]:
    """Each method once, under its own name or the one that a mapping gives it."""
    if isinstance(methods, Mapping):
        return {str(name): find_method(source) for name, source in methods.items()}
    found: dict[str, Method] = {}
    for method in map(find_method, [methods] if isinstance(methods, str) or callable(methods) else methods):
        if found.setdefault(method.name, method).function is not method.function:
            raise ElementsError(f"Two methods are called {method.name}. Pass a mapping that names each, or rename one.")
    return found
