"""A projection: layers from a backbone's activations to concept scores, and perhaps a head on those."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from elements_gen import ElementsError
from elements_gen.common.files import atomically

from ..fitting.blocks import in_blocks
from ..fitting.linear import Linear, only_top
from .model_outputs import as_names, as_tensor, unnamed_columns
from .schema import PROJECTION, FileSettings, HeadInput
from .scorer import ClassPredictions, Corrections, Images, Outputs, Scorer

MAX_BYTES = 512 << 20


def as_linear(layer: Any) -> Linear:
    """A float32 copy of a `Linear`, an `nn.Linear`, or a pair of weight and bias."""
    if isinstance(layer, nn.Linear):
        layer = layer.weight, layer.bias
    if not (isinstance(layer, tuple | list) and len(layer) == 2):
        raise ElementsError(
            f"A layer of a Projection cannot be a {type(layer).__name__}. Give an nn.Linear or (weight, bias); "
            "for several, give the last as `output` and the others as `hidden`."
        )
    weight = as_tensor(layer[0], "A layer's weight")
    bias = weight.new_zeros(weight.shape[:1]) if layer[1] is None else as_tensor(layer[1], "A layer's bias")
    return Linear(weight.to(torch.float32, copy=True), bias.to(torch.float32, copy=True))


@dataclass(frozen=True)
class Projection(Scorer):
    """Layers from a backbone's activations to concept scores.

    Each layer may be given as an `nn.Linear` or as (weight, bias), and is copied.

    Args:
        output: The layer that gives the scores.
        concepts: The names of its outputs, if they are not the dataset's in its order.
        scale: logit, probability or unscaled.
        hidden: The layers before it.
        between_layers: relu or softmax.
        head: A layer from the scores to class logits.
        classes: The names of the head's outputs.
        source: What messages call it.
        head_reads: What the head takes: the `scores`, their `probabilities`, or `decisions` of 0 and 1.
        top_k: Keep only this many of an image's highest scores, where they are positive. The others become 0.
    """

    output: Linear
    concepts: list[str] | None = None
    scale: str = "logit"
    hidden: tuple[Linear, ...] = ()
    between_layers: str = "relu"
    head: Linear | None = None
    classes: list[str] | None = None
    source: str = "The projection"
    head_reads: str = "scores"
    top_k: int | None = None

    def __post_init__(self) -> None:
        if self.between_layers not in ("relu", "softmax"):
            raise ElementsError(f"between_layers must be relu or softmax, not {self.between_layers}.")
        if self.head_reads not in get_args(HeadInput):
            raise ElementsError(f"head_reads must be scores, probabilities or decisions, not {self.head_reads}.")
        if self.head_reads != "scores" and self.scale == "unscaled":
            raise ElementsError(f"Unscaled scores have no {self.head_reads} for a head to read.")
        hidden = [self.hidden] if isinstance(self.hidden, Linear | nn.Linear) else self.hidden
        settled = {
            "output": as_linear(self.output),
            "hidden": tuple(map(as_linear, hidden)),
            "head": None if self.head is None else as_linear(self.head),
            "concepts": as_names(self.concepts, "concepts"),
            "classes": as_names(self.classes, "classes"),
        }
        for field, value in settled.items():
            object.__setattr__(self, field, value)

    def __call__(self, activations: Tensor) -> Tensor:
        first = (*self.hidden, self.output)[0].weight
        if first.shape[1] != activations.shape[1]:
            raise ElementsError(
                f"{self.source} has weights of shape {tuple(first.shape)}, but the backbone gives "
                f"{activations.shape[1]} activations. It must be ({len(first)}, {activations.shape[1]}); "
                "check the backbone and its layer."
            )
        for layer in self.hidden:
            activations = layer(activations).relu() if self.between_layers == "relu" else layer(activations).softmax(1)
        scores = self.output(activations)
        return scores if self.top_k is None else only_top(scores, self.top_k)

    def outputs(self, images: Images) -> Outputs:
        scores = self(images.activations)
        if self.head is None or self.classes is None:
            return Outputs(scores)
        return Outputs(scores, self._classes_from(self.head_inputs(scores)))

    def _classes_from(self, inputs: Tensor) -> ClassPredictions:
        head, classes = self.head, self.classes
        assert head is not None and classes is not None
        return ClassPredictions(in_blocks(lambda rows: head(rows).argmax(dim=1), len(classes), inputs), classes)

    def head_inputs(self, scores: Tensor) -> Tensor:
        """What the head takes (n, K), from the `scores`."""
        if self.head_reads == "scores":
            return scores
        probabilities = scores.sigmoid() if self.scale == "logit" else scores
        return probabilities if self.head_reads == "probabilities" else (probabilities > 0.5).to(scores)

    def classes_after_intervening(
        self, images: Images, outputs: Outputs, corrections: Corrections
    ) -> ClassPredictions | None:
        if self.head is None or self.classes is None:
            return None
        answers = corrections.answers_as_scores() if self.head_reads == "scores" else corrections.answers
        inputs = torch.where(corrections.cells, answers, self.head_inputs(outputs.scores))
        return self._classes_from(inputs)

    @property
    def head_weight(self) -> Tensor | None:
        return None if self.head is None else self.head.weight

    def renamed(self, concepts: list[str]) -> "Projection":
        return replace(self, concepts=concepts)

    def fingerprint(self) -> bytes:
        return b"".join(layer.weight.cpu().numpy().tobytes() for layer in (*self.hidden, self.output))

    @property
    def directions(self) -> Tensor | None:
        return None if self.hidden or self.top_k else self.output.weight

    @property
    def can_be_rerun(self) -> bool:
        return True

    @property
    def may_squash_logits(self) -> bool:
        return False

    def _layers(self) -> dict[str, Linear]:
        hidden = {f"hidden.{number}.": layer for number, layer in enumerate(self.hidden)}
        return hidden | {"": self.output} | ({"head.": self.head} if self.head else {})

    def checked(self) -> "Projection":
        before = None
        sizes = {"": len(self.concepts or ()), "head.": len(self.classes or ())}
        for prefix, (weight, bias) in self._layers().items():
            fits = weight.ndim == 2 and before in (None, weight.shape[1]) and sizes.get(prefix) in (None, len(weight))
            if not fits or bias.shape != weight.shape[:1]:
                rows = sizes.get(prefix, "outputs")
                raise ElementsError(
                    f"{self.source}: {prefix}weight has shape {tuple(weight.shape)} and {prefix}bias "
                    f"{tuple(bias.shape)}. They must be ({rows}, {before or 'd'}) and ({rows},): a row for each "
                    f"name in `{'classes' if prefix == 'head.' else 'concepts'}`."
                )
            if not (weight.isfinite().all() and bias.isfinite().all()):
                raise ElementsError(
                    f"{self.source}: {prefix}weight or {prefix}bias holds NaN or infinity. Fit it again."
                )
            before = len(weight)
        return self

    def write(self, folder: Path) -> dict[str, Any]:
        tensors = {
            prefix + name: values.detach().to("cpu", torch.float32, copy=True).contiguous()
            for prefix, layer in self._layers().items()
            for name, values in layer._asdict().items()
        }
        with atomically(folder / PROJECTION) as partial:
            save_file(tensors, partial)
        between_layers = self.between_layers if self.hidden else None
        return {
            "projection": PROJECTION,
            "concepts": self.concepts,
            "between_layers": between_layers,
            "classes": self.classes,
            "top_k": self.top_k,
            "head_reads": None if self.head_reads == "scores" else self.head_reads,
        }


def read_projection(path: Path, settings: FileSettings) -> Projection:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise ElementsError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB for a projection.")
    try:
        tensors = {name: values.float() for name, values in load_file(path).items()}
    except (OSError, SafetensorError) as error:
        raise ElementsError(f"{path} is missing, damaged, or not a safetensors file ({error}).") from None

    def take(prefix: str) -> Linear:
        if missing := [prefix + name for name in Linear._fields if prefix + name not in tensors]:
            raise ElementsError(f"{path} has no tensor `{missing[0]}`. It needs `weight` (K, d) and `bias` (K).")
        return Linear(tensors.pop(prefix + "weight"), tensors.pop(prefix + "bias"))

    output, head = take(""), take("head.") if "head.weight" in tensors else None
    hidden: list[Linear] = []
    while f"hidden.{len(hidden)}.weight" in tensors:
        hidden.append(take(f"hidden.{len(hidden)}."))
    if tensors:
        raise ElementsError(f"{path} holds a tensor `{min(tensors)}` that would play no part in the scores. Remove it.")
    return Projection(
        output,
        settings.concepts or unnamed_columns(output.weight.shape[:1].numel()),
        settings.scale,
        tuple(hidden),
        settings.between_layers,
        head,
        settings.classes,
        str(path),
        settings.head_reads,
        settings.top_k,
    ).checked()
