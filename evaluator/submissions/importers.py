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

from ..backbones.libraries import IMAGENET
from ..backbones.loading import as_spec, with_pinned_weights
from ..backbones.spec import BackboneSpec
from ..backbones.weights import read_tensors
from ..fitting.linear import Linear
from .projection import MAX_BYTES, Projection
from .submission import Submission, describe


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
        self.code = (">" if state[1] == ">" else "<") + self.code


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
    **{(module, "dict"): dict for module in ("builtins", "__builtin__")},
}


class _BankReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = module.replace("numpy._core", "numpy.core"), name
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"{module}.{name}")
        return _ALLOWED[key]


def _numbers(value: Any) -> Tensor:
    value = value.values if isinstance(value, _Array) else value
    if not isinstance(value, np.ndarray | int | float):
        raise TypeError(value)
    return torch.tensor(np.array(value, dtype=np.float64)).flatten()


def read_pcbm(path: Path) -> tuple[Projection, dict[str, Any]]:
    """A concept bank. The score is the margin (w·a + b) / ‖w‖."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ElementsError(f"{path} must be a concept bank (.pkl) of at most {MAX_BYTES >> 20} MB.")
    try:
        with path.open("rb") as file:
            bank = _BankReader(file).load()
        weight, bias = (torch.stack([_numbers(entry[place]) for entry in bank.values()]) for place in (0, 3))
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
    return Projection(layer, [str(name) for name in bank], "unscaled" if from_text else "logit", source=str(path)), {}


def _tensor(folder: Path, name: str) -> Tensor:
    if not isinstance(found := read_tensors(folder / name), Tensor):
        raise ElementsError(f"{folder / name} must hold one tensor.")
    return found.detach().float()


def _layers(path: Path) -> list[Linear]:
    state = read_tensors(path)
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise ElementsError(f"{path} must hold a state dict.")
    prefixes = (
        [""] if "weight" in state else [f"model.{2 * n}." for n in range(sum(k.endswith("weight") for k in state))]
    )
    if not prefixes or state.keys() - {prefix + name for prefix in prefixes for name in Linear._fields}:
        raise ElementsError(f"{path} must hold linear layers model.0, model.2 and so on; it has {list(state)[:4]}.")
    weights = [state[prefix + "weight"].float() for prefix in prefixes]
    return [
        Linear(w, state.get(p + "bias", w.new_zeros(w.shape[:1])).float())
        for p, w in zip(prefixes, weights, strict=True)
    ]


def _text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > 4 << 20:
        raise ElementsError(f"{path} is missing, or larger than 4 MB. Give the folder that the method saved.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ElementsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _names(path: Path) -> list[str]:
    return [line.strip() for line in _text(path).splitlines() if line.strip()]


def _standardised(folder: Path, layers: list[Linear], mean: str, std: str) -> tuple[Projection, dict[str, Any]]:
    centre, spread = _tensor(folder, mean).flatten(), _tensor(folder, std).flatten()
    if not (layers[-1].weight.ndim == 2 and centre.shape == spread.shape == layers[-1].bias.shape):
        raise ElementsError(f"{folder}: {mean} and {std} must hold one number for each of the projection's rows.")
    try:
        args = dict(json.loads(_text(folder / "args.txt"))) if (folder / "args.txt").exists() else {}
    except (json.JSONDecodeError, TypeError):
        raise ElementsError(f"{folder / 'args.txt'} is not the JSON that the method saved.") from None
    output, names = layers[-1].standardised(centre, spread), _names(folder / "concepts.txt")
    return Projection(output, names, "unscaled", tuple(layers[:-1]), source=str(folder)), args


def read_lfcbm(folder: Path) -> tuple[Projection, dict[str, Any]]:
    """(W_c·a − mean) / std."""
    weight = _tensor(folder, "W_c.pt")
    return _standardised(folder, [Linear(weight, weight.new_zeros(weight.shape[:1]))], "proj_mean.pt", "proj_std.pt")


def read_vlgcbm(folder: Path) -> tuple[Projection, dict[str, Any]]:
    """The concept layer's logits, standardised."""
    return _standardised(
        folder, _layers(folder / "cbl.pt"), *(f"train_concept_features_{s}.pt" for s in ("mean", "std"))
    )


READERS = {"pcbm": read_pcbm, "lfcbm": read_lfcbm, "vlgcbm": read_vlgcbm}
_HEADS = {
    "lfcbm": lambda folder: Linear(_tensor(folder, "W_g.pt"), _tensor(folder, "b_g.pt")),
    "vlgcbm": lambda folder: _layers(folder / "final.pt")[0],
}


def _their_backbone(path: Path, args: dict[str, Any]) -> BackboneSpec:
    """Those projects load torchvision's ResNets with the weights' own transform, which crops."""
    named = re.fullmatch(r"(resnet(?:18|34|50|101|152))(_v2)?", str(args.get("backbone")))
    if not named:
        which = (
            f"its backbone, {args['backbone']}, cannot be loaded by that name"
            if "backbone" in args
            else "it names no backbone"
        )
        raise ElementsError(
            f"{path}: {which}. Pass --backbone with the very weights and preprocessing that it was fitted on."
        )
    steps = {"size": 232 if named[2] else 256, "crop": 224, "interpolation": "bilinear"}
    layer = args.get("feature_layer", "layer4")
    return as_spec(
        {
            "source": "torchvision",
            "name": f"{named[1]}.IMAGENET1K_V{2 if named[2] else 1}",
            "layer": None if layer == "layer4" else layer,  # layer4, averaged, is the pooled output
            "preprocessing": steps | dict(zip(("mean", "std"), IMAGENET, strict=True)),
        }
    )


def import_checkpoint(
    method: str, path: str | Path, *, backbone: Any = None, classes: Path | None = None, **about: Any
) -> Submission:
    """Read a published method's checkpoint, and pin the weights of its backbone.

    Args:
        method: pcbm, lfcbm or vlgcbm.
        path: A PCBM concept bank, or the folder that the other two save.
        backbone: The backbone that it was fitted on, if the checkpoint does not name one that can be loaded.
        classes: A text file that names the head's outputs, one a line. Without it the head is left out.
        **about: Keys of `submission.yaml`, such as `name` and `trained_on`.

    Returns:
        The submission, which is refused on any other weights.
    """
    path, method = Path(path), method.lower()
    if method not in READERS:
        raise ElementsError(f"{method} cannot be imported. Choose from {', '.join(READERS)}.")
    projection, args = READERS[method](path)
    spec = _their_backbone(path, args) if backbone is None else as_spec(backbone)
    if (path / "backbone.pt").is_file() and not spec.weights:  # fine-tuned: the published weights would be wrong
        read_tensors(path / "backbone.pt")
        spec = spec.model_copy(update={"weights": path / "backbone.pt"})
    if classes:
        if method not in _HEADS:
            raise ElementsError("A concept bank holds no head, so --classes does not apply.")
        projection = replace(projection, head=_HEADS[method](path), classes=_names(classes))
    fields = {"name": path.resolve().stem, "method": method} | {k: v for k, v in about.items() if v is not None}
    projection = projection.checked()
    return Submission(describe(**fields, backbone=with_pinned_weights(spec), scale=projection.scale), projection)
