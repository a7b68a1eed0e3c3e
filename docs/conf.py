"""Sphinx's settings for the manual and the API reference."""

from typing import Any

project = html_title = "Elements Bench"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_show_sourcelink = html_copy_source = False
myst_heading_anchors = 3
default_role = "code"
autodoc_default_options = {
    "members": True,
    "imported-members": True,
    "exclude-members": "model_config, model_post_init",
}
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
autodoc_preserve_defaults = True


def _star_is_text(_app: Any, _what: str, _name: str, _object: Any, _options: Any, lines: list[str]) -> None:
    lines[:] = [line.replace("h*", r"h\*") for line in lines]


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", _star_is_text)
