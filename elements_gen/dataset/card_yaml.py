"""The YAML of a card's header, read and written as Hugging Face's clients do it.

They use PyYAML, whose YAML 1.1 takes `no` for false, `010` for 8 and `1:30` for 90. Our other files are YAML 1.2.
"""

import io
import re
import sys
from typing import Any

from ruamel.yaml import YAML, nodes
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.emitter import Emitter
from ruamel.yaml.resolver import VersionedResolver

_TEXT_TO_PYYAML = re.compile(r"[yYnN]|[-+]?(_[0-7_]*|[0-9][0-9_]*([eE][-+]?|\.[0-9_]*[eE])[0-9]+)|\._.*")
"""What ruamel's YAML 1.1 takes for a truth value or a number, and PyYAML does not: `y`, `_1`, `1e3`, `1.5e3`, `._`."""


class _Resolver(VersionedResolver):
    processing_version = (1, 1)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is nodes.ScalarNode and _TEXT_TO_PYYAML.fullmatch(value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


class _Constructor(SafeConstructor):
    def check_mapping_key(self, *_: Any) -> bool:
        """Of a key that is given twice, the later counts."""
        return True


class _Emitter(Emitter):
    def analyze_scalar(self, scalar: Any) -> Any:
        """Prefer single quotes. A card of release 0.1.0 is known as ours only by writing it again, to the letter."""
        analysis = super().analyze_scalar(scalar)
        analysis.allow_double_quoted = False
        return analysis


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.Constructor, yaml.Emitter = _Resolver, _Constructor, _Emitter
    yaml.default_flow_style, yaml.allow_unicode, yaml.width = False, False, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    return yaml


def read_header(text: str) -> Any:
    return _yaml().load(text)


def header_text(header: dict[str, Any]) -> str:
    text = io.StringIO()
    _yaml().dump(header, text)
    return text.getvalue()
