"""How often a report makes the host wait for values from a GPU, counted on the pretend one."""

import pytest
import torch
from pretend_gpu import pretend_gpu

from evaluator import Bench, evaluate, fit
from evaluator.fitting.lbfgs import minimise, with_gradient
from evaluator.runtime.devices import on_cpu

WAITS = {
    "a number": lambda values: float(values[0]),
    "a condition": lambda values: bool(values.any()),
    "a copy": lambda values: values.cpu(),
    "a list": lambda values: values.tolist(),
    "a mask": lambda values: values[values > 0],
    "a checked inverse": lambda values: torch.linalg.inv(values.diag()),
}


@pytest.mark.parametrize("wait", WAITS)
def test_each_way_to_wait_counts_once(wait):
    with pretend_gpu("cuda") as device:
        WAITS[wait](torch.ones(3, device="cuda") * 2)
    assert device.syncs.total() == 1


def test_tensors_of_one_type_leave_the_device_in_one_copy():
    tensors = [torch.tensor(1.5), torch.arange(6.0).view(2, 3).T, torch.arange(4)]
    with pretend_gpu("cuda") as device:
        copies = on_cpu(*(tensor.to("cuda") for tensor in tensors))
    assert device.syncs.total() == 2
    torch.testing.assert_close(copies, tensors, rtol=0, atol=0)


def test_a_solver_stops_on_the_cpus_answer_without_waiting():
    def solve(device):
        rounds = []

        def losses(point):
            rounds.append(None)
            return ((point - torch.arange(6.0, device=device).view(2, 3) / 3).cosh()).sum(dim=1)

        return minimise(with_gradient(losses), torch.zeros(2, 3, device=device), 1e-4), len(rounds)

    expected, cpu_rounds = solve("cpu")
    with pretend_gpu("cuda") as device:
        found, rounds = solve("cuda")
    assert device.syncs.total() == 0
    assert torch.equal(found, expected)
    assert cpu_rounds < rounds < 4 * cpu_rounds


def test_a_report_on_a_projection_seldom_waits(synthetic, empty_cache):
    submission, counts = fit("pcbm", synthetic, trained_on="ood"), []
    with pretend_gpu("cuda") as device:
        for _ in ("cold", "cached"):
            bench = Bench(synthetic.data, "synthetic", device="cuda")
            bench.backbone.key = {"name": "synthetic"}  # so that its diagnostics are cached, as a network's are
            device.syncs.clear()
            evaluate(submission, bench)
            counts.append(device.syncs.copy())
    cold, cached = counts
    assert cold.total() <= 92, cold
    assert cached.total() <= 66, cached
