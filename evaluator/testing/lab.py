"""What the `elements` fixture hands out. It works just as well in a script or a notebook."""

from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor, nn

from elements_gen import RENDERER_VERSION, Dataset, ElementsError, ScenarioSource, load_scenario

from ..backbones.loading import BackboneName, as_spec
from ..backbones.spec import STORED
from ..bench.bench import Bench
from ..bench.sources import existing_dataset
from ..methods.catalogue import METHODS, Method, method_reads
from ..methods.runner import fit
from ..reports.registry import definitions
from ..reports.report import Report
from ..reports.report_list import Reports
from ..runtime.cache import cache_key
from ..runtime.cache_space import drawn_into_cache, make_room
from ..scoring.evaluate import evaluate
from ..scoring.score import score
from ..submissions.projection import Projection


class Lab:
    """Datasets, activations and the cnn are cached on disk; built-in methods' reports for as long as this lives.

    Args:
        backbone: The default backbone.
        device: auto, cpu, cuda or mps.
    """

    def __init__(self, backbone: BackboneName = "cnn", device: str = "auto") -> None:
        self.backbone, self.device = backbone, device
        self._benches: dict[str, Bench] = {}

    def _bare(self, scenario: ScenarioSource | Dataset) -> Bench:
        if data := existing_dataset(scenario):
            key = cache_key(
                str(data.path.resolve()), data.digest, [added.record.sha256 for added in data.added_labels.values()]
            )
            return self._benches.setdefault(key, Bench(data, None, device=self.device))
        assert not isinstance(scenario, Dataset)
        scenario = load_scenario(scenario)
        key = cache_key(RENDERER_VERSION, repr(scenario.model_dump()))
        if key not in self._benches:
            make_room()
            self._benches[key] = Bench(drawn_into_cache(scenario, "datasets", key), None, device=self.device)
        return self._benches[key]

    def data(self, scenario: ScenarioSource | Dataset) -> Dataset:
        """The dataset of `scenario`: a name, a path or a mapping, or a dataset or its folder."""
        data = self._bare(scenario).data
        assert isinstance(data, Dataset)
        return data

    def bench(self, scenario: ScenarioSource | Dataset, backbone: BackboneName | None = None) -> Bench:
        """The dataset of `scenario` through `backbone`, by default the lab's."""
        bare = self._bare(scenario)
        return bare.with_backbone(as_spec(backbone or (self.backbone if bare.data.has_images else STORED)))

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
        method: str | Method,
        scenario: ScenarioSource | Dataset,
        *,
        on: str = "task",
        seeds: int | Iterable[int] = 5,
        backbone: BackboneName | None = None,
        **allowed: Any,
    ) -> Reports:
        """Fit a method over seeds, and score each fit.

        Args:
            method: A built-in method's name, or a function of any kind that `fit` takes.
            scenario: A name, a path or a mapping, or a dataset or its folder.
            on: The domain whose test split is scored.
            seeds: The seeds, or how many to count from 0.
            backbone: By default, the lab's.
            allowed: The other arguments of `fit`, such as `trained_on` and `labels`.

        Returns:
            A report for each seed.
        """
        if isinstance(method, nn.Module | list | tuple | Mapping):
            raise ElementsError("`run` fits a method. Pass models that are already trained to `evaluate` instead.")
        bench = self._bare(scenario) if method_reads(method) == "images" else self.bench(scenario, backbone)
        reports = Reports()
        declared = tuple(definition.function for definition in definitions().values())
        for seed in range(seeds) if isinstance(seeds, int) else seeds:

            def report(seed: int = seed) -> Report:
                return score(fit(method, bench, seed=seed, **allowed), bench, on)

            built_in = isinstance(method, str) and method in METHODS
            reports.append(
                bench.memo.once((method, on, seed, repr(allowed), declared), report) if built_in else report()
            )
        return reports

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
        return reports
