"""How often `ingest` misses a copy, and how often it takes two images for copies, in a folder of distinct images.

Run: python scripts/copy_errors.py FOLDER
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from elements_gen.common.images import list_images
from elements_gen.ingesting.copies import pairs_of_copies
from elements_gen.ingesting.splitting import linked
from elements_gen.ingesting.stored_images import store
from elements_gen.ingesting.writing import DEFAULT_SIDE

COPIES = 400


def changed(file: bytes, dice: np.random.Generator) -> bytes:
    """At 30% to 100% of its size, as JPEG or WebP of quality 50 to 90."""
    image, saved = Image.open(io.BytesIO(file)).convert("RGB"), io.BytesIO()
    scale = max(dice.choice([1, 0.75, 0.5, 0.3]), min(1, 64 / min(image.size)))
    image = image.resize((round(image.width * scale), round(image.height * scale)), int(dice.choice([1, 2, 3])))
    image.save(saved, str(dice.choice(["JPEG", "JPEG", "WEBP"])), quality=int(dice.choice([50, 75, 90])))
    return saved.getvalue()


def families(stored: list) -> np.ndarray:
    sketches, encodings = (
        np.array([one.sketch for one in stored], np.float16),
        np.array([one.encoding for one in stored]),
    )
    return linked(np.arange(len(stored)), pairs_of_copies(sketches, encodings))


def main(folder: str) -> None:
    dice, files = np.random.default_rng(1), [path.read_bytes() for path in list_images(Path(folder), 100_000)]
    parents = dice.permutation(len(files))[:COPIES]
    originals = [store(file, DEFAULT_SIDE) for file in files]
    with_copies = families(originals + [store(changed(files[row], dice), DEFAULT_SIDE) for row in parents])
    found = (with_copies[len(files) :] == with_copies[parents]).mean()
    merged = [len(files) - len(set(numbers[: len(files)])) for numbers in (families(originals), with_copies)]
    print(f"{len(files):,} images. Of {len(parents)} copies, {found:.1%} are found.")
    print(f"{merged[0]} of the images are taken for a copy of another, and {merged[1]} beside the copies.")


if __name__ == "__main__":
    main(*sys.argv[1:])
