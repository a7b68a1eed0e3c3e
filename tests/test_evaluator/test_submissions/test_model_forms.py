"""However a model is handed over, it is scored in evaluation mode and comes back as it went in."""

import copy
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torchvision.transforms import ToTensor

from elements_gen import generate
from evaluator import Bench, ElementsError, Projection, evaluate, fit
from evaluator.runtime.torch_settings import default_dtype

EXAMPLE = torch.zeros(3, 3, 64, 64)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Test rows alone, so that a report takes a moment. 37 is no multiple of a batch."""
    return generate({"name": "few", "image_size": 64, "task": {"splits": {"test": 37}}}, tmp_path_factory.mktemp("few"))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.features = nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.BatchNorm2d(8), nn.ReLU())
        self.output = nn.Linear(8, 10)

    def forward(self, images):
        pooled = self.features(images).mean(dim=(2, 3))
        return 20 * self.output(nn.functional.dropout(pooled, 0.5, self.training)) - 1

    def predict(self, images):
        return self.forward(images)


def scores_of(model, data, folder, **options):
    evaluate(model, data, scale="logit", save=folder, **options)
    return pd.read_parquet(folder / "scores.parquet")[data.manifest.concepts].to_numpy()


@pytest.fixture(scope="module")
def expected(data):
    images = torch.from_numpy(np.concatenate(list(data.images("task", "test")))).permute(0, 3, 1, 2) / 255
    return Network().eval()(images).detach().numpy()


class Service:
    def __init__(self, model):
        self.models = {"best": [model]}

    def __call__(self, images):
        return self.models["best"][0].forward(images)


def call(model, images):
    return model.forward(images)


def out_of_sight(model):
    """Only a call shows that there is a module."""
    models = (model for _ in range(10_000))
    return lambda images: next(models)(images)


def scripted(model):
    with warnings.catch_warnings(action="ignore"):
        return torch.jit.script(model)


WRAPPERS = {
    "itself": lambda model: model,
    "a lambda": lambda model: lambda images: model(images),
    "a default argument": lambda model: lambda images, model=model: model.predict(images),
    "a partial": lambda model: partial(call, model),
    "a bound method": lambda model: model.predict,
    "a decorated method": lambda model: torch.no_grad()(model.predict),
    "an object": Service,
    "a generator": out_of_sight,
    "compiled": lambda model: torch.compile(model, backend="eager"),
    "TorchScript": scripted,
    "a dict with None": lambda model: lambda images: {"scores": model(images), "classes": None, "extra": None},
    "a reversed array": lambda model: lambda images: model(images).flip(1).numpy()[:, ::-1],
    "nested lists": lambda model: lambda images: model(images).tolist(),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_model_in_training_mode_is_scored_in_evaluation_mode_and_left_as_it_was(data, expected, tmp_path, wrapper):
    model = Network()
    model.features[2].eval()
    before = copy.deepcopy(model)
    assert scores_of(WRAPPERS[wrapper](model), data, tmp_path) == pytest.approx(expected, abs=1e-4)
    assert [part.training for part in model.modules()] == [part.training for part in before.modules()]
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)


def traced(model):
    with warnings.catch_warnings(action="ignore"):
        return torch.jit.trace(model, EXAMPLE, check_trace=False)


def frozen(model):
    with warnings.catch_warnings(action="ignore"):
        return torch.jit.freeze(scripted(model))


ANY_BATCH = ({0: torch.export.Dim("images")},)
GRAPHS = {
    "traced": traced,
    "frozen": frozen,
    "exported": lambda model: torch.export.export(model, (EXAMPLE,)),
    "exported for any batch": lambda model: torch.export.export(model, (EXAMPLE,), dynamic_shapes=ANY_BATCH).module(),
    "exported, within a module": lambda model: nn.Sequential(torch.export.export(model, (EXAMPLE,)).module()),
}


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_graph_gives_its_modules_scores(data, expected, tmp_path, graph):
    assert scores_of(GRAPHS[graph](Network().eval()), data, tmp_path) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("graph", ["traced", "exported"])
def test_a_graph_made_in_training_mode_is_refused_and_left_as_it_was(data, graph):
    model = GRAPHS[graph](Network())
    state = model.state_dict if graph == "exported" else model.state_dict()
    before = copy.deepcopy(state)
    with pytest.raises(ElementsError, match=r"model\.eval\(\)"):
        evaluate(model, data, scale="logit")
    torch.testing.assert_close(state, before, rtol=0, atol=0)


class Adapter(nn.Linear):
    """Merges a term into its weight for evaluation, as low-rank adapters do."""

    merged = False

    def train(self, mode=True):
        if self.merged == mode:
            self.weight.data += -0.123 if mode else 0.123
            self.merged = not mode
        return super().train(mode)


def test_an_adapter_is_unmerged_again_to_the_last_bit(data):
    model = Network()
    model.output = Adapter(8, 10)
    before = model.output.weight.clone()
    evaluate(model, data, scale="logit")
    assert not model.output.merged
    assert torch.equal(model.output.weight, before)


def test_a_module_whose_train_is_its_training_loop(data, expected, tmp_path):
    class Trainer(Network):
        def train(self, loader, epochs):
            raise AssertionError("trained")

    model = Trainer()
    assert scores_of(model, data, tmp_path) == pytest.approx(expected, abs=1e-4)
    assert model.features[1].training


def test_a_model_that_fails_is_still_left_as_it_was(data):
    model = Network()
    with pytest.raises(ElementsError, match=r"fails on torch.float32 inputs of shape \(2, 3, 64, 64\)") as refusal:
        evaluate(lambda images: model(images) @ torch.ones(3), data, scale="logit")
    assert isinstance(refusal.value.__cause__, RuntimeError)
    assert model.training


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("preprocess", [None, ToTensor()])
@pytest.mark.parametrize("wrapper", ["itself", "a lambda"])
def test_a_model_gets_inputs_of_its_own_type(data, expected, tmp_path, dtype, preprocess, wrapper):
    model = WRAPPERS[wrapper](Network().to(dtype))
    assert scores_of(model, data, tmp_path, preprocess=preprocess) == pytest.approx(expected, abs=0.2)


def test_a_model_runs_under_the_callers_default_type_and_without_the_callers_autocast(data, expected, tmp_path):
    model = Network().double()
    with default_dtype(torch.float64):
        found = scores_of(lambda images: model(images) @ torch.eye(10), data, tmp_path)
        assert torch.get_default_dtype() == torch.float64
    assert found == pytest.approx(expected, abs=1e-4)
    with torch.autocast("cpu", torch.bfloat16):
        assert scores_of(Network(), data, tmp_path) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("form", [np.array, pd.Index, pd.Series, tuple, dict.fromkeys, iter])
def test_concept_names_in_any_ordered_form(data, expected, tmp_path, form):
    found = scores_of(Network(), data, tmp_path, concepts=form(data.manifest.concepts[::-1]))
    assert found == pytest.approx(expected[:, ::-1], abs=1e-4)


def test_a_set_of_names_has_no_order(data):
    with pytest.raises(ElementsError, match="order of the outputs"):
        evaluate(Network(), data, scale="logit", concepts=set(data.manifest.concepts))


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda n: [torch.zeros(n, 1)] * 10, "list of 10 outputs"),
        (lambda n: {"scores": [torch.zeros(n, 1)] * 10}, "torch.cat"),
        (lambda n: SimpleNamespace(scores=torch.zeros(n, 10)), "not this SimpleNamespace"),
        (lambda n: None, "returns no scores"),
        (lambda n: {"scores": torch.zeros(n, 10), "classes": torch.zeros(1)}, r"classes of shape \(1,\)"),
        (lambda n: {"scores": torch.zeros(n, 10), "classes": torch.full((n,), 0.5)}, "whole numbers from 0 to 35"),
        (lambda n: {"scores": torch.zeros(n, 10), "classes": torch.full((n, 36), torch.nan)}, "classes hold NaN"),
        (lambda n: {"scores": torch.zeros(n, 10), "classes": torch.zeros(n) if n == 2 else None}, "some batches only"),
    ],
)
def test_a_result_that_cannot_be_read_gets_its_mend(data, result, words):
    with pytest.raises(ElementsError, match=words):
        evaluate(lambda images: result(len(images)), data, scale="logit")


def test_a_projection_takes_linear_modules_copies_them_and_is_scored_as_it_is(tiny):
    bench = Bench(tiny, "synthetic")
    hidden, output = nn.Linear(32, 10), nn.Linear(10, 10, bias=False).double()
    hidden.load_state_dict({"weight": bench.backbone.directions, "bias": torch.zeros(10)})
    nn.init.eye_(output.weight)
    projection = Projection(output, np.array(tiny.manifest.concepts), "unscaled", hidden=[hidden])
    nn.init.zeros_(hidden.weight)
    assert evaluate(projection, bench).h_star.value == 1
    assert fit(lambda activations, labels: projection, bench).scorer.concepts == tiny.manifest.concepts
    with pytest.raises(ElementsError, match="others as `hidden`"):
        Projection(nn.Sequential(hidden, output))
