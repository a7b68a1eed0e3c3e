"""Where users' rows come from: an array file, a folder of images, or a Hugging Face image dataset."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from elements_gen import Dataset, ElementsError
from elements_gen.common.deep_images import Deep, PixelRange, checked_range, common_range
from elements_gen.common.errors import suggestion
from elements_gen.common.files import checksum
from elements_gen.common.images import extents_of, in_rgb, list_images, read_image

from ..backbones.loading import BackboneName, load_network
from ..backbones.network import Network
from ..submissions.array_files import NUMPY_SUFFIXES, TENSOR_SUFFIXES, read_arrays

MAX_IMAGES = 2_000_000
_ARRAY_SUFFIXES = NUMPY_SUFFIXES + TENSOR_SUFFIXES
_SIDES = {"positive": 1, "positives": 1, "pos": 1, "negative": 0, "negatives": 0, "neg": 0}
_MOST_CUT_OFF = 0.05
"""The share of the range by which a later source's usual values may lie beyond it."""


@dataclass
class Source:
    name: str
    activations: Any
    ids: list[list[str]] | None = None
    """The ids or paths of each row. Rows without any go by number."""
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    """What was saved beside the rows, with a value for each. One of these may hold their ids."""
    is_array: bool = False
    labels: dict[str, np.ndarray] = field(default_factory=dict)
    """From folders of positives and negatives."""
    first_row: int = 0
    """The number by which tables call the first row."""


class Reader:
    """Loads the backbone only if some source holds images."""

    def __init__(self, backbone: BackboneName, size: int, device: torch.device, pixel_range: str | None = None) -> None:
        self.backbone, self.size, self.device = backbone, size, device
        self._pixel_range, self._is_stated = checked_range(pixel_range), pixel_range is not None

    @cached_property
    def network(self) -> Network:
        return load_network(self.backbone, self.size, self.device)

    def provenance(self) -> dict[str, Any]:
        spec = self.network.spec if "network" in self.__dict__ else None
        scaled = {"pixel_range": list(self._pixel_range)} if self._pixel_range else {}
        return {"backbone": spec and spec.record(), "precision": "fp32", **scaled}

    def read(self, name: str, concept_folders: Path | None = None) -> Source:
        """`name` is a path or a Hub name. For a dataset, `#config/split` or `#split` may follow."""
        source, _, part = (name, "", "") if Path(name).exists() else name.partition("#")
        path = Path(source).expanduser()
        tabular = path.suffix == ".parquet" or (
            path.is_dir() and any(map(any, map(path.rglob, ("*.parquet", "*.arrow"))))
        )
        if concept_folders and (tabular or not path.is_dir()):
            raise ElementsError(f"Folders of positives and negatives go with an image folder, which {name} is not.")
        if path.is_file() and not tabular:
            return _array_source(name, path)
        could_be_on_the_hub = source.count("/") == 1 and not path.parent.is_dir() and path.suffix not in _ARRAY_SUFFIXES
        if not path.exists() and not could_be_on_the_hub:
            raise ElementsError(f"{source} does not exist. Give an image folder, a dataset or a file of activations.")
        if tabular or not path.exists():
            return self._dataset(name, source, part)
        return self._folder(path, concept_folders)

    def _range_for(self, images: Iterable[Image.Image | Deep], name: str) -> PixelRange:
        """All sources share that of the first, so that a shift in brightness stays one."""
        if self._pixel_range and self._is_stated:
            return self._pixel_range
        extents = extents_of(images)
        own = common_range(extents)
        low, high = self._pixel_range = self._pixel_range or own
        usual_low, usual_high = np.nanmedian(extents, axis=0)[2:]
        if max(low - usual_low, usual_high - high) > _MOST_CUT_OFF * (high - low):
            raise ElementsError(
                f"The values of {name} run from {own[0]:g} to {own[1]:g}, and those of the images before it from "
                f"{low:g} to {high:g}. Say what is black and white in all of them with --pixel-range LOW,HIGH."
            )
        return low, high

    def _encode(self, read: Callable[[], Iterable[Image.Image | Deep]], count: int, name: str) -> Tensor:
        side, pixel_range = self.network.normalise.size, cache(lambda: self._range_for(read(), name))
        images = (in_rgb(image, pixel_range) for image in read())
        resample = Image.Resampling[self.network.normalise.interpolation.upper()]
        pixels = (np.asarray(image.resize((side, side), resample))[None] for image in images)
        return self.network.encode(pixels, count, f"Activations {Path(name).name}")

    def _folder(self, folder: Path, concept_folders: Path | None) -> Source:
        """A picture that is there twice, as under two concepts, is one row: a copy would be held out from itself."""
        roots = [
            folder,
            *([concept_folders] if concept_folders and concept_folders.resolve() != folder.resolve() else []),
        ]
        copies: dict[str, list[tuple[Path, Path]]] = {}
        for root in roots:
            for path in list_images(root, MAX_IMAGES):
                copies.setdefault(checksum(path), []).append((root, path.relative_to(root)))
        labels: dict[str, np.ndarray] = {}
        for row, places in enumerate(copies.values()):
            for _, path in places:
                if len(path.parts) > 2 and path.parts[1].lower() in _SIDES:
                    column = labels.setdefault(path.parts[0], np.full(len(copies), np.nan))
                    if column[row] == 1 - _SIDES[path.parts[1].lower()]:
                        raise ElementsError(f"{path} is both a positive and a negative of {path.parts[0]}. Keep one.")
                    column[row] = _SIDES[path.parts[1].lower()]
        if concept_folders and not labels:
            raise ElementsError(f"{concept_folders} must hold <concept>/positive and <concept>/negative folders.")
        files, side = [root / path for (root, path), *_ in copies.values()], self.network.normalise.size
        ids = [[path.as_posix() for _, path in places] for places in copies.values()]
        activations = self._encode(lambda: (read_image(file, side) for file in files), len(copies), str(folder))
        return Source(str(folder), activations, ids, labels=labels)

    def _dataset(self, name: str, source: str, part: str) -> Source:
        config, _, split = part.rpartition("/")
        if (Path(source) / "manifest.json").is_file():
            data, where = Dataset(source), (config or "task", split or "train")
            ids = data.ids(*where)
            activations = self.network.activations(data, *where)
            return Source(name, activations, [[identifier] for identifier in ids])
        import datasets

        # For a local folder `datasets` would serve the rows that it cached before the folder changed.
        with tempfile.TemporaryDirectory() as scratch:
            rows = _load_dataset(source, config or None, split or None, scratch if Path(source).exists() else None)
            columns = [key for key, feature in rows.features.items() if isinstance(feature, datasets.Image)]
            if not columns or len(rows) > MAX_IMAGES:
                raise ElementsError(f"{name} must have an image column, and at most {MAX_IMAGES:,} rows.")
            column = "image" if "image" in columns else columns[0]
            files = rows.select_columns([column]).cast_column(column, datasets.Image(decode=False))

            def images() -> Iterator[Image.Image | Deep]:
                for number, row in enumerate(files):
                    file = row[column] or {}
                    content = file.get("bytes") or file.get("path") or b""
                    yield read_image(content, self.network.normalise.size, f"Row {number} of {name}")

            named = [[str(identifier)] for identifier in rows["id"]] if "id" in rows.features else None
            beside = {
                key: rows.with_format("arrow")[key].to_numpy().copy()
                for key, feature in rows.features.items()
                if isinstance(feature, datasets.Value) and "binary" not in feature.dtype
            }
            return Source(name, self._encode(images, len(rows), name), named, columns=beside)


def _load_dataset(source: str, config: str | None, split: str | None, cache: str | None) -> Any:
    import datasets

    path = Path(source)
    try:
        if (path / "state.json").exists() or (path / "dataset_dict.json").exists():
            loaded = datasets.load_from_disk(source)
        elif path.is_file():
            loaded = datasets.load_dataset("parquet", data_files=source, cache_dir=cache)
        else:
            loaded = datasets.load_dataset(source, config, cache_dir=cache)
    except Exception as error:  # datasets raises its own types, the Hub's and Arrow's
        raise ElementsError(f"{source} cannot be loaded as a dataset: {str(error).splitlines()[0]}") from None
    if isinstance(loaded, datasets.Dataset):
        return loaded
    split = split or (next(iter(loaded)) if len(loaded) == 1 else "train")
    if split not in loaded:
        raise ElementsError(f"{source} has no split {split}. {suggestion(split, loaded)} Write it as {source}#SPLIT.")
    return loaded[split]


def _array_source(name: str, path: Path) -> Source:
    if path.suffix.lower() not in _ARRAY_SUFFIXES:
        raise ElementsError(
            f"{path} is no kind of file that holds activations. Save them as .npy, .npz, .pt or .safetensors."
        )
    arrays = read_arrays(path)
    candidates = [key for key, array in arrays.items() if array.ndim > 1] or list(arrays)
    if "activations" not in arrays and len(candidates) != 1:
        raise ElementsError(f"{path} holds {len(candidates)} arrays. Keep one, or name one `activations`.")
    activations = arrays.pop("activations" if "activations" in arrays else candidates[0])
    if activations.ndim < 2:
        raise ElementsError(f"{path} has shape {activations.shape}. It must be (rows, dimensions).")
    beside = {key: array for key, array in arrays.items() if array.shape == activations.shape[:1]}
    return Source(name, activations, columns=beside, is_array=True)
