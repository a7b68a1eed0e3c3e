"""What a method returns, made into a submission."""

import copy
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from elements_gen import ElementsError

from ..bench.bench import Bench
from ..scoring.live_submissions import module_submission
from ..submissions.model_inputs import Reads
from ..submissions.model_outputs import unnamed_columns
from ..submissions.projection import Projection, as_linear
from ..submissions.submission import Submission, describe


def as_submission(result: Any, reads: Reads, bench: Bench, about: dict[str, Any]) -> Submission:
    """The submission for a module, a `Projection`, an `nn.Linear`, or a weight and a bias.

    `about` has the keys of `submission.yaml` that follow from the fit. A module takes what the method `reads`.
    """
    title = about["method"]
    about = about | {"match": about["match"] or getattr(result, "match", None) is True or None}
    is_layer = isinstance(result, nn.Linear) and type(result).forward is nn.Linear.forward
    if isinstance(result, nn.Module) and (not is_layer or hasattr(result, "intervene")):
        return _of_module(result, reads, bench, about)
    if reads == "images":
        raise ElementsError(f"{title} takes images, so it must return an nn.Module, not a {type(result).__name__}.")
    if is_layer or (isinstance(result, tuple | list) and len(result) == 2):
        scale = _stated(result, "scale", str) or "logit"
        result = Projection(as_linear(result), _stated(result, "concepts", list | tuple | np.ndarray), scale)
    if not isinstance(result, Projection):
        raise ElementsError(
            f"{title} returned a {type(result).__name__}. "
            "Return (weight, bias), an nn.Linear or a Projection, or an nn.Module."
        )
    concepts, count = result.concepts, len(result.output.weight)
    if concepts is None and (about["match"] or count != len(bench.vocabulary.concepts)):
        concepts, about["match"] = unnamed_columns(count), True
    projection = replace(result, concepts=concepts or bench.vocabulary.concepts, source=f"The result of {title}")
    return Submission(describe(**about, scale=result.scale), projection.checked())


def _of_module(module: nn.Module, reads: Reads, bench: Bench, about: dict[str, Any]) -> Submission:
    with suppress(RuntimeError, TypeError):  # not every module can be copied
        module = copy.deepcopy(module)  # a method may train the same object again for the next seed
    # The bench holds the backbone. Naming it here too would apply the module's `layer` to that backbone.
    about = {key: value for key, value in about.items() if key != "backbone"}
    return module_submission(
        module,
        bench,
        reads=reads,
        scale=_stated(module, "scale", str) or "logit",
        layer=_stated(module, "layer", str),
        concepts=_stated(module, "concepts", list | tuple | np.ndarray),
        **about,
    )


def _stated(module: Any, name: str, kind: Any) -> Any:
    """An attribute of the right type. Under these names a module may just as well keep a layer or a weight."""
    value = getattr(module, name, None)
    return value if isinstance(value, kind) else None
