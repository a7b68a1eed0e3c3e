"""A labelled contact sheet of every domain."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..rendering.rendering import render
from ..scenario.loading import ScenarioSource, load_scenario
from ..scenes.scenes import Scenes

_CELL, _MARGIN, _TITLE, _CAPTION = 160, 10, 28, 22


def captions(scenes: Scenes) -> list[str]:
    """The class of each scene, or what it is an example of."""
    names = scenes.vocabulary.concepts
    return [
        f"{'with' if concepts[probe] else 'without'} {names[probe]}"
        if probe >= 0
        else scenes.vocabulary.classes[label]
        if label >= 0
        else "mixed"
        for label, probe, concepts in zip(scenes.label, scenes.probe, scenes.concepts, strict=True)
    ]


def sample_rows(count: int, rows: int, probe: bool) -> np.ndarray:
    """Rows to show. In a probe domain they are pairs of a positive and a negative, spread over the concepts."""
    spread = np.arange(count) // 2 * 8 + np.arange(count) % 2
    return spread if probe and spread[-1] < rows else np.arange(min(count, rows))


def contact_sheet(scenario: ScenarioSource, columns: int = 6, most_domains: int | None = None) -> Image.Image:
    """One row for each domain, from the start of its first split."""
    scenario = load_scenario(scenario)
    domains = list(scenario.all_domains.items())[:most_domains]
    band = _TITLE + _CELL + _CAPTION
    sheet = Image.new("RGB", (columns * (_CELL + _MARGIN) + _MARGIN, len(domains) * band + _MARGIN), "#f3f4f6")
    draw, large, small = ImageDraw.Draw(sheet), ImageFont.load_default(16), ImageFont.load_default(11)
    for number, (name, domain) in enumerate(domains):
        split, rows = next(iter(domain.splits.items()))
        scenes = scenario.sampler(name, split)(sample_rows(columns, rows, bool(domain.probe)))
        top = number * band + _TITLE
        draw.text((_MARGIN, top - 21), name, "#111827", large)
        for column, (pixels, caption) in enumerate(zip(render(scenes), captions(scenes), strict=True)):
            left = _MARGIN + column * (_CELL + _MARGIN)
            sheet.paste(Image.fromarray(pixels).resize((_CELL, _CELL), Image.Resampling.LANCZOS), (left, top))
            draw.rectangle((left - 1, top - 1, left + _CELL, top + _CELL), outline="#9ca3af")
            fit = min(1, (_CELL + _MARGIN / 2) / draw.textlength(caption, small))
            draw.text(
                (left, top + _CELL + 4), caption, "#374151", small if fit == 1 else ImageFont.load_default(11 * fit)
            )
    return sheet
