"""A labelled contact sheet of every domain."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..rendering.rendering import render
from ..scenario.loading import ScenarioSource, load_scenario
from ..scenario.scenario import Scenario
from ..scenes.scenes import Scenes
from .class_shares import MOST_LISTED, domain_shares, in_words, percent

_CELL, _MARGIN, _TITLE, _CAPTION = 160, 10, 28, 22
_SHARES_WIDTH, _SHARES_LINE = 250, 14


def captions(scenes: Scenes) -> list[str]:
    """Words to put under images.

    Args:
        scenes: The scenes.

    Returns:
        For each, what it is an example of ("with red") and any class of one's own, or else its class, or else "mixed".
    """
    return [_caption(scenes, row) for row in range(len(scenes))]


def _caption(scenes: Scenes, row: int) -> str:
    probed, label = scenes.probe[row], scenes.label[row]
    if probed >= 0:
        concept = scenes.vocabulary.concepts[probed]
        example = f"with {concept}" if scenes.concepts[row, probed] else f"without {concept}"
        return f"{example}: {scenes.vocabulary.classes[label]}" if scenes.vocabulary.own_classes else example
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


def contact_sheet(
    scenario: ScenarioSource, columns: int = 6, most_domains: int | None = None, *, shares: bool = False
) -> Image.Image:
    """Draw captioned samples of a scenario.

    Args:
        scenario: A file, a built-in name, a mapping with the keys of a file, or a `Scenario`.
        columns: Images of each domain.
        most_domains: Show only this many domains; all by default.
        shares: Show the classes' shares even where the classes are the object types. Those of `classes` always show.

    Returns:
        An image with one row for each domain, from the start of its first split.
    """
    scenario = load_scenario(scenario)
    domains = list(scenario.all_domains.items())[:most_domains]
    band = _TITLE + _CELL + _CAPTION
    shares = shares or bool(scenario.classes)
    images_width = columns * (_CELL + _MARGIN) + _MARGIN
    sheet = Image.new("RGB", (images_width + _SHARES_WIDTH * shares, len(domains) * band + _MARGIN), "#f3f4f6")
    draw = ImageDraw.Draw(sheet)
    title_font = ImageFont.load_default(16)
    for number, (name, domain) in enumerate(domains):
        split, rows = next(iter(domain.splits.items()))
        shown_rows = sample_rows(columns, rows, bool(domain.probe))
        scenes = scenario.sampler(name, split)(shown_rows)
        top = number * band + _TITLE
        draw.text((_MARGIN, top - 21), name, "#111827", title_font)
        if shares:
            _draw_shares(draw, images_width, top, scenario, name)
        for column, (pixels, caption) in enumerate(zip(render(scenes), captions(scenes), strict=True)):
            left = _MARGIN + column * (_CELL + _MARGIN)
            sheet.paste(Image.fromarray(pixels).resize((_CELL, _CELL), Image.Resampling.LANCZOS), (left, top))
            draw.rectangle((left - 1, top - 1, left + _CELL, top + _CELL), outline="#9ca3af")
            _draw_fitted(draw, (left, top + _CELL + 4), caption, _CELL + _MARGIN / 2)
    return sheet


def _draw_fitted(draw: ImageDraw.ImageDraw, corner: tuple[int, int], text: str, width: float) -> None:
    """Small text, and smaller still where it would be wider than `width`."""
    font = ImageFont.load_default(11)
    fit = width / draw.textlength(text, font)
    draw.text(corner, text, "#374151", font if fit >= 1 else ImageFont.load_default(11 * fit))


def _draw_shares(draw: ImageDraw.ImageDraw, left: int, top: int, scenario: Scenario, domain: str) -> None:
    """A bar for each class of the domain. Many classes of one's own are cut short, and many types are summed up."""
    shares, width = domain_shares(scenario, domain), _SHARES_WIDTH - _MARGIN
    _draw_fitted(draw, (left, top - 17), "Shares of the classes", width)
    if not shares or (len(shares) > MOST_LISTED and not scenario.classes):
        _draw_fitted(draw, (left, top), in_words(scenario, shares), width)
        return
    bars = list(shares.items())
    if len(bars) > MOST_LISTED:
        rest = bars[MOST_LISTED - 1 :]
        bars[MOST_LISTED - 1 :] = [(f"{len(rest)} more classes", sum(share for _, share in rest))]
    for line, (name, share) in enumerate(bars):
        y = top + line * _SHARES_LINE
        draw.rectangle((left, y, left + width, y + _SHARES_LINE - 2), "#ffffff")
        if share:
            draw.rectangle((left, y, left + width * share, y + _SHARES_LINE - 2), "#bfdbfe")
        _draw_fitted(draw, (left + 3, y), f"{percent(share)}  {name}", width - 6)
