"""HTML pages that ask nothing of the network. Every template escapes what it is given."""

import base64
import hashlib
import io
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from ..reports import verdict
from ..reports.registry import PROTOCOL, definitions
from . import verdict_words
from .names import display_name
from .svg import svg
from .terminal import figure, remark, shown

_THUMBNAIL = (160, 160)


def script(name: str) -> str:
    return files("evaluator.views").joinpath("templates", name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("evaluator.views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    saving = script("save_chart.js")
    environment.globals.update(
        METRICS=definitions(),
        PROTOCOL=PROTOCOL,
        TERMS=verdict,
        verdicts=verdict_words,
        remark=remark,
        figure=figure,
        shown=shown,
        svg=svg,
        display_name=display_name,
    )
    environment.globals.update(
        SAVING=Markup(saving), SAVING_HASH=base64.b64encode(hashlib.sha256(saving.encode()).digest()).decode()
    )
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html.jinja").render(**values)


def png_uri(data: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(data).decode()


def small_jpeg(picture: Image.Image) -> bytes:
    image, buffer = picture.convert("RGB"), io.BytesIO()
    image.thumbnail(_THUMBNAIL, Image.Resampling.HAMMING)
    image.save(buffer, "JPEG", quality=88, subsampling=0)
    return buffer.getvalue()


def thumbnail(picture: Image.Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(small_jpeg(picture)).decode()
