"""A live model that is saved as a whole network, once its graphs are seen to give what it gives."""

import copy
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError, RowDataset

from ..runtime import graph_contract as contract
from ..runtime.devices import exact_fp32
from ..runtime.torch_settings import uncompiled
from .frozen_graphs import fixed_batch_size
from .graphs import Graph
from .model_inputs import as_input, input_batches
from .model_outputs import by_name, unwrapped
from .models import LiveModel, ModelParts
from .networks import StoredNetwork, activations_output
from .schema import HEAD, NETWORK
from .scorer import Images

TOLERANCE = 1e-3
"""Of the largest difference, as a share of the largest value."""
_EXAMPLE_ROWS = 4
_FIXED_ROWS = 64
"""The batch size of a graph that needs a fixed one, and takes neither images nor feature maps."""


class NotExportable(ElementsError):
    """A model cannot be stored as a graph. `reason` says why."""

    def __init__(self, reason: str, outcome: str = "") -> None:
        self.reason = reason
        outcome = outcome or "`evaluate(model, data, save=DIR)` without `export` saves its scores as a table."
        super().__init__(f"The model cannot be exported. {reason}\n{outcome}")


class ExportingModel(LiveModel):
    """It is scored live. `write` exports it for `data`, and checks its graphs on the real images of `samples`."""

    def __init__(
        self, parts: ModelParts, data: RowDataset, samples: list[Images], precision: str, callers_dtype: torch.dtype
    ) -> None:
        super().__init__(parts, len(data.label_space.classes), precision, callers_dtype)
        self._data, self._samples = data, samples

    @property
    def can_be_rerun(self) -> bool:
        return True

    def fingerprint(self) -> bytes:
        digest = hashlib.sha256()
        with self:
            for module in self._borrowed.modules:
                for values in (*module.parameters(), *module.buffers()):
                    digest.update(values.detach().cpu().double().numpy().tobytes())
        return digest.digest()

    def renamed(self, concepts: list[str]) -> "ExportingModel":
        twin = copy.copy(self)
        twin.parts, twin._splits = replace(self.parts, concepts=concepts), {}
        return twin

    def write(self, folder: Path) -> dict[str, Any]:
        return self.exported().write(folder)

    @exact_fp32()
    def exported(self) -> StoredNetwork:
        """The model as graphs. Raises `NotExportable` if there are none, or if they give something else."""
        precision, self.precision = self.precision, "fp32"
        try:
            with self, uncompiled():
                expected = [self._run(images) for images in self._samples]
                graph, head = self._graph(list(expected[0])), self._head_graph(expected[0])
                network = StoredNetwork(graph, head, self.concepts, self.parts.classes)
                network.check(self._data, {})
                for images, outputs in zip(self._samples, expected, strict=True):
                    self._compare(network, images, outputs)
                return network
        except ElementsError as error:
            raise NotExportable(str(error)) from error
        finally:
            self.precision = precision

    def _traced(
        self,
        function: Callable[..., Mapping[str, Tensor]],
        inputs: dict[str, Tensor],
        outputs: list[str],
        tensors: Mapping[str, Tensor],
    ) -> bytes:
        """For any batch size, or else for one."""
        from .tracing import graph_of  # onnx is slow to import

        assert self._form is not None
        device, modules = self._form.device, self._borrowed.modules

        def graph(count: int, any_batch: bool) -> bytes:
            rows = torch.arange(fixed_batch_size(modules) or count)
            examples = {name: values[rows % len(values)].contiguous().to(device) for name, values in inputs.items()}
            with self._calling(device):
                return graph_of(function, modules, examples, outputs, tensors, any_batch)

        try:
            return graph(_EXAMPLE_ROWS, any_batch=True)
        except ElementsError:
            takes_images = any(values.ndim == 4 for values in inputs.values())
            return graph(_EXAMPLE_ROWS if takes_images else _FIXED_ROWS, any_batch=False)

    def _graph(self, outputs: list[str]) -> Graph:
        assert self._form is not None
        images, reads, dtype = self._samples[0], self.parts.reads, self._form.dtype or torch.float32
        steps = self._preprocessing(self._form.device)
        activations_name = activations_output(reads)

        def forward(inputs: Tensor) -> dict[str, Tensor]:
            for step in steps:
                inputs = step(inputs)
            result, activations = self._call(inputs.to(dtype), self._tap.traced)
            given = {name: unwrapped(values) for name, values in by_name(result).items()}
            return given | {"scores": given["scores"].float(), activations_name: activations}

        example = as_input(next(input_batches(images, reads, _EXAMPLE_ROWS)))
        names = [activations_name if name == "activations" else name for name in outputs]
        head = {"head.weight": self._head.weight, "head.bias": self._head.bias} if self._head else {}
        tensors = {name: values for name, values in head.items() if values is not None}
        return Graph(self._traced(forward, {reads: example}, names, tensors), NETWORK, contract.SECONDS_PER_IMAGE)

    def _preprocessing(self, device: torch.device) -> list[Callable[[Tensor], Tensor]]:
        if self.parts.preprocess is None:
            return []
        from .graph_preprocessing import as_tensor_steps  # timm and torchvision are slow to import

        side = self._data.image_size
        if any(picture.size != (side, side) for images in self._samples for picture in images.pictures()):
            raise ElementsError(
                f"`preprocess` gets this dataset's pictures in their own sizes, and a graph gets them at {side} px. "
                "Leave it out, and normalise in the model's `forward`."
            )
        return as_tensor_steps(self.parts.preprocess, side, device)

    def _head_graph(self, outputs: dict[str, Tensor]) -> Graph | None:
        intervene = self.parts.intervene
        if intervene is None:
            return None
        inputs = _head_inputs(outputs)
        dtype = outputs.get("embeddings", outputs["scores"]).dtype

        def forward(bottleneck: Tensor, truth: Tensor, corrected: Tensor) -> dict[str, Tensor]:
            classes = intervene(bottleneck.to(dtype).clone(), truth.to(dtype).clone(), corrected.clone())
            return {"classes": unwrapped(classes)}

        return Graph(self._traced(forward, inputs, ["classes"], {}), HEAD, contract.HEAD_SECONDS_PER_IMAGE)

    def _compare(self, network: StoredNetwork, images: Images, expected: dict[str, Tensor]) -> None:
        found = network.run(images)
        for name, values in expected.items():
            _require_alike(found[name], values, f"{name} for {images.name}")
        if network.head:
            inputs = _head_inputs(expected)
            live = self._intervened(expected, inputs["truth"], inputs["corrected"])
            _require_alike(network.run_head(inputs, images.device), live, f"classes for corrected {images.name}")


def _head_inputs(outputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Random answers, for none of the first image's concepts and ever more up to all of the last's."""
    generator, shape = torch.Generator().manual_seed(0), outputs["scores"].shape
    truth = (torch.rand(shape, generator=generator) < 0.5).float()
    corrected = torch.rand(shape, generator=generator) < torch.linspace(0, 1, shape[0])[:, None]
    name = "embeddings" if "embeddings" in outputs else "scores"
    return {name: outputs[name].float(), "truth": truth, "corrected": corrected}


def _require_alike(found: Tensor, expected: Tensor, subject: str) -> None:
    """Class indices (n,) must be equal."""
    found, expected = found.cpu().double(), expected.cpu().double()
    if found.shape != expected.shape:
        raise ElementsError(f"The graph's {subject} have shape {tuple(found.shape)}, not {tuple(expected.shape)}.")
    allowed = TOLERANCE * float(expected.nan_to_num(0, 0, 0).abs().max()) if expected.ndim > 1 else 0
    if not torch.allclose(found, expected, rtol=0, atol=allowed):
        raise ElementsError(
            f"The graph's {subject} differ from the model's by up to {float((found - expected).abs().max()):.3g}, "
            f"where {allowed:.3g} is allowed. The model may be random, keep a state, mix the images of a batch, "
            "or work in half precision."
        )
