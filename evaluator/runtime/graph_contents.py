"""What an ONNX file holds, and whether that is data alone."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx import numpy_helper

HEAD_TENSORS = ("head.weight", "head.bias")
_STANDARD_DOMAINS = {"": "", "ai.onnx": "", "ai.onnx.ml": "ai.onnx.ml"}
_RANDOM = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial")


class Refused(Exception):
    """The message continues a sentence that starts with the graph's name."""


def parts_of(message: Any) -> Iterator[Any]:
    """A protobuf message and all within it: subgraphs, functions, attributes and sparse tensors too."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type is None:
            continue
        value = getattr(message, field.name)
        if not hasattr(value, "DESCRIPTOR"):
            for item in value:
                yield from parts_of(item)
        elif message.HasField(field.name):
            yield from parts_of(value)


def checked_model(content: bytes) -> onnx.ModelProto:
    """The model with its functions written out, so that none can stand for a runtime's operator of the same name."""
    model = onnx.load_model_from_string(content)
    _refuse_all_but_data(model, {(function.domain, function.name) for function in model.functions})
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
        _refuse_all_but_data(model, set())
    model.ClearField("metadata_props")  # ONNX Runtime can be made to read its settings there
    return model


def _refuse_all_but_data(model: onnx.ModelProto, functions: set[tuple[str, str]]) -> None:
    for part in parts_of(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location == part.EXTERNAL):
            raise Refused(
                f"keeps the tensor {part.name[:80]!r} in an outside file (external data). Save it as one file."
            )
        if not isinstance(part, onnx.NodeProto) or (part.domain, part.op_type) in functions:
            continue
        if part.domain not in _STANDARD_DOMAINS or not onnx.defs.has(part.op_type, _STANDARD_DOMAINS[part.domain]):
            name = f"{part.domain}.{part.op_type}".lstrip(".")
            raise Refused(f"uses the custom operator {name[:80]!r}. Only ONNX's standard operators are run.")
        if part.op_type in _RANDOM:
            raise Refused(f"draws random numbers ({part.op_type}), so its scores cannot be repeated. Remove the noise.")


def weights_digest(model: onnx.ModelProto) -> str:
    """The same however the tensors are named and ordered."""
    tensors = (numpy_helper.to_array(part) for part in parts_of(model) if isinstance(part, onnx.TensorProto))
    digests = {hashlib.sha256(tensor.tobytes()).digest() for tensor in tensors if tensor.dtype.kind != "O"}
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def head_tensors(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    named = (tensor for tensor in model.graph.initializer if tensor.name in HEAD_TENSORS)
    return {tensor.name: numpy_helper.to_array(tensor).astype(np.float32) for tensor in named}


def without_exporters_remarks(model: onnx.ModelProto) -> None:
    """Remove the stack traces and source paths that an exporter leaves on each node."""
    for part in parts_of(model):
        for name in ("doc_string", "metadata_props"):
            if name in part.DESCRIPTOR.fields_by_name:
                part.ClearField(name)
