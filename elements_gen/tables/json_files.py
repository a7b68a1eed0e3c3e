"""JSON with a record for each image: one to a line, in a list, or as COCO has them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..common.errors import ElementsError
from .coco import coco_columns
from .limits import check_bytes, check_shape
from .raw_table import RawTable
from .text_files import open_text
from .typed_columns import as_arrow, raw_table_of_columns

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BLOCK_CHARACTERS = 1 << 22


def read_json_file(path: Path, text_columns: Sequence[str]) -> RawTable:
    values = _values(path)
    if len(values) == 1 and isinstance(values[0], dict) and "images" in values[0]:
        return raw_table_of_columns(str(path), coco_columns(path, values[0]), text_columns)
    records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    is_one_object = len(values) == 1 and records is values
    if is_one_object or not all(isinstance(record, dict) for record in records):
        raise ElementsError(
            f'{path} must hold a record for each image, such as {{"file_name": "1.png", "crack": 1}}. '
            'From pandas, save it with orient="records".'
        )
    headings = list(dict.fromkeys(heading for record in records for heading in record))
    if {"data", "annotations"} <= set(headings):
        raise ElementsError(f"{path} is Label Studio's full JSON. Export the project as CSV or JSON-MIN.")
    check_shape(path, len(records), len(headings))
    named = [(heading, as_arrow([record.get(heading) for record in records])) for heading in headings]
    return raw_table_of_columns(str(path), named, text_columns)


def _values(path: Path) -> list[Any]:
    """The file's one value, or that of each line. Both are saved under either suffix."""
    with open_text(path) as file:
        size = 0
        while block := file.read(_BLOCK_CHARACTERS):
            size += len(block.encode())
            check_bytes(path, size)
        file.seek(0)
        text = file.read().rstrip()
    decoder, values, end = json.JSONDecoder(object_pairs_hook=_record), [], 0
    try:
        while end < len(text):
            if text[end].isspace():
                end += 1
            else:
                value, end = decoder.raw_decode(text, end)
                values.append(value)
    except (ValueError, RecursionError) as error:
        raise ElementsError(f"{path} is not valid JSON: {error}. Mend it, or export it again.") from None
    return values


def _record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"a record has {next(key for key in keys if keys.count(key) > 1)} twice")
    return record
