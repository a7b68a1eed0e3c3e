"""What the `elements` fixture hands out. It works just as well in a script or a notebook."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from elements_gen import RENDERER_VERSION, Dataset, ElementsError, ScenarioSource, load_scenario

from ..backbones.loading import BackboneName
from ..backbones.spec import STORED
from ..bench.bench import Bench, existing_dataset
from ..methods.catalogue import MethodSource
from ..reports.built_in import BUILT_IN
from ..reports.report import Report
from ..reports.report_list import Reports
from ..reports.seeds import shared_name
from ..running.execution import execute, reports_of
from ..running.fits import execute_seeds, plan_of
from ..running.plans import Seeds, checked_seeds
from ..runtime.cache import cache_key
from ..runtime.cache_space import drawn_into_cache, make_room
from ..scoring.evaluate import evaluate
from ..scoring.score import Metrics, scored_part
from ..submissions.projection import Projection


class Lab:
    """Datasets, activations and the cnn are cached on disk; built-in methods' reports for as long as this lives.

    Args:
        backbone: The default backbone.
        device: auto, cpu, cuda or mps.
        precision: Of the backbone: fp32, bf16 or fp16.
        scheduler: A Dask scheduler's address, for `run`. Its workers must share the cache's folder.
    """

    def __init__(
        self,
        backbone: BackboneName = "cnn",
        device: str = "auto",
        precision: str = "fp32",
        scheduler: str | None = None,
    ) -> None:
        self.backbone, self.device, self.precision, self.scheduler = backbone, device, precision, scheduler
        self._benches: dict[str, Bench] = {}
        self._reports: dict[str, Report] = {}

    def _opened(self, data: Dataset) -> Bench:
        return Bench(data, None, device=self.device, precision=self.precision)

    def _bare(self, scenario: ScenarioSource | Dataset) -> Bench:
        if data := existing_dataset(scenario):
            key = cache_key(
                str(data.path.resolve()), data.digest, [added.record.sha256 for added in data.added_labels.values()]
            )
            return self._benches.setdefault(key, self._opened(data))
        assert not isinstance(scenario, Dataset)
        scenario = load_scenario(scenario)
        key = cache_key(RENDERER_VERSION, repr(scenario.model_dump()))
        if key not in self._benches:
            make_room()
            self._benches[key] = self._opened(drawn_into_cache(scenario, "datasets", key))
        return self._benches[key]

    def data(self, scenario: ScenarioSource | Dataset) -> Dataset:
        """The dataset of `scenario`: a name, a path or a mapping, or a dataset or its folder."""
        data = self._bare(scenario).data
        assert isinstance(data, Dataset)
        return data

    def bench(self, scenario: ScenarioSource | Dataset, backbone: BackboneName | None = None) -> Bench:
        """The dataset of `scenario` through `backbone`, by default the lab's."""
        bare = self._bare(scenario)
        return bare.with_backbone(self._backbone_for(bare, backbone))

    def _backbone_for(self, bench: Bench, named: BackboneName | None) -> BackboneName:
        return named or (self.backbone if bench.data.has_images else STORED)

    def activations(
        self,
        scenario: ScenarioSource | Dataset,
        domain: str = "task",
        split: str = "train",
        backbone: BackboneName | None = None,
    ) -> Tensor:
        """The activations (n, d) of one split of `scenario`, through `backbone`, by default the lab's."""
        return self.bench(scenario, backbone).activations(domain, split)

    def run(
        self,
        method: MethodSource,
        scenario: ScenarioSource | Dataset,
        *,
        on: str = "task",
        split: str = "test",
        only: str | Iterable[str] | None = None,
        seeds: Seeds = 5,
        backbone: BackboneName | None = None,
        out: str | Path | None = None,
        **settings: Any,
    ) -> Reports:
        """Fit a method over seeds, and score each fit.

        Args:
            method: A built-in method's name, or a function of any kind that `fit` takes.
            scenario: A name, a path or a mapping, or a dataset or its folder.
            on, split, only: What is scored, as for `evaluate`.
            seeds: The seeds, or how many to count from 0.
            backbone: By default, the lab's.
            out: A folder to save the models in. A later run then fits only what is missing.
            settings: The other arguments of `fit`, such as `trained_on`, `labels` and `search`.

        Returns:
            A report for each seed.
        """
        bench, test, metrics = self._bare(scenario), scored_part(on, split), Metrics.named(only)
        bench.data.split(*test)
        planned = plan_of(method, bench, backbone=self._backbone_for(bench, backbone), **settings)
        plans = planned.with_seeds(checked_seeds(seeds))
        if out or not planned.method.built_in or any(key not in BUILT_IN for key in metrics.definitions):
            return reports_of(execute_seeds(plans, out, [test], metrics, self.scheduler))
        by_key = {cache_key(one.record, one.name, test, list(metrics.definitions), only is None): one for one in plans}
        missing = [key for key in by_key if key not in self._reports]
        new = reports_of(execute([by_key[key] for key in missing], [test], metrics, self.scheduler))
        self._reports |= dict(zip(missing, new, strict=True))
        return Reports(self._reports[key] for key in by_key)

    def evaluate(self, models: Any, scenario: ScenarioSource | Dataset, **settings: Any) -> Reports:
        """Score models that are already trained.

        Args:
            models: Whatever `evaluator.evaluate` takes; or a list of such, one for each seed from 0; or a mapping
                from seeds to them. A submission that states its seed keeps it.
            scenario: A name, a path or a mapping, or a dataset or its folder.
            settings: The other arguments of `evaluator.evaluate`, such as `scale`, `layer` and `on`.

        Returns:
            A report for each model, as the assertions take them.
        """
        if not isinstance(models, Mapping):
            models = dict(enumerate(models if isinstance(models, list | tuple) else [models], settings.pop("seed", 0)))
        if len(set(map(id, models.values()))) < len(models):
            raise ElementsError("The same model is given twice, and would pass for two seeds. Train one for each.")
        if len(models) > 1 and "save" in settings:
            raise ElementsError("`save` holds one model. Save each with `evaluator.evaluate`.")
        reports = Reports()
        for seed, model in models.items():
            needs_backbone = isinstance(model, Projection) or settings.get("reads", "images") != "images"
            bench = self.bench(scenario) if needs_backbone and "backbone" not in settings else self._bare(scenario)
            report = evaluate(model, bench, **settings | ({"seed": seed} if callable(model) else {}))
            if report.provenance.get("seed") is None:
                report.provenance["seed"] = seed
            reports.append(report)
        # The list says that they are seeds of one model, whatever their files or functions are called.
        unrecorded = [report for report in reports if "code" not in report.provenance.get("run", {})]
        for report in unrecorded[1:] if len(set(map(shared_name, unrecorded))) > 1 else ():
            report.name = shared_name(unrecorded[0])
        return reports
