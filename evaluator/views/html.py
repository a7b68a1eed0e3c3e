"""Self-contained HTML pages. Every template escapes what it is given."""

import base64
import io
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from ..reports.registry import definitions
from .terminal import figure, headline, remark, shown


@cache
def _environment() -> Environment:
    loader = PackageLoader("evaluator.views")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(METRICS=definitions(), remark=remark, figure=figure, shown=shown, headline=headline)
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html.jinja").render(**values)


def png_uri(data: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(data).decode()


def thumbnail(picture: Image.Image) -> str:
    image, buffer = picture.copy(), io.BytesIO()
    image.thumbnail((192, 192), Image.Resampling.LANCZOS)
    image.quantize(256).save(buffer, "PNG")
    return png_uri(buffer.getvalue())
