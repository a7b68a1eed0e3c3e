"""ONNX submissions that are written without any exporter."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WEIGHT = np.random.default_rng(0).normal(size=(3, 10)).astype(np.float32)
node = helper.make_node


def port(name, shape=None, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def tensor(name, values):
    return numpy_helper.from_array(np.asarray(values), name)


def colour_model(extra=(), tensors=(), batch="n", weight=WEIGHT, functions=()):
    """The mean colour times `weight`, less `offset`, which the `extra` nodes may give."""
    nodes = [
        node("GlobalAveragePool", ["images"], ["pooled"]),
        node("Flatten", ["pooled"], ["activations"]),
        node("MatMul", ["activations", "weight"], ["product"]),
        *(extra or [node("Constant", [], ["offset"], value_float=0.5)]),
        node("Sub", ["product", "offset"], ["scores"]),
    ]
    inputs, outputs = [port("images", [batch, 3, "h", "w"])], [port("scores"), port("activations")]
    graph = helper.make_graph(nodes, "g", inputs, outputs, [tensor("weight", weight), *tensors])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("mine", 1), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=functions)


def endless_model():
    flags = [port(name, [], TensorProto.BOOL) for name in ("go", "go_on")]
    steps = [node("Identity", ["go"], ["go_on"]), node("Sin", ["x"], ["y"])]
    inputs = [port("i", [], TensorProto.INT64), flags[0], port("x")]
    body = helper.make_graph(steps, "body", inputs, [flags[1], port("y")])
    return colour_model([node("Loop", ["", "yes", "product"], ["offset"], body=body)], [tensor("yes", True)])


def submit(model, folder, more=""):
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model)
    (folder / "submission.yaml").write_text(f"name: mine\nnetwork: model.onnx\nscale: logit\n{more}")
    return folder
