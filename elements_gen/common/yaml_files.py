"""Reading YAML files within limits, with the line of every key kept for error messages."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, events, nodes, tokens
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from .errors import ElementsError, SettingError
from .fields import plain_key

MAX_BYTES = 1 << 20
MAX_DEPTH = 24
MAX_ALIASES = 200
MAX_VALUES = 50_000

_BARE_HEX = re.compile(r"^[^#]*[:,\[-] *(#[0-9a-fA-F]{6}\b|#[0-9a-fA-F]{3}(?=\s*($|[,\]}#])))")


@dataclass(frozen=True)
class Document:
    """A file's `name` and `data`, and the place, as `file:line`, of each path of keys in it."""

    name: str
    data: dict[str, Any]
    places: dict[tuple[str, ...], str]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a schema's complaint within the block into an `ElementsError` that names the file and the line."""
        try:
            yield
        except ValidationError as error:
            raise self._located(first_problem(error)) from None
        except SettingError as error:
            raise self._located(error) from None

    def _located(self, error: SettingError) -> ElementsError:
        keys = tuple(map(plain_key, error.path))
        names_an_entry = len(keys) > 1 and keys[0] in ("domains", "labels")
        if names_an_entry and keys[:2] not in self.places:  # a step of a sweep, such as dark_2, is written at dark
            sweep = keys[1].rpartition("_")[0]
            keys = (keys[0], sweep, *keys[2:])
        if keys[2:3] == ("steps",) and keys[:3] not in self.places:  # a label set written as a bare list
            keys = (*keys[:2], *keys[3:])
        while keys and keys not in self.places:
            keys = keys[:-1]
        return ElementsError(f"{self.places.get(keys, self.name)}: {error}")


def first_problem(error: ValidationError) -> SettingError:
    """The first of pydantic's complaints, in the user's words."""
    detail = error.errors()[0]
    path = [part for part in detail["loc"] if part != "[key]"]
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, SettingError):
        return cause.under(*path)
    if detail["type"] == "missing":
        return SettingError("is required. Add it.", *path)
    if detail["input"] is None:
        return SettingError("is empty. Give it a value or remove it.", *path)
    if detail["type"] in ("model_type", "dict_type"):
        return SettingError("must be a mapping of `key: value` pairs.", *path)
    rule = re.sub(r"^\w+ should", "must", detail["msg"]).replace("valid tuple", "list").replace(" after validation", "")
    if isinstance(detail["input"], Mapping | list | tuple):
        return SettingError(f"{rule}.", *path)
    return SettingError(f"{rule}, not {str(detail['input'])[:60]}.", *path)


def read_document(path: Path) -> Document:
    """Read a YAML mapping. Anything unreadable, repeated or past the limits is an `ElementsError`."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ElementsError(f"{path} cannot be read: {error.strerror}.") from None
    return parse_document(raw, str(path))


def parse_document(raw: bytes, path: str) -> Document:
    """What `read_document` does, for content that is at hand. `path` is what messages call it."""
    if len(raw) > MAX_BYTES:
        raise ElementsError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB for a YAML file.")
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ElementsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    try:
        _check_quotes(text, path)
        _check_limits(text, path)
        data = YAML(typ="safe", pure=True).load(text)
        if not isinstance(data, dict):
            raise ElementsError(f"{path} must hold `key: value` pairs, such as `name: my-name`.")
        root = YAML(typ="safe", pure=True).compose(text)
        places = {keys: f"{path}:{line + 1}" for keys, line in _lines(root, ())}
    except DuplicateKeyError as error:
        key = str(error.problem).split('"')[1]
        raise ElementsError(f"{path}:{error.problem_mark.line + 1}: {key} is given twice. Keep one.") from None
    except MarkedYAMLError as error:
        where = f"{path}:{error.problem_mark.line + 1}"
        raise ElementsError(f"{where}: this is not valid YAML: {error.problem}.") from None
    except ElementsError:
        raise
    except (YAMLError, ValueError, TypeError) as error:
        raise ElementsError(f"{path} is not valid YAML: {str(error).splitlines()[0]}") from None
    return Document(path, data, places)


def _without_quoted_text(text: str) -> str:
    """`text` with each quoted or block scalar blanked out, line for line."""
    letters = list(text)
    with suppress(YAMLError):  # the parser reports it, unless a bare colour before it is the cause
        for token in YAML(typ="safe", pure=True).scan(text):
            if isinstance(token, tokens.ScalarToken) and not token.plain:
                span = slice(token.start_mark.index, token.end_mark.index)
                letters[span] = re.sub(r"[^\r\n]", "_", text[span])
    return "".join(letters)


def _check_quotes(text: str, path: str) -> None:
    """A bare #282828 is a comment, and would leave an optional setting silently unset."""
    if "#" not in text:
        return
    for number, line in enumerate(_without_quoted_text(text).splitlines(), start=1):
        if "#" in line and (match := _BARE_HEX.match(line)):
            color = match[1]
            raise ElementsError(
                f'{path}:{number}: YAML reads {color} as a comment. Put the colour in quotes: "{color}".'
            )


def _check_limits(text: str, path: str) -> None:
    """Count on the event stream, before any alias is followed."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    values = aliases = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        where = f"{path}:{event.start_mark.line + 1}"
        if isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        elif isinstance(event, events.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise ElementsError(f"{where}: the alias *{event.anchor} stands inside what it refers to.")
            aliases += 1
            values += sizes.get(event.anchor, 0)
        values += 1
        if len(opened) > MAX_DEPTH:
            raise ElementsError(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels.")
        if aliases > MAX_ALIASES or values > MAX_VALUES:
            raise ElementsError(
                f"{where}: past the limit of {MAX_ALIASES} aliases, or of {MAX_VALUES:,} values with aliases expanded."
            )


def _lines(node: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], int]]:
    if isinstance(node, nodes.MappingNode):
        children = [(plain_key(key.value), key, value) for key, value in node.value]
    elif isinstance(node, nodes.SequenceNode):
        children = [(str(number), item, item) for number, item in enumerate(node.value)]
    else:
        return
    for key, marked, child in children:
        yield (*keys, key), marked.start_mark.line
        yield from _lines(child, (*keys, key))
