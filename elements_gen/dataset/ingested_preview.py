"""Captioned samples of users' own images, and a contact sheet of them."""

import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from .manifest import Manifest

SHEET_COLUMNS = 6
_CELL, _GAP, _TITLE, _CAPTION = 160, 10, 28, 34
_CAPTION_LETTERS = 60


def spread_rows(count: int, rows: int) -> np.ndarray:
    """At most `count` ascending rows from all over a split, since neighbours may be crops of one photograph."""
    count = min(count, rows)
    return np.arange(count) * rows // max(1, count)


def caption(manifest: Manifest, label: int, concepts: np.ndarray) -> str:
    """A row's class, or else the first of its concepts."""
    if label >= 0:
        return manifest.classes[label]
    present = ", ".join(manifest.concepts[column] for column in np.flatnonzero(concepts == 1))
    if len(present) > _CAPTION_LETTERS:
        return present[: _CAPTION_LETTERS - 3] + "..."
    return present or ("no concept" if (concepts == 0).all() else "unknown")


def sheet_of_samples(samples: dict[str, list[tuple[Image.Image, str]]]) -> Image.Image:
    """One band of captioned images for each title, each image in its own shape."""
    step, band = _CELL + _GAP, _TITLE + _CELL + _CAPTION
    sheet = Image.new("RGB", (SHEET_COLUMNS * step + _GAP, len(samples) * band + _GAP), "#f3f4f6")
    pen = ImageDraw.Draw(sheet)
    for number, (title, pictures) in enumerate(samples.items()):
        top = number * band + _TITLE
        pen.text((_GAP, top - 21), title, "#111827", ImageFont.load_default(16))
        for column, (picture, words) in enumerate(pictures):
            left = _GAP + column * step
            scale = _CELL / max(picture.size)
            shown = picture.resize((max(1, round(picture.width * scale)), max(1, round(picture.height * scale))))
            sheet.paste(ImageOps.expand(shown, 1, "#9ca3af"), (left - 1, top - 1))
            lines = textwrap.fill(words, 28, max_lines=2, placeholder="...")
            pen.text((left, top + _CELL + 4), lines, "#374151", ImageFont.load_default(11), spacing=2)
    return sheet
