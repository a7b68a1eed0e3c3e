"""A graph is data: it is scored like the function that it states, and can harm nobody."""

import subprocess
import sys

import numpy as np
import onnxruntime
import psutil
import pytest
import torch
from graphs_by_hand import WEIGHT, colour_model, endless_model, node, port, submit, tensor
from onnx import TensorProto, helper

from elements_gen import Part
from evaluator import ElementsError, evaluate, read_submission
from evaluator.runtime import graph_contract
from evaluator.runtime.devices import say_once


def test_a_handmade_graph_with_a_fixed_batch_scores_as_its_formula(synthetic, tmp_path):
    images = synthetic.view.images(Part("task", "test"))
    scorer = read_submission(submit(colour_model(batch=7), tmp_path)).scorer
    scorer.check(synthetic.data, {})
    colours = np.concatenate(list(images.pixels())).mean(axis=(1, 2)) / 255
    outputs = scorer.outputs(images)
    assert np.allclose(outputs.scores, colours @ WEIGHT - 0.5, atol=1e-3)
    assert np.allclose(outputs.activations, colours, atol=1e-3) and scorer.can_be_rerun


def test_the_fingerprint_follows_the_weights_alone(tmp_path):
    models = colour_model(), colour_model(batch=3), colour_model(weight=WEIGHT + 1)
    first, same, other = (read_submission(submit(model, tmp_path)).scorer.fingerprint() for model in models)
    assert first == same != other


def test_unnamed_columns_are_counted(tiny, tmp_path):
    folder = submit(colour_model(weight=WEIGHT[:, :3]), tmp_path, "match: true")
    scorer = read_submission(folder).scorer
    scorer.check(tiny, {})
    assert scorer.concepts == ["z0", "z1", "z2"]


def outside_tensor():
    values = tensor("far", np.float32(1))
    values.ClearField("raw_data")
    values.data_location = TensorProto.EXTERNAL
    values.external_data.add(key="location", value="weights.bin")
    return values


def in_a_branch(inner):
    branch = helper.make_graph([inner], "branch", [], [port("inner")])
    return colour_model(
        [node("If", ["yes"], ["offset"], then_branch=branch, else_branch=branch)], [tensor("yes", True)]
    )


def in_a_function(inner):
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    function = helper.make_function("mine", "Own", ["product"], ["inner"], [inner], opsets)
    return colour_model([node("Own", ["product"], ["offset"], domain="mine")], functions=[function])


CUSTOM = node("Gelu", ["product"], ["inner"], domain="com.microsoft")
OUTSIDE = node("Constant", [], ["inner"], value=outside_tensor())
HUGE = [node("Expand", ["one", "size"], ["all"]), node("ReduceSum", ["all"], ["offset"], keepdims=0)]


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (in_a_branch(CUSTOM), "custom operator 'com.microsoft.Gelu'"),
        (in_a_function(CUSTOM), "custom operator"),
        (in_a_branch(OUTSIDE), "outside file"),
        (in_a_function(OUTSIDE), "outside file"),
        (colour_model(tensors=[outside_tensor()]), "outside file"),
        (colour_model([node("RandomNormalLike", ["product"], ["offset"])]), "random numbers"),
        (colour_model(HUGE, [tensor("one", np.float32(1)), tensor("size", [2_000_000_000])]), "memory limit"),
        (colour_model(weight=WEIGHT[:, :3]), "3\\) for .* 10 concepts"),
        (b"no graph", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_graph_fails_by_name(tiny, tmp_path, model, words):
    with pytest.raises(ElementsError, match=f"model.onnx.*{words}"):
        evaluate(submit(model, tmp_path), tiny)


def test_a_function_of_standard_operators_is_run(tmp_path):
    graph = read_submission(submit(in_a_function(node("Identity", ["product"], ["inner"])), tmp_path)).scorer.graph
    assert not graph.run({"images": torch.rand(2, 3, 4, 4)}, torch.device("cpu"))["scores"].any()


def test_the_limits_on_time_and_size(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(graph_contract, "SPARE_SECONDS", 0)
    with pytest.raises(ElementsError, match=r"model\.onnx is past the time limit"):
        evaluate(submit(endless_model(), tmp_path), tiny)
    monkeypatch.setattr(graph_contract, "MAX_FILE_BYTES", 100)
    with pytest.raises(ElementsError, match="size limit"):
        read_submission(tmp_path)


def test_a_head_outside_the_folder_is_refused(tmp_path):
    with pytest.raises(ElementsError, match="leaves the submission folder"):
        read_submission(submit(colour_model(), tmp_path, "head: ../head.onnx"))


UNGUARDED = """
import sys, numpy as np
from evaluator.runtime.graph_process import GraphProcess
process, graph = GraphProcess("it"), np.fromfile(sys.argv[1], np.uint8)
process.ask({"task": "load", "gpu": None, "threads": 1, "memory": 1 << 32}, {"graph": graph}, 60, "")
print(flush=True)
process.ask({"task": "run"}, {"images": np.zeros((1, 3, 4, 4), np.float32)}, 600, "")
"""


def test_an_endless_graph_ends_with_its_caller(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    command = [sys.executable, tmp_path / "script.py", submit(endless_model(), tmp_path) / "model.onnx"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as caller:
        caller.stdout.readline()
        worker = psutil.Process(caller.pid).children()[0]
        worker.cpu_percent(0.3)
        caller.kill()
    for _ in range(100):
        if not psutil.wait_procs([worker], 0.1)[1] or worker.status() == psutil.STATUS_ZOMBIE:
            return
    worker.kill()
    pytest.fail("The graph outlived its caller.")


def test_a_graph_that_cannot_use_the_gpu_says_so_once(tmp_path, capsys):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")
    say_once.cache_clear()
    for name in ("first", "second"):
        graph = read_submission(submit(colour_model(), tmp_path / name)).scorer.graph
        graph.run({"images": torch.zeros(1, 3, 8, 8)}, torch.device("cuda"))
    assert capsys.readouterr().err.count("run on the CPU, since this ONNX Runtime is built without CUDA") == 1
