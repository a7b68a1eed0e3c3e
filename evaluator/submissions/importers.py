"""Checkpoints of PCBM, Label-free CBM and VLG-CBM as submissions. Only tensors and arrays are ever loaded."""

import json
import pickle
import re
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from elements_gen import ElementsError

from ..backbones.loading import with_pinned_weights
from ..backbones.weights import read_tensors
from ..fitting.linear import Linear
from .imported_backbones import checkpoint_backbone
from .projection import MAX_BYTES, Projection
from .submission import Submission, describe

_Checkpoint = tuple[Projection, dict[str, Any]]
"""The concept layer, and the arguments that the method was run with, if it saved them."""


class _Array:
    """Stands in for NumPy's own unpickling, which trusts the state that it is given."""

    values = np.empty(0)

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self.values = _from_buffer(data, dtype, shape, "F" if fortran else "C")


class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        if not re.fullmatch(r"[fiub][1248]", code):
            raise pickle.UnpicklingError(f"an array of type {code!r}")
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        byte_order = ">" if state[1] == ">" else "<"
        self.code = byte_order + self.code


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any = "C") -> np.ndarray:
    return np.frombuffer(bytes(memoryview(data)), dtype=dtype.code).reshape(shape, order=order)


_ALLOWED: dict[tuple[str, str], Callable[..., Any]] = {
    ("numpy", "ndarray"): _Array,
    ("numpy", "dtype"): _Dtype,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: _from_buffer(data, dtype, ()).item(),
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): lambda text, _: text.encode("latin-1"),  # how protocol 2 spells bytes
    ("collections", "OrderedDict"): OrderedDict,
    ("collections", "defaultdict"): lambda *_: defaultdict(),
    ("builtins", "dict"): dict,
    ("__builtin__", "dict"): dict,
}


class _BankReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = module.replace("numpy._core", "numpy.core"), name
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"{module}.{name}")
        return _ALLOWED[key]


def _numbers(value: Any) -> Tensor:
    if isinstance(value, _Array):
        value = value.values
    if not isinstance(value, np.ndarray | int | float):
        raise TypeError(value)
    return torch.tensor(np.array(value, dtype=np.float64)).flatten()


def _read_pcbm(path: Path) -> _Checkpoint:
    """A concept bank. The score is the margin (w·a + b) / ‖w‖."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ElementsError(f"{path} must be a concept bank (.pkl) of at most {MAX_BYTES >> 20} MB.")
    try:
        with path.open("rb") as file:
            bank = _BankReader(file).load()
        weight = torch.stack([_numbers(entry[0]) for entry in bank.values()])
        bias = torch.stack([_numbers(entry[3]) for entry in bank.values()])
        lengths = weight.norm(dim=1)
        layer = Linear((weight / lengths[:, None]).float(), (bias.squeeze(1) / lengths).float())
        from_text = all(entry[1] is None for entry in bank.values())
    except pickle.UnpicklingError as error:
        raise ElementsError(
            f"{path} is damaged or holds more than arrays and numbers ({error}); nothing in it was run. "
            "Give the concept bank (.pkl), not the model's checkpoint."
        ) from None
    except Exception:  # a damaged pickle can raise nearly anything
        raise ElementsError(f"{path} is not a concept bank: a dict from name to (w, _, _, b, margins).") from None
    # A bank made from text has no offsets, so 0 is no threshold of presence there.
    names = [str(name) for name in bank]
    return Projection(layer, names, "unscaled" if from_text else "logit", source=str(path)), {}


def _read_tensor(path: Path) -> Tensor:
    tensor = read_tensors(path)
    if not isinstance(tensor, Tensor):
        raise ElementsError(f"{path} must hold one tensor.")
    return tensor.detach().float()


def _without_bias(weight: Tensor) -> Linear:
    return Linear(weight, weight.new_zeros(weight.shape[:1]))


def _layer_prefixes(state: dict[str, Tensor]) -> list[str]:
    """A state dict is of one linear layer, or of a sequence in which every second module is one."""
    if "weight" in state:
        return [""]
    weight_keys = [key for key in state if key.endswith("weight")]
    return [f"model.{2 * index}." for index in range(len(weight_keys))]


def _read_layers(path: Path) -> list[Linear]:
    state = read_tensors(path)
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise ElementsError(f"{path} must hold a state dict.")
    prefixes = _layer_prefixes(state)
    expected_keys = {prefix + name for prefix in prefixes for name in ("weight", "bias")}
    if not prefixes or state.keys() - expected_keys:
        raise ElementsError(f"{path} must hold linear layers model.0, model.2 and so on; it has {list(state)[:4]}.")
    layers = []
    for prefix in prefixes:
        weight, bias = state[prefix + "weight"].float(), state.get(prefix + "bias")
        layers.append(_without_bias(weight) if bias is None else Linear(weight, bias.float()))
    return layers


def _read_text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > 4 << 20:
        raise ElementsError(f"{path} is missing, or larger than 4 MB. Give the folder that the method saved.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ElementsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _read_names(path: Path) -> list[str]:
    return [line.strip() for line in _read_text(path).splitlines() if line.strip()]


def _read_arguments(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        return dict(json.loads(_read_text(path)))
    except (json.JSONDecodeError, TypeError):
        raise ElementsError(f"{path} is not the JSON that the method saved.") from None


def _standardised(folder: Path, layers: list[Linear], mean_file: str, deviation_file: str) -> _Checkpoint:
    mean = _read_tensor(folder / mean_file).flatten()
    deviation = _read_tensor(folder / deviation_file).flatten()
    *hidden, output = layers
    if not (output.weight.ndim == 2 and mean.shape == deviation.shape == output.bias.shape):
        raise ElementsError(
            f"{folder}: {mean_file} and {deviation_file} must hold one number for each of the projection's rows."
        )
    arguments = _read_arguments(folder / "args.txt")
    names = _read_names(folder / "concepts.txt")
    projection = Projection(output.standardised(mean, deviation), names, "unscaled", tuple(hidden), source=str(folder))
    return projection, arguments


def _read_lfcbm(folder: Path) -> _Checkpoint:
    """(W_c·a − mean) / std."""
    layer = _without_bias(_read_tensor(folder / "W_c.pt"))
    return _standardised(folder, [layer], "proj_mean.pt", "proj_std.pt")


def _read_vlgcbm(folder: Path) -> _Checkpoint:
    """The concept layer's logits, standardised."""
    layers = _read_layers(folder / "cbl.pt")
    return _standardised(folder, layers, "train_concept_features_mean.pt", "train_concept_features_std.pt")


_READERS = {"pcbm": _read_pcbm, "lfcbm": _read_lfcbm, "vlgcbm": _read_vlgcbm}


def _read_head(method: str, folder: Path) -> Linear:
    if method == "lfcbm":
        return Linear(_read_tensor(folder / "W_g.pt"), _read_tensor(folder / "b_g.pt"))
    if method == "vlgcbm":
        return _read_layers(folder / "final.pt")[0]
    raise ElementsError("A concept bank holds no head, so --classes does not apply.")


def import_checkpoint(
    method: str, path: str | Path, *, backbone: Any = None, classes: Path | None = None, **about: Any
) -> Submission:
    """Read a published method's checkpoint, and pin the weights of its backbone.

    Args:
        method: pcbm, lfcbm or vlgcbm.
        path: A PCBM concept bank, or the folder that the other two save.
        backbone: The backbone that it was fitted on, if the checkpoint does not name one that can be loaded.
            The project's own name for CLIP or resnet18_cub, such as clip:RN50, brings its preprocessing along.
        classes: A text file that names the head's outputs, one a line. Without it the head is left out.
        **about: Keys of `submission.yaml`, such as `name` and `trained_on`.

    Returns:
        The submission, which is refused on any other weights.
    """
    path, method = Path(path), method.lower()
    if method not in _READERS:
        raise ElementsError(f"{method} cannot be imported. Choose from {', '.join(_READERS)}.")
    projection, arguments = _READERS[method](path)
    spec = checkpoint_backbone(method, path, arguments, backbone)
    fine_tuned_weights = path / "backbone.pt"
    if fine_tuned_weights.is_file() and not spec.weights:
        read_tensors(fine_tuned_weights)  # refuses a file that holds more than tensors
        spec = spec.model_copy(update={"weights": fine_tuned_weights})
    if classes:
        projection = replace(projection, head=_read_head(method, path), classes=_read_names(classes))
    projection = projection.checked()
    fields: dict[str, Any] = {"name": path.resolve().stem, "method": method}
    fields |= {key: value for key, value in about.items() if value is not None}
    return Submission(describe(**fields, backbone=with_pinned_weights(spec), scale=projection.scale), projection)
