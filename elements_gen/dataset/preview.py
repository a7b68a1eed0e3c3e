"""A labelled contact sheet of every domain."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..rendering.rendering import render
from ..scenario.loading import ScenarioSource, load_scenario
from ..scenes.scenes import Scenes

_CELL, _MARGIN, _TITLE, _CAPTION = 160, 10, 28, 22


def captions(scenes: Scenes) -> list[str]:
    """Words to put under images.

    Args:
        scenes: The scenes.

    Returns:
        For each, what it is an example of ("with red"), or else its class, or else "mixed".
    """
    return [_caption(scenes, row) for row in range(len(scenes))]


def _caption(scenes: Scenes, row: int) -> str:
    probed, label = scenes.probe[row], scenes.label[row]
    if probed >= 0:
        concept = scenes.vocabulary.concepts[probed]
        return f"with {concept}" if scenes.concepts[row, probed] else f"without {concept}"
    if label >= 0:
        return scenes.vocabulary.classes[label]
    return "mixed"


def sample_rows(count: int, rows: int, probe: bool) -> np.ndarray:
    """Choose rows of a split to show.

    Args:
        count: How many are wanted.
        rows: How many the split has.
        probe: Whether it is of a probe domain. Then positives and negatives come in pairs, spread over the concepts.

    Returns:
        At most `count` ascending row indices.
    """
    pair, place_in_pair = np.divmod(np.arange(count), 2)
    spread = pair * 8 + place_in_pair  # every fourth pair
    return spread if probe and spread[-1] < rows else np.arange(min(count, rows))


def contact_sheet(scenario: ScenarioSource, columns: int = 6, most_domains: int | None = None) -> Image.Image:
    """Draw captioned samples of a scenario.

    Args:
        scenario: A file, a built-in name, a mapping with the keys of a file, or a `Scenario`.
        columns: Images of each domain.
        most_domains: Show only this many domains; all by default.

    Returns:
        An image with one row for each domain, from the start of its first split.
    """
    scenario = load_scenario(scenario)
    domains = list(scenario.all_domains.items())[:most_domains]
    band = _TITLE + _CELL + _CAPTION
    sheet = Image.new("RGB", (columns * (_CELL + _MARGIN) + _MARGIN, len(domains) * band + _MARGIN), "#f3f4f6")
    draw = ImageDraw.Draw(sheet)
    title_font = ImageFont.load_default(16)
    caption_font = ImageFont.load_default(11)
    for number, (name, domain) in enumerate(domains):
        split, rows = next(iter(domain.splits.items()))
        shown_rows = sample_rows(columns, rows, bool(domain.probe))
        scenes = scenario.sampler(name, split)(shown_rows)
        top = number * band + _TITLE
        draw.text((_MARGIN, top - 21), name, "#111827", title_font)
        for column, (pixels, caption) in enumerate(zip(render(scenes), captions(scenes), strict=True)):
            left = _MARGIN + column * (_CELL + _MARGIN)
            sheet.paste(Image.fromarray(pixels).resize((_CELL, _CELL), Image.Resampling.LANCZOS), (left, top))
            draw.rectangle((left - 1, top - 1, left + _CELL, top + _CELL), outline="#9ca3af")
            fit = (_CELL + _MARGIN / 2) / draw.textlength(caption, caption_font)
            font = caption_font if fit >= 1 else ImageFont.load_default(11 * fit)
            draw.text((left, top + _CELL + 4), caption, "#374151", font)
    return sheet
