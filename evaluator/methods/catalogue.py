"""The built-in methods, and finding a method by its name."""

import inspect
from collections.abc import Callable
from typing import Any

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from ..runtime.user_code import import_user_module
from ..submissions.model_inputs import READS, Reads
from .baselines import class_readback, pattern_cav, pcbm, pcbm_svm, random_projection, rescaled
from .bottlenecks import hard, independent, joint, sequential
from .embeddings import cem
from .end_to_end import small_cnn
from .label_free import lfcbm, vlgcbm
from .pooling import pooled
from .recombining import composed, recombined
from .self_training import self_trained
from .sparse_autoencoder import sae
from .text_vectors import text_vectors

Method = Callable[..., Any]
METHODS: dict[str, Method] = {
    "pcbm": pcbm,
    "pcbm-svm": pcbm_svm,
    "pattern-cav": pattern_cav,
    "text-vectors": text_vectors,
    "lfcbm": lfcbm,
    "vlgcbm": vlgcbm,
    "hard": hard,
    "independent": independent,
    "sequential": sequential,
    "joint": joint,
    "cem": cem,
    "sae": sae,
    "small-cnn": small_cnn,
    "recombined": recombined,
    "composed": composed,
    "self-trained": self_trained,
    "pooled": pooled,
    "random": random_projection,
    "rescaled": rescaled,
    "class-readback": class_readback,
}
UNTRAINED = (random_projection, text_vectors)
"""These read no image and no label."""
DRAWING_FROM_TORCH = (cem, sae, small_cnn, pooled)
"""The others have generators of their own, so threads need not take turns at torch's."""


def find_method(name: str) -> Method:
    """A built-in by name, or the user's own `module:function` or `file.py:function`, which this imports."""
    if name.lower() in METHODS:
        return METHODS[name.lower()]
    source, _, function = name.rpartition(":")
    if not source:
        raise ElementsError(f"{name} is not a method. {suggestion(name, METHODS)} Name your own as module:function.")
    method = getattr(import_user_module(source), function, None)
    if not callable(method):
        raise ElementsError(f"{source} has no function {function}.")
    return method


def method_title(method: str | Method) -> str:
    return method.rpartition(":")[2] if isinstance(method, str) else getattr(method, "__name__", "method")


def method_reads(method: str | Method) -> Reads:
    """What a method takes, by the name of its first parameter. Any name but the other two means activations."""
    function = find_method(method) if isinstance(method, str) else method
    first = next(iter(inspect.signature(function).parameters), None)
    return next((form for form in READS if form == first), "activations")
