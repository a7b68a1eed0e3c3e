"""A user's own module or function, run on the dataset's images. Its results are never cached."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from elements_gen import ElementsError

from ..backbones.layers import LayerTap, Layout
from ..backbones.pipeline import batch_size, run_batches
from ..runtime.devices import computing_in
from ..runtime.memory import is_out_of_memory
from ..runtime.torch_settings import default_dtype, seeded, uncompiled
from .batch_independence import TRIED_IMAGES, require_independent_images
from .borrowing import BorrowedModules
from .frozen_graphs import fixed_batch_size, in_batches_of, refuse_training_graphs, runnable
from .linear_heads import linear_head
from .model_inputs import Reads, as_input, input_batches
from .model_outputs import (
    MAX_WIDTH,
    as_tensor,
    check_classes,
    class_predictions,
    read_outputs,
    require_columns_in_order,
    unnamed_columns,
)
from .reachable_modules import modules_behind
from .scorer import ClassPredictions, Corrections, Images, Outputs, Scorer
from .tables import Table

Intervene = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From embeddings (n, K, e) or else scores (n, K), true concepts (n, K) and the cells to correct, to class logits."""
Batch = Tensor | list[Image.Image]
"""Pixels (n, side, side, 3), activations (n, d), feature maps (n, d, h, w), or pictures for `preprocess`."""
_ACTIVATION_ROWS = 256


@dataclass(frozen=True)
class ModelParts:
    """What the user handed to `evaluate`, which describes each."""

    model: Callable[[Tensor], Any]
    concepts: list[str] | None
    """None until unnamed columns have been counted."""
    classes: list[str] | None = None
    preprocess: Callable[[Image.Image], Any] | None = None
    backbone: Callable[[Tensor], Any] | None = None
    layer: str | None = None
    layout: Layout | None = None
    intervene: Intervene | None = None
    reads: Reads = "images"


@dataclass(frozen=True)
class InputForm:
    """Where a model takes its inputs, and in which type."""

    device: torch.device
    dtype: torch.dtype | None = None
    """None is float32, or whatever `preprocess` gives."""


class TraceableTap(LayerTap):
    def traced(self, forward: Callable[[Tensor], Any], inputs: Tensor) -> tuple[Any, Tensor]:
        """As `run`, after that has been used once, and in a way that an exporter can follow for any batch size."""
        outputs: list[Tensor] = []
        if self._layer is None:
            outputs.append(self._tensor_in(result := forward(inputs)))
        else:
            with self._layer.register_forward_hook(lambda _, __, out: outputs.append(self._tensor_in(out).clone())):
                result = forward(inputs)
        return result, self._pooled(outputs[-1], inputs.shape[0])


class LiveModel(Scorer):
    """Its modules are in evaluation mode while it runs or a `with` block lasts, and as they were afterwards.

    `class_count` is the dataset's. The user's code runs under autocast in this `precision`, and with `callers_dtype` as
    torch's default type.
    """

    source = "The model"

    def __init__(self, parts: ModelParts, class_count: int, precision: str, callers_dtype: torch.dtype) -> None:
        self.parts, self.precision, self.callers_dtype = parts, precision, callers_dtype
        self.class_count = len(parts.classes) if parts.classes else class_count
        self.has_activations = parts.backbone is not None or parts.layer is not None
        self._splits: dict[str, tuple[Images, dict[str, Tensor]]] = {}
        self._model, self._backbone = runnable(parts.model), runnable(parts.backbone)
        self._tap = TraceableTap(self._model if self._backbone is None else self._backbone, parts.layer, parts.layout)
        self._borrowed, self._open_blocks = BorrowedModules(), 0
        self._form: InputForm | None = None
        self._output_keys: set[str] | None = None
        self._head: nn.Linear | None = None

    @property
    def concepts(self) -> list[str]:
        assert self.parts.concepts is not None
        return self.parts.concepts

    def count_columns(self, images: Images) -> None:
        """Name its columns z0, z1 and so on, however many it gives for `images`."""
        with self:
            count = self._run(images)["scores"].shape[1]
        if not 0 < count <= MAX_WIDTH:
            raise ElementsError(f"The model gives {count:,} scores for an image. The limit is {MAX_WIDTH:,}.")
        self.parts = replace(self.parts, concepts=unnamed_columns(count))

    @property
    def own_backbone(self) -> dict[str, str] | None:
        if not self.has_activations:
            return None
        layer = {"layer": self.parts.layer} if self.parts.layer else {}
        return {"source": "python", "name": "the model's own"} | layer

    @property
    def head_weight(self) -> Tensor | None:
        return None if self._head is None else self._head.weight.detach()

    def in_use(self) -> "LiveModel":
        return self

    def __enter__(self) -> "LiveModel":
        if not self._open_blocks:
            found_before, self._borrowed = self._borrowed.modules, BorrowedModules()
            try:
                for module in (*modules_behind(self._model, self._backbone, self.parts.intervene), *found_before):
                    self._borrowed.borrow(module)
            except BaseException:
                self._borrowed.close()
                raise
        self._open_blocks += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._open_blocks -= 1
        if not self._open_blocks:
            self._borrowed.close()

    @contextmanager
    def _calling(self, device: torch.device) -> Iterator[None]:
        with computing_in(self.precision, device), default_dtype(self.callers_dtype):
            yield

    def _batches(self, images: Images, size: int) -> Iterator[Batch]:
        if self.parts.preprocess is None:
            return input_batches(images, self.parts.reads, size)
        pictures = images.pictures()
        return iter(lambda: list(islice(pictures, size)), [])

    def _inputs(self, batch: Batch, form: InputForm) -> Tensor:
        if isinstance(batch, Tensor):
            return as_input(batch.to(form.device), form.dtype or torch.float32)
        assert self.parts.preprocess is not None
        prepared = [self.parts.preprocess(picture.copy()) for picture in batch]
        if not isinstance(prepared[0], Tensor | np.ndarray):
            raise ElementsError(
                f"`preprocess` gives a {type(prepared[0]).__name__}. It must end in a tensor: add ToTensor."
            )
        if len({image.shape for image in prepared}) > 1:
            raise ElementsError("The images differ in size, and `preprocess` keeps them so. Add a Resize to one size.")
        inputs = torch.stack([as_tensor(image, "What `preprocess` gives") for image in prepared])
        if form.dtype and inputs.is_floating_point():
            inputs = inputs.to(form.dtype)
        return inputs.to(form.device)

    def _call(self, inputs: Tensor, tap: Callable[[Any, Tensor], tuple[Any, Tensor]]) -> tuple[Any, Any]:
        """What the model returns, and any activations, which `tap` reads."""
        if not self.has_activations:
            return self._model(inputs.clone()), None
        if self._backbone is None:
            return tap(self._model, inputs.clone())
        return self._model(inputs.clone()), tap(self._backbone, inputs.clone())[1]

    def _forward(self, inputs: Tensor) -> dict[str, Tensor]:
        with self._calling(inputs.device):
            result, activations = self._call(inputs, self._tap.run)
        require_columns_in_order(result, self.parts.concepts or [])
        column_count = None if self.parts.concepts is None else len(self.parts.concepts)
        outputs = read_outputs(result, len(inputs), column_count, self.class_count)
        if activations is not None:
            if not activations.isfinite().all():
                raise ElementsError("The backbone gives NaN or infinite activations.")
            outputs["activations"] = activations
        self._output_keys = self._output_keys or set(outputs)
        if differing := self._output_keys ^ outputs.keys():
            raise ElementsError(f"The model returns {min(differing)} for some batches only. Return it for all or none.")
        return outputs

    def _forward_any_batch(self, inputs: Tensor) -> dict[str, Tensor]:
        size = fixed_batch_size(self._borrowed.modules)
        return self._forward(inputs) if size is None else in_batches_of(size, self._forward, inputs)

    def _input_forms(self) -> Iterator[InputForm]:
        """A module takes what its weights are. A function is first offered float32 on the CPU."""
        if not isinstance(self._model, nn.Module):
            yield InputForm(torch.device("cpu"))
        weights: list[Tensor] = [weight for module in self._borrowed.modules for weight in module.parameters()]
        weights += [buffer for module in self._borrowed.modules for buffer in module.buffers()]
        forms = [InputForm(weight.device, weight.dtype) for weight in weights if weight.is_floating_point()]
        yield from dict.fromkeys(forms)
        yield InputForm(forms[0].device if forms else torch.device("cpu"))
        yield InputForm(torch.device("cpu"), self.callers_dtype)

    def _try_out(self, images: Batch) -> InputForm:
        """Find the inputs that the model takes, and any module that it runs which is still in training mode."""
        failures: list[tuple[Tensor, Exception]] = []
        for form in self._input_forms():
            inputs = self._inputs(images, form)
            try:
                with uncompiled(), self._borrowed.borrowing_whatever_runs():
                    self._forward_any_batch(inputs)
            except Exception as error:  # the user's code may raise anything
                if isinstance(error, ElementsError) or is_out_of_memory(error):
                    raise
                failures.append((inputs, error))
            else:
                refuse_training_graphs(self._borrowed.modules, self._forward_any_batch, inputs)
                with uncompiled():
                    self._head = linear_head(self._borrowed.modules, self._forward_any_batch, inputs)
                return form
        inputs, failure = failures[0]
        first_line = str(failure).strip().partition("\n")[0]
        raise ElementsError(
            f"The model fails on {inputs.dtype} inputs of shape {tuple(inputs.shape)} on {inputs.device}: "
            f"{type(failure).__name__}: {first_line}\n"
            f"It must take the {self.parts.reads} alone. Give it any other arguments in a lambda."
            + (" If it needs another size or form, pass `preprocess`." if self.parts.reads == "images" else "")
        ) from failure

    def _form_for(self, images: Images) -> InputForm:
        if self._form is None:
            self._form = self._try_out(next(self._batches(images, 2)))
        return self._form

    def _batch_size(self, images: Images) -> int:
        if self.parts.reads == "activations":
            return _ACTIVATION_ROWS
        return batch_size(self._form_for(images).device, images.side)

    def _run(self, images: Images) -> dict[str, Tensor]:
        """The model's outputs, where and in the type that it gave them."""
        form = self._form_for(images)

        def forward(batch: Batch) -> dict[str, Tensor]:
            return self._forward_any_batch(self._inputs(batch, form))

        batches = self._batches(images, self._batch_size(images))
        return run_batches(forward, batches, images.count, f"Scoring {images.name}")

    def check_batches(self, images: Images) -> None:
        with self:
            form = self._form_for(images)
            with uncompiled(), seeded(0, form.device):  # the caller's random numbers stay as they were
                batches = list(islice(self._batches(images, 1), TRIED_IMAGES))
                first = torch.cat(batches) if isinstance(batches[0], Tensor) else list(chain(*batches))  # type: ignore[arg-type]
                inputs = self._inputs(first, form)
                require_independent_images(self._forward_any_batch, inputs, self._batch_size(images), self.source)

    def _on_split(self, images: Images) -> dict[str, Tensor]:
        """What `outputs` last found for these very images."""
        if images.name not in self._splits or self._splits[images.name][0] is not images:
            self.outputs(images)
        return self._splits[images.name][1]

    def outputs(self, images: Images) -> Outputs:
        with self:
            given = self._run(images)
        if images.ids is not None:
            self._splits[images.name] = images, given
        classes = self._predictions(given["classes"]) if "classes" in given else None
        return Outputs(given["scores"].cpu().double(), classes, given.get("activations"), given.get("embeddings"))

    def _predictions(self, classes: Tensor) -> ClassPredictions:
        return class_predictions(classes, self.parts.classes, self.class_count)

    def classes_after_intervening(
        self, images: Images, outputs: Outputs, corrections: Corrections
    ) -> ClassPredictions | None:
        if self.parts.intervene is None:
            return None
        with self:
            classes = self._intervened(self._on_split(images), corrections.answers, corrections.cells)
        return replace(self._predictions(classes), has_every_class=True)

    def _intervened(self, given: dict[str, Tensor], truth: Tensor, corrected: Tensor) -> Tensor:
        assert self.parts.intervene is not None
        bottleneck = given.get("embeddings", given["scores"])
        arguments = bottleneck.clone(), truth.to(bottleneck, copy=True), corrected.to(bottleneck.device, copy=True)
        with self._calling(bottleneck.device), uncompiled(), self._borrowed.borrowing_whatever_runs():
            try:
                result = self.parts.intervene(*arguments)
            except TypeError as error:
                raise ElementsError(
                    f"`intervene` fails: {error}. It must take (embeddings or else scores, truth, corrected)."
                ) from error
        classes = as_tensor(result, "What `intervene` returns")
        check_classes(classes, len(truth), self.class_count, "`intervene`")
        return classes

    def renamed(self, concepts: list[str]) -> Scorer:
        return self.table_of(images for images, _ in self._splits.values()).renamed(concepts)

    def write(self, folder: Path) -> dict[str, Any]:
        """A module is code, so what is stored is its scores for the splits that have been scored."""
        return self.renamed(self.concepts).write(folder)

    def table_of(self, splits: Iterable[Images]) -> Table:
        splits = list(splits)
        if not splits:
            raise ElementsError("The model has not been scored, so it has no table. Pass it to `evaluate` with `save`.")
        ids = [row_id for images in splits for row_id in images.ids or ()]
        outputs = [self._on_split(images) for images in splits]
        values = torch.cat([given["scores"] for given in outputs]).cpu().double().numpy()
        predicted = None
        if "classes" in outputs[0]:
            classes = self._predictions(torch.cat([given["classes"] for given in outputs]))
            predicted = [classes.names[index] for index in classes.indices.tolist()]
        return Table(self.source, ids, self.concepts, values, predicted)
