"""The route through ONNX Runtime gives torch's activations, or is not taken."""

import numpy as np
import pytest
import torch
from torch import nn

from evaluator.backbones import exported
from evaluator.backbones.network import Network
from evaluator.backbones.spec import BackboneSpec

IMAGES = np.random.default_rng(0).integers(0, 256, (19, 96, 96, 3), dtype=np.uint8)


class Branching(nn.Module):
    def forward(self, inputs):
        return inputs if np.isfinite(inputs.numpy()).all() and inputs.sum() > 0 else inputs * 2


def network_of(last=None, layer=None, seed=0):
    torch.manual_seed(seed)
    module = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.ReLU(), nn.Conv2d(4, 5, 1), last or nn.Identity())
    steps = {"size": 128, "crop": 112, "mean": (0.4, 0.5, 0.6), "std": (0.5,) * 3, "bgr": True}
    spec = BackboneSpec(source="timm", name="any", layer=layer, preprocessing=steps)
    return Network(module, spec, torch.device("cpu"))


@pytest.fixture
def calls(monkeypatch, empty_cache):
    """Counts exports and runs of graphs, with 10 images as the smallest job."""
    counts = {"exports": 0, "runs": 0}

    def counting(name, function):
        def counted(*arguments):
            counts[name] += 1
            return function(*arguments)

        return counted

    monkeypatch.setattr(exported, "FEWEST_PIXELS", 10 * 112**2)
    monkeypatch.setattr(exported, "FEWEST_WEIGHTS", 0)
    monkeypatch.setattr(exported, "_export", counting("exports", exported._export))
    monkeypatch.setattr(exported.Graph, "__call__", counting("runs", exported.Graph.__call__))
    return counts


@pytest.mark.parametrize("layer", [None, "1"])
def test_a_large_job_runs_on_one_cached_graph_whatever_its_batches(calls, layer):
    network = network_of(layer=layer)
    expected = network.encode([IMAGES[:9]], 9)
    assert calls == {"exports": 0, "runs": 0}
    found = network.encode([IMAGES], 19)
    assert calls == {"exports": 1, "runs": 1 + 3}
    torch.testing.assert_close(found[:9], expected, atol=1e-5, rtol=0)
    assert torch.equal(network_of(layer=layer).encode([IMAGES[::-1]], 19).flip(0), found)
    assert calls == {"exports": 1, "runs": 8}
    assert torch.equal(network.encode([IMAGES[:9]], 9), expected)
    [graph] = network._graphs.values()
    assert graph._session.get_session_options().intra_op_num_threads == torch.get_num_threads()


def test_a_graph_that_disagrees_is_not_used(calls):
    network_of().encode([IMAGES], 19)
    other = network_of(seed=1)  # under the same name, so it finds the first one's graph
    torch.testing.assert_close(other.encode([IMAGES], 19), other.forward(torch.from_numpy(IMAGES)))
    assert calls == {"exports": 1, "runs": 4 + 1}


def test_a_network_that_cannot_be_exported_stays_on_torch_and_is_tried_once(calls, capfd):
    for network in (network_of(Branching()), network_of(Branching())):
        assert torch.equal(network.encode([IMAGES], 19)[:8], network.forward(torch.from_numpy(IMAGES[:8])))
    assert calls == {"exports": 1, "runs": 0}
    assert capfd.readouterr().out == ""
