"""Writing YAML that reads back as the same data."""

import io
import re
import sys
from typing import Any

from ruamel.yaml import YAML, nodes
from ruamel.yaml.representer import SafeRepresenter

from .errors import ElementsError
from .yaml_files import parse_document

_PLAIN_TEXT = re.compile(r"(?!(y|n|yes|no|on|off)$)\w[\w ./-]*", re.IGNORECASE)
_ONE_LINE = 90


class _Representer(SafeRepresenter):
    """Quotes all but plain words, and puts only short collections on one line."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: Any, value: Any, style: Any = None, anchor: Any = None) -> nodes.ScalarNode:
        needs_quotes = str(tag).endswith(":str") and not _PLAIN_TEXT.fullmatch(value)
        return super().represent_scalar(tag, value, '"' if needs_quotes else style, anchor)

    def represent_sequence(self, tag: Any, sequence: Any, flow_style: Any = None) -> nodes.SequenceNode:
        return super().represent_sequence(tag, sequence, _fits_one_line(list(sequence)))

    def represent_mapping(self, tag: Any, mapping: Any, flow_style: Any = None) -> nodes.MappingNode:
        return super().represent_mapping(tag, list(mapping.items()), _fits_one_line([*mapping, *mapping.values()]))


def _fits_one_line(items: list[Any]) -> bool:
    return not any(isinstance(item, dict | list | tuple) for item in items) and len(repr(items)) <= _ONE_LINE


def _dump(data: dict[str, Any]) -> str:
    root = _Representer().represent_data(data)
    root.flow_style = False
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.width = sys.maxsize  # a key that is folded over two lines is not valid YAML
    writer.serialize(root, text)
    return text.getvalue()


def yaml_text(data: dict[str, Any], *, limited: bool = True) -> str:
    """`data` as YAML that `read_document` reads back the same. If `limited`, what that would refuse is an error."""
    text = _dump(data)
    if limited and _dump(parse_document(text.encode(), "The YAML to be written").data) != text:
        raise ElementsError("The YAML to be written would read back as something else. Report this as a fault.")
    return text
