"""A whole network, stored as ONNX graphs: one from images to scores, and perhaps a head that takes interventions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from elements_gen import ElementsError, RowDataset
from elements_gen.common.errors import suggestion

from ..backbones.pipeline import batch_size, run_batches
from ..runtime import graph_contract as contract
from .batch_independence import TRIED_IMAGES, require_independent_images
from .graphs import Graph
from .linear_heads import makes_the_classes
from .model_inputs import READS, Reads, as_input, input_batches
from .model_outputs import MAX_WIDTH, OUTPUTS, check_classes, class_predictions, read_outputs, unnamed_columns
from .schema import HEAD, NETWORK, FileSettings
from .scorer import ClassPredictions, Corrections, Images, Outputs, Scorer

HEAD_INPUTS = ("scores", "embeddings", "truth", "corrected")
_MOST_IMAGES, _MOST_ROWS = 32, 256


def activations_output(reads: Reads) -> str:
    """The name of a graph's own activations. It must differ from that of the input."""
    return "hidden_activations" if reads == "activations" else "activations"


@dataclass
class StoredNetwork(Scorer):
    """A network that ONNX Runtime runs."""

    graph: Graph
    """From `images`, or a backbone's `activations` or `feature_maps`, to `scores` and the other outputs."""
    head: Graph | None = None
    """From `scores` or `embeddings`, `truth` and `corrected` to `classes`."""
    names: list[str] | None = None
    """Those of its columns, if they are not the dataset's in its order."""
    classes: list[str] | None = None
    """Those of its head's outputs, likewise."""
    is_unnamed: bool = False
    """Whether columns without `names` are z0, z1 and so on."""

    def __post_init__(self) -> None:
        self.source = self.graph.source
        if len(self.graph.inputs) != 1 or not self.graph.inputs.keys() <= set(READS):
            raise ElementsError(
                f"{self.source} takes {list(self.graph.inputs)}. It needs one input, called `images`, or else "
                "`activations` or `feature_maps` of a backbone."
            )
        self.reads: Reads = next(form for form in READS if form in self.graph.inputs)
        self._activations = activations_output(self.reads)
        _require_ports(self.graph, "output", list(self.graph.outputs), (*OUTPUTS, self._activations), "scores")
        if self.head:
            known = [name for name in HEAD_INPUTS if name != "embeddings" or name in self.graph.outputs]
            _require_ports(self.head, "input", list(self.head.inputs), tuple(known), None)
            _require_ports(self.head, "output", list(self.head.outputs), ("classes",), "classes")
        self._column_count = self._class_count = 0
        self._head_is_linear: bool | None = None

    @property
    def concepts(self) -> list[str] | None:
        return self.names or (unnamed_columns(self._column_count) if self.is_unnamed else None) or None

    def check(self, data: RowDataset, aliases: Any) -> list[str]:
        """Also tries the graph on one blank input, so that one which never ends is found out soon."""
        if self.reads != "activations" and not data.has_images:
            raise ElementsError(f"{self.source} takes {self.reads}, and {data} holds activations alone.")
        shape = self.graph.inputs[self.reads].shape[1:]
        blank = [3, data.image_size, data.image_size] if self.reads == "images" else shape
        if self.reads == "images" and any(size not in (None, ours) for size, ours in zip(shape, blank, strict=False)):
            raise ElementsError(
                f"{self.source} takes images of shape {tuple(shape)}, and those of {data} are {tuple(blank)}. "
                "Export it for this dataset, with any resizing inside."
            )
        declared = self.graph.outputs["scores"].shape
        width = declared[1] if len(declared) == 2 else None
        if self.reads == "images":
            pixels = torch.zeros(1, 3, data.image_size, data.image_size)
            width = self.graph.run({"images": pixels}, torch.device("cpu"))["scores"].shape[-1]
        if self.is_unnamed and not self.names and not 0 < (width or 0) <= MAX_WIDTH:
            raise ElementsError(f"{self.source} must declare how many scores it gives: at most {MAX_WIDTH:,}.")
        unlisted = width if self.is_unnamed else len(data.label_space.concepts)
        self._column_count = len(self.names) if self.names else unlisted or 0
        self._class_count = len(self.classes or data.label_space.classes)
        return []

    def _forward(self, batch: Tensor, images: Images) -> dict[str, Tensor]:
        given = self.graph.run({self.reads: as_input(batch)}, images.device)
        if sum(values[0].nbytes for values in given.values()) * images.count > contract.MAX_MEMORY_BYTES:
            raise ElementsError(
                f"{self.source} gives more for {images.name} than the memory limit of "
                f"{contract.MAX_MEMORY_BYTES / 2**30:g} GB."
            )
        activations = given.pop(self._activations, None)
        try:
            outputs = read_outputs(given, len(batch), self._column_count, self._class_count)
        except ElementsError as error:
            raise ElementsError(f"{self.source}: {error}") from None
        if activations is None:
            return outputs
        if activations.ndim == 4:
            activations = activations.float().mean(dim=(2, 3))
        if activations.ndim != 2 or not 0 < activations.shape[1] <= MAX_WIDTH or not activations.isfinite().all():
            raise ElementsError(f"{self.source}: activations must be finite, and (n, d) with d up to {MAX_WIDTH:,}.")
        return outputs | {"activations": activations.float()}

    def _batch_size(self, images: Images) -> int:
        size = min(_MOST_IMAGES, batch_size(images.device, images.side)) if self.reads == "images" else _MOST_IMAGES
        return self.graph.fixed_batch_size or size

    def check_batches(self, images: Images) -> None:
        inputs = torch.cat(list(islice(input_batches(images, self.reads, 1), TRIED_IMAGES)))
        require_independent_images(self._forward_for(images), inputs, self._batch_size(images), self.source)

    def run(self, images: Images) -> dict[str, Tensor]:
        """The graph's outputs by name. `check` comes first."""
        batches = input_batches(images, self.reads, self._batch_size(images))
        return run_batches(self._forward_for(images), batches, images.count, f"Scoring {images.name}")

    def _forward_for(self, images: Images) -> Callable[[Tensor], dict[str, Tensor]]:
        shapes: dict[str, torch.Size] = {}

        def forward(batch: Tensor) -> dict[str, Tensor]:
            outputs = self._forward(batch, images)
            if any(shapes.setdefault(name, given.shape[1:]) != given.shape[1:] for name, given in outputs.items()):
                raise ElementsError(f"{self.source} gives outputs whose shape changes from batch to batch.")
            return outputs

        return forward

    def outputs(self, images: Images) -> Outputs:
        given, classes = self.run(images), None
        if "classes" in given:
            classes = class_predictions(given["classes"], self.classes, self._class_count)
            self._head_is_linear = self._head_is_linear is not False and makes_the_classes(
                self.graph.head_tensors, given["scores"], given["classes"]
            )
        return Outputs(given["scores"].double(), classes, given.get("activations"), given.get("embeddings"))

    def run_head(self, inputs: dict[str, Tensor], device: torch.device) -> Tensor:
        """The head's indices or logits."""
        assert self.head is not None
        parts: list[Tensor] = []
        for rows in torch.arange(len(inputs["truth"])).split(self.head.fixed_batch_size or _MOST_ROWS):
            classes = self.head.run({name: values[rows] for name, values in inputs.items()}, device)["classes"]
            check_classes(classes, len(rows), self._class_count, self.head.source)
            if classes.isnan().any() or (parts and parts[0].ndim != classes.ndim):
                raise ElementsError(f"{self.head.source} gives classes that hold NaN, or change their shape.")
            parts.append(classes)
        return torch.cat(parts)

    def classes_after_intervening(
        self, images: Images, outputs: Outputs, corrections: Corrections
    ) -> ClassPredictions | None:
        if self.head is None:
            return None
        given = (outputs.scores, outputs.embeddings, corrections.answers, corrections.cells)
        inputs = {name: values for name, values in zip(HEAD_INPUTS, given, strict=True) if values is not None}
        classes = self.run_head(inputs, images.device)
        return replace(class_predictions(classes, self.classes, self._class_count), has_every_class=True)

    @property
    def head_weight(self) -> Tensor | None:
        """The graph's `head.weight`, once it has been seen to make the classes from the scores."""
        return self.graph.head_tensors["head.weight"] if self._head_is_linear else None

    @property
    def own_backbone(self) -> dict[str, str] | None:
        return {"source": "onnx", "name": "the model's own"} if self._activations in self.graph.outputs else None

    @property
    def can_be_rerun(self) -> bool:
        return True

    def fingerprint(self) -> bytes:
        return self.graph.weights_digest.encode()

    def unnamed(self) -> "StoredNetwork":
        return replace(self, is_unnamed=True)

    def renamed(self, concepts: list[str]) -> "StoredNetwork":
        return replace(self, names=concepts)

    def write(self, folder: Path) -> dict[str, Any]:
        (folder / NETWORK).write_bytes(self.graph.content)
        if self.head:
            (folder / HEAD).write_bytes(self.head.content)
        return {
            "network": NETWORK,
            "head": HEAD if self.head else None,
            "concepts": self.names,
            "classes": self.classes,
        }


def _require_ports(graph: Graph, kind: str, names: list[str], known: tuple[str, ...], needed: str | None) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ElementsError(f"{graph.source} has the {kind} {unknown[0]!r}. {suggestion(unknown[0], known)}")
    if not names or (needed and needed not in names):
        raise ElementsError(f"{graph.source} has no {kind} called `{needed or known[0]}`. Add it.")


def read_network(path: Path, settings: FileSettings) -> StoredNetwork:
    graph = Graph.read(path, contract.SECONDS_PER_IMAGE)
    head = Graph.read(settings.head, contract.HEAD_SECONDS_PER_IMAGE) if settings.head else None
    network = StoredNetwork(graph, head, settings.concepts, settings.classes, bool(settings.match))
    if network.reads != "images" and settings.backbone is None:
        raise ElementsError(f"{path} reads a backbone's {network.reads}. Name the `backbone` in submission.yaml.")
    return network
