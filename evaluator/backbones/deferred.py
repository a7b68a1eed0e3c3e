"""A pinned backbone that was loaded before is not built until some image's activations are missing from the cache."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..runtime.cache import cached
from .libraries import file_checksum
from .network import PIPELINE_VERSION, CachingBackbone, Network
from .spec import BackboneSpec
from .weights import folder_checksum, model_folder


class DeferredNetwork(CachingBackbone):
    def __init__(self, spec: BackboneSpec, device: torch.device, precision: str, load: Callable[[], Network]) -> None:
        super().__init__(spec, device, precision)
        self._load = load

    @cached_property
    def _network(self) -> Network:
        return self._load()

    @property
    def module(self) -> nn.Module:
        return self._network.module

    def encode(self, batches: Iterable[np.ndarray], total: int, description: str = "Activations") -> Tensor:
        return self._network.encode(batches, total, description)

    def feature_maps(self, batches: Iterable[np.ndarray]) -> Iterator[Tensor]:
        return self._network.feature_maps(batches)


def remember(network: Network, image_size: int) -> None:
    """Note in the cache that the network passed its checks, so that its spec need not be loaded to be trusted."""
    _settled(network.spec, image_size, network.device, network.precision, lambda: network)


def load_when_needed(
    spec: BackboneSpec, image_size: int, device: torch.device, precision: str, load: Callable[[BackboneSpec], Network]
) -> CachingBackbone:
    """Call `load` now, unless the backbone is pinned and the cache knows what loading it would settle."""
    if not spec.sha256 or _local_files_differ(spec):
        return load(spec)
    loaded: list[Network] = []

    def load_now() -> Network:
        loaded.append(load(spec))
        return loaded[0]

    settled = _settled(spec, image_size, device, precision, load_now)
    return loaded[0] if loaded else DeferredNetwork(settled, device, precision, lambda: load(settled))


def _local_files_differ(spec: BackboneSpec) -> bool:
    """A commit on the Hub cannot change, but a user's files can."""
    is_folder = spec.source != "builtin" and Path(spec.name).is_dir()
    if is_folder and model_folder(spec.name, None)[1] != spec.revision:
        return True
    if spec.weights:
        return file_checksum(spec.weights) != spec.sha256
    return folder_checksum(Path(spec.name), spec.name) != spec.sha256 if is_folder else spec.is_local


def _settled(
    spec: BackboneSpec, image_size: int, device: torch.device, precision: str, load: Callable[[], Network]
) -> BackboneSpec:
    def record() -> dict[str, Tensor]:
        return {"json": torch.tensor(list(json.dumps(load().spec.record()).encode()), dtype=torch.uint8)}

    side = spec.preprocessing.size or image_size
    inputs = [PIPELINE_VERSION, spec.record(), side, device.type, precision]
    found = json.loads(cached("backbones", inputs, record)["json"].numpy().tobytes())
    paths = {"weights": spec.weights} | ({"name": spec.name} if Path(spec.name).is_dir() else {})
    return BackboneSpec.model_validate(found).model_copy(update=paths)
