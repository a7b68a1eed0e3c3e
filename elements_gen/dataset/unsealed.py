"""Checking the scenario in a manifest that has no seal, as release 0.1.0 wrote them."""

import io
import itertools
import json

import numpy as np
import pyarrow as pa
from PIL import Image

from ..rendering.rendering import RENDERER_VERSION, render
from .columns import matrix, read_scenes
from .digests import has_pixels
from .drawn_manifest import DrawnManifest, recipe_hash
from .shards import SHARD_ROWS

_ROUND_NUMBERS = [digits * 10**power for power in range(3, 10) for digits in range(1, 100)]
_POWERS_OF_TWO = [2**power for power in range(14, 64)]


def recipe_fits(manifest: DrawnManifest) -> bool:
    """Whether the recipe is the hash of this scenario, which must have no photos.

    The recipe's other ingredient, `shard_rows`, was not stored. Where a split has several shards it is less than twice
    the largest of them. Where none has, it can be anything, and the numbers that people type are tried.
    """
    largest = max(record.rows for record in manifest.files.values())
    near = range(largest, max(2 * largest, 10_000))
    scenario = json.dumps(manifest.scenario)
    no_photos: list[list[str]] = [[] for _ in manifest.splits]
    return any(
        recipe_hash(manifest.renderer_version, shard_rows, scenario, no_photos) == manifest.recipe
        for shard_rows in itertools.chain([SHARD_ROWS], near, _ROUND_NUMBERS, _POWERS_OF_TWO)
    )


def rows_fit(manifest: DrawnManifest, domain: str, rows: pa.Table) -> bool:
    """Whether `rows` of a domain bear out the settings that reading and scoring use.

    This stands in for the recipe where that holds the hashes of photos, which are not stored either.
    """
    settings, image_size = manifest.settings(domain), manifest.scenario["image_size"]
    asked_for = {
        "probe": settings["probe"],
        "mask": settings["masks"],
        "counterfactual_image": settings["counterfactuals"],
    }
    if any(bool(asked) != (column in rows.column_names) for column, asked in asked_for.items()):
        return False
    if not (settings["mixed"] or settings["probe"]) and rows["label"].to_numpy().min() < 0:
        return False
    first_image = Image.open(io.BytesIO(rows["image"][0]["bytes"].as_py()), formats=["PNG"])
    if first_image.size != (image_size, image_size):
        return False
    return _paints_fit(manifest, rows)


def _paints_fit(manifest: DrawnManifest, rows: pa.Table) -> bool:
    """Draw one row of each concept again. Rows on photos are never drawn again, so their paints play no part."""
    drawable = rows.filter(rows["scene"].combine_chunks().field("photo").is_null())
    if not len(drawable) or manifest.renderer_version != RENDERER_VERSION:
        return True
    examples = drawable.take(np.unique(matrix(drawable["concepts"]).argmax(axis=0)))
    images = render(read_scenes(examples, manifest.vocabulary, manifest.scenario["image_size"]))
    return all(map(has_pixels, examples["id"].to_pylist(), images))
