"""Small folders of images, as users bring them to `ingest`."""

import numpy as np
import pandas as pd
from PIL import Image

COLORS, SHAPES = ["blue", "green", "red"], ["round", "square"]


def picture(number, width=12, height=8):
    """A smooth image that differs for each number."""
    corners = np.random.default_rng(number).integers(0, 256, (2, 2, 3), np.uint8)
    return Image.fromarray(corners).resize((width, height), Image.Resampling.BILINEAR)


def save_pictures(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture(number).save(folder / name)


def labels(count):
    """Six combinations of two groups in turn, and a free concept."""
    rows = np.arange(count)
    return pd.DataFrame(
        {
            "file": [f"part{row % 2}/{row}.png" for row in rows],
            "color": np.take(COLORS, rows % 3),
            "shape": np.take(SHAPES, rows // 3 % 2),
            "shiny": (rows % 5 == 0).astype(int),
        }
    )


def stored(data):
    """Every row of a dataset with its domain, its split, its class's name and its concepts, in the table's order."""
    frames = []
    for domain, split in data.manifest.parts:
        frame = data.table(domain, split, ["file", "source_row"]).to_pandas()
        classes = [[*data.vocabulary.classes, None][label] for label in data.classes(domain, split)]
        concepts = pd.DataFrame(data.concepts(domain, split), columns=data.vocabulary.concepts)
        frames.append(frame.assign(domain=domain, split=split, label=classes).join(concepts))
    return pd.concat(frames).set_index("source_row").sort_index()
