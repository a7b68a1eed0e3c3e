"""What a user's model returns, checked and made into tensors."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from .scorer import ClassPredictions

OUTPUTS = ("scores", "classes", "embeddings")
MAX_WIDTH = 65_536
"""Of unnamed columns, and of a graph's activations."""


def unwrapped(value: Any) -> Any:
    """The tensor inside a wrapper, such as pytorch-concepts' `AnnotatedTensor`. Anything else stays as it is."""
    inner = getattr(value, "tensor", None)
    return inner if isinstance(inner, Tensor) else value


def by_name(result: Any) -> dict[str, Any]:
    """What a model returns. A library's own type of output has the scores as `logits`, or else as `probs`."""
    if isinstance(result, Mapping) and ("scores" in result or not hasattr(result, "logits")):
        return {key: value for key, value in result.items() if value is not None}
    inner = [] if isinstance(result, Tensor) else [getattr(result, name, None) for name in ("logits", "probs")]
    scores = next((value for value in (*inner, result) if value is not None), None)
    return {} if scores is None else {"scores": scores}


def require_columns_in_order(result: Any, concepts: list[str]) -> None:
    """An `AnnotatedTensor` names its columns, which need not come in the order in which they were asked for."""
    labels = list(getattr(getattr(by_name(result).get("scores"), "annotations", None), "labels", ()))
    places = {name: place for place, name in enumerate(concepts)} if len(labels) == len(concepts) else {}
    for place, label in enumerate(labels):
        if places.get(label, place) != place:
            raise ElementsError(
                f"The model's output calls column {place} {label}, and {concepts[place]} is expected there. "
                "Select its columns by name, as in `output.logits[names]`, or pass their order as `concepts`."
            )


def as_tensor(value: Any, subject: str) -> Tensor:
    """From a tensor, an array or nested lists of numbers. `subject` says in a message what `value` is."""
    value = unwrapped(value)
    if isinstance(value, Tensor):
        return value.detach()
    if isinstance(value, np.ndarray | list) and not _holds_tensors(value):
        try:
            return torch.from_numpy(np.array(value))
        except (TypeError, ValueError):
            pass
    mend = "`torch.cat(outputs, dim=1)` joins a tensor for each concept."
    if not isinstance(value, list | tuple):
        mend = "Pass a function that takes the tensor out of it."
    raise ElementsError(f"{subject} must be one tensor or array of numbers, not this {type(value).__name__}. {mend}")


def as_names(names: Any, argument: str) -> list[str] | None:
    """From a list, an array, a data frame's columns, or anything else that keeps an order."""
    if names is None:
        return None
    if isinstance(names, str | bytes | set | frozenset) or not isinstance(names, Iterable):
        raise ElementsError(
            f"`{argument}` must list names in the order of the outputs. A {type(names).__name__} does not."
        )
    return [str(name) for name in (names.tolist() if hasattr(names, "tolist") else names)]


def unnamed_columns(count: int) -> list[str]:
    """The names of columns that are to be matched."""
    return [f"z{number}" for number in range(count)]


def _holds_tensors(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, Tensor) for item in value)


def read_outputs(result: Any, image_count: int, concept_count: int | None, class_count: int) -> dict[str, Tensor]:
    """`scores` (n, K), and whichever the model gives of `embeddings` (n, K, e) and `classes` (n,) or (n, C).

    Without a `concept_count`, K is free.
    """
    if isinstance(result, tuple) or _holds_tensors(result):
        raise ElementsError(
            f"The model returns a {'tuple' if isinstance(result, tuple) else 'list'} of {len(result)} outputs, and "
            "nothing says which are the concept scores. Pass a function that returns the scores (n, K) alone, such as "
            '`lambda images: model(images)[0]`, or {"scores": ..., "classes": ...}. '
            "`torch.cat(outputs, dim=1)` joins a tensor for each concept."
        )
    given = by_name(result)
    if unknown := [key for key in given if key not in OUTPUTS]:
        raise ElementsError(f"The model returns {unknown[0]!r}. {suggestion(str(unknown[0]), OUTPUTS)}")
    if "scores" not in given:
        raise ElementsError("The model returns no scores. Return them as a tensor (n, K), or under `scores` in a dict.")
    outputs = {key: as_tensor(value, f"The model's {key}") for key, value in given.items()}

    shape = tuple(outputs["scores"].shape)
    if concept_count is None:
        concept_count = shape[-1] if shape else 0
    if shape != (image_count, concept_count):
        raise ElementsError(
            f"The model gives scores of shape {shape} for {image_count} images and {concept_count} concepts. "
            "Pass the names of its columns as `concepts`, or set `match` if they have none."
        )
    if not outputs["scores"].is_floating_point():
        outputs["scores"] = outputs["scores"].float()
    if "embeddings" in outputs and (outputs["embeddings"].ndim != 3 or outputs["embeddings"].shape[:2] != shape):
        raise ElementsError(f"Embeddings must be (images, concepts, width), not {tuple(outputs['embeddings'].shape)}.")
    if "classes" in outputs:
        check_classes(outputs["classes"], image_count, class_count, "The model")
    for key in outputs.keys() - {"scores"}:
        if outputs[key].isnan().any() or (key == "embeddings" and outputs[key].isinf().any()):
            raise ElementsError(f"The model's {key} hold NaN or infinity.")
    return outputs


def check_classes(classes: Tensor, image_count: int, class_count: int, subject: str) -> None:
    """That `classes` are indices (n,) or logits (n, C) of a head with `class_count` outputs."""
    if classes.ndim not in (1, 2) or len(classes) != image_count:
        raise ElementsError(
            f"{subject} gives classes of shape {tuple(classes.shape)} for {image_count} images. "
            "Give an index, or a row of logits, for each image."
        )
    if classes.ndim == 2 and classes.shape[1] != class_count:
        raise ElementsError(
            f"{subject} gives logits for {classes.shape[1]} classes, and {class_count} are expected. "
            "Pass the names of its head's outputs as `classes`, or leave them out if they are not the dataset's."
        )
    if classes.ndim == 1 and not ((classes >= 0) & (classes < class_count) & (classes.float() % 1 == 0)).all():
        raise ElementsError(f"{subject} gives class indices that are not whole numbers from 0 to {class_count - 1}.")


def class_predictions(classes: Tensor, names: list[str] | None, class_count: int) -> ClassPredictions:
    """From a head's indices (n,) or logits (n, C), and the `names` of its outputs if it has any."""
    indices = classes.argmax(dim=1) if classes.ndim == 2 else classes.long()
    if names:
        return ClassPredictions(indices, names)
    numbers = [str(number) for number in range(class_count)]
    return ClassPredictions(indices, numbers, is_numbered=True, has_every_class=classes.ndim == 2, counts_outputs=True)
