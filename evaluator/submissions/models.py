"""A user's own module or function, run on the dataset's images. Its results are never cached."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from elements_gen import Dataset, ElementsError, Scenes, suggestion

from ..backbones.network import drawn, pooled, tapped
from ..backbones.pipeline import batch_size, rebatched, run_batches
from ..backbones.spec import BackboneSpec
from ..bench import Part
from ..devices import computing_in
from .tables import Table

OUTPUTS = ("scores", "classes", "embeddings")
Intervene = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From embeddings (n, K, e), true concepts (n, K) and the cells to correct (n, K), to class logits."""


@contextmanager
def evaluating(*models: Any) -> Iterator[None]:
    """Put modules in evaluation mode, and give each submodule its own mode back."""
    modes = {part: part.training for model in models if isinstance(model, nn.Module) for part in model.modules()}
    try:
        for model in models:
            if isinstance(model, nn.Module):
                model.eval()
        yield
    finally:
        for part, training in modes.items():
            part.training = training


class LiveModel:
    def __init__(
        self,
        model: Callable[[Tensor], Any],
        concepts: list[str],
        classes: int,
        device: torch.device,
        preprocess: Callable[[Image.Image], Any] | None = None,
        backbone: Callable[[Tensor], Any] | None = None,
        layer: str | None = None,
        intervene: Intervene | None = None,
        precision: str = "fp32",
    ) -> None:
        self.model, self.concepts, self.device, self.preprocess = model, concepts, device, preprocess
        self.backbone, self.layer, self.intervene, self.precision = backbone, layer, intervene, precision
        self.has_activations = backbone is not None or layer is not None
        self.classes = classes
        if layer is not None and not (
            isinstance(layer, str) and isinstance(model if backbone is None else backbone, nn.Module)
        ):
            raise ElementsError('`layer` is the name of a submodule of an nn.Module, such as "encoder" or "4".')
        # The model stays where its owner put it. A plain function gets its inputs on the CPU.
        weights = [weight for one in (model, backbone) if isinstance(one, nn.Module) for weight in one.parameters()]
        self.home = weights[0].device if weights else torch.device("cpu")
        self.dtype = weights[0].dtype if weights else torch.float32
        self.outputs: dict[Part, dict[str, Tensor]] = {}

    def _inputs(self, images: Tensor) -> Tensor:
        if self.preprocess is None:
            return images.to(self.home).permute(0, 3, 1, 2).contiguous().to(self.dtype).div_(255)
        prepared = [self.preprocess(Image.fromarray(one)) for one in images.numpy()]
        if not isinstance(prepared[0], Tensor | np.ndarray):
            raise ElementsError(
                f"`preprocess` gives a {type(prepared[0]).__name__}. It must end in a tensor: add ToTensor."
            )
        return torch.stack([torch.as_tensor(one) for one in prepared]).to(self.home)

    def _forward(self, images: Tensor) -> dict[str, Tensor]:
        inputs = self._inputs(images)
        with computing_in(self.precision, self.home), ExitStack() as stack:
            owner: Any = self.model if self.backbone is None else self.backbone
            seen = stack.enter_context(tapped(owner, self.layer)) if self.layer else []
            outputs = self._named(self.model(inputs.clone()), len(inputs))
            if self.backbone is not None and not seen:
                result = self.backbone(inputs)
                seen += (
                    []
                    if self.layer
                    else [pooled(torch.as_tensor(result) if isinstance(result, np.ndarray) else result)]
                )
        if self.has_activations and not seen:
            raise ElementsError(f"The layer {self.layer} never runs. Choose another.")
        if seen and not seen[-1].isfinite().all():
            raise ElementsError("The backbone gives NaN or infinite activations.")
        return outputs | ({"activations": seen[-1]} if seen else {})

    def _named(self, result: Any, count: int) -> dict[str, Tensor]:
        if isinstance(result, tuple):
            raise ElementsError(
                'The model returns a tuple. Return the concept scores alone, or {"scores": ..., "classes": ...}.'
            )
        result = result if isinstance(result, Mapping) else {"scores": result}
        if unknown := [key for key in result if key not in OUTPUTS]:
            raise ElementsError(f"The model returns {unknown[0]!r}. {suggestion(str(unknown[0]), OUTPUTS)}")
        outputs = {key: torch.as_tensor(value).detach() for key, value in result.items()}
        shape = tuple(outputs["scores"].shape) if "scores" in outputs else None
        if shape != (count, len(self.concepts)):
            raise ElementsError(
                f"The model gives scores of shape {shape} for {count} images and {len(self.concepts)} concepts. "
                "Pass the names of its columns as `concepts`."
            )
        if "embeddings" in outputs and (outputs["embeddings"].ndim != 3 or outputs["embeddings"].shape[:2] != shape):
            raise ElementsError(
                f"Embeddings must be (images, concepts, width), not {tuple(outputs['embeddings'].shape)}."
            )
        if "classes" in outputs and outputs["classes"].ndim == 2:
            if (width := outputs["classes"].shape[1]) != self.classes:
                raise ElementsError(f"The model gives logits for {width} classes, and the dataset has {self.classes}.")
            outputs["classes"] = outputs["classes"].argmax(dim=1)
        return outputs

    def _run(self, batches: Iterable[np.ndarray], total: int, side: int, description: str) -> dict[str, Tensor]:
        with evaluating(self.model, self.backbone):
            outputs = run_batches(self._forward, rebatched(batches, batch_size(self.home, side)), total, description)
        return {key: values if key == "scores" else values.float().to(self.device) for key, values in outputs.items()}

    def on_split(self, data: Dataset, domain: str, split: str) -> dict[str, Tensor]:
        if (domain, split) not in self.outputs:
            rows, images = data.split(domain, split).rows, data.images(domain, split)
            self.outputs[domain, split] = self._run(images, rows, data.image_size, f"Scoring {domain}/{split}")
        return self.outputs[domain, split]

    def on_scenes(self, scenes: Scenes) -> dict[str, Tensor]:
        outputs = self._run(drawn(scenes), len(scenes), scenes.image_size, "Scoring changed scenes")
        if not outputs["scores"].isfinite().all():
            raise ElementsError("The model gives NaN or infinite scores on changed scenes.")
        return outputs | {"scores": outputs["scores"].float().to(self.device)}

    def table(self, data: Dataset, parts: list[Part]) -> Table:
        outputs = [self.on_split(data, *part) for part in parts]
        ids = [one for part in parts for one in data.table(*part, ["id"])["id"].to_pylist()]
        values = torch.cat([one["scores"] for one in outputs]).cpu().double().numpy()
        predicted = [f"{index:g}" for one in outputs if "classes" in one for index in one["classes"].tolist()]
        return Table("The model", ids, self.concepts, values, predicted or None)


class OwnBackbone:
    """A live model's activations, as a backbone."""

    spec: BackboneSpec | None = None
    key: dict[str, Any] | None = None

    def __init__(self, live: LiveModel) -> None:
        self.live = live

    def activations(self, data: Dataset, domain: str, split: str) -> Tensor:
        return self.live.on_split(data, domain, split)["activations"]

    def on_scenes(self, scenes: Scenes) -> Tensor:
        return self.live.on_scenes(scenes)["activations"]
